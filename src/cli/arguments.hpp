#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "scenario/json/document.hpp"

namespace simrun::cli {

enum ExitCode : std::uint8_t {
  done = 0,
  check_failed = 1,
  bad_input = 2,
  run_failed = 3,
  cannot_write = 4,
  by_signal = 128
};

struct Arguments {
  enum class Command : std::uint8_t { run, check, test, merge, list, describe, new_scenario, schema, print };

  Command command = Command::run;
  std::vector<std::string> files;
  std::string name;  ///< to describe or to make new; for `print`, the text
  std::vector<std::string> settings;
  std::string seed;
  std::string table_file;
  std::string summary_file;
  std::string events_file;
  std::string customers_file;
  std::string plot_file;
  std::string report_file;
  double pace = 0;  ///< 0 for as fast as it can
  std::string junit_file;
  std::string best_file;
  std::string format;
  std::vector<std::uint64_t> member;  ///< of a study, and then of the study that it is
  std::uint64_t shard = 0;            ///< from 1; 0 for the whole study
  std::uint64_t shards = 0;
  double timeout = 0;       ///< in seconds, for each test; 0 for none
  std::size_t threads = 0;  ///< 0 for as many as the machine has
  bool resolved = false;
  bool resume = false;
  bool verify = false;
  bool update_baselines = false;
  bool strict = false;
  bool quiet = false;
  bool verbose = false;
};

/// Ends the command, as one that cannot be carried out as it was given.
[[noreturn]] void refuse(const std::string& message);

/// Throws `Error` for a bad command line.
Arguments parse_arguments(int count, const char* const* words);

/// A scenario file with `--set` and `--seed` applied.
Document load_with_overrides(const std::string& file, const Arguments& arguments);

}  // namespace simrun::cli
