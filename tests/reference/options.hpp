#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "comparison.hpp"

namespace reference {

struct Options {
  Program simrun;
  std::uint64_t first = 1;
  std::optional<std::uint64_t> count;
  std::optional<double> seconds;
  int jobs = 1;
  std::string folder;
  int shrinks = 10;
  double max_skipped = 100;
  std::string only;  // "loops", "rings", "nonnegative" or nothing
  bool replays = false;
};

extern const char* const usage;

// Throws std::invalid_argument.
Options parse_options(const std::vector<std::string>& words);

}  // namespace reference
