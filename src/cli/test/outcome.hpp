#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/namespaces.hpp"
#include "simrun/results.hpp"

namespace simrun::cli {

/// What became of one file under `simrun test`.
struct TestOutcome {
  enum class Verdict : std::uint8_t {
    passed,
    failed,  ///< it ran, and a check did not hold
    error,   ///< it is invalid, or its run did not complete
    skipped,
  };

  std::string file;
  Verdict verdict = Verdict::skipped;
  std::string reason{};  ///< of an error, a skip, or a failure that is no check's
  std::vector<Check> checks{};
  std::vector<Warning> warnings{};
  double seconds = 0;
};

}  // namespace simrun::cli
