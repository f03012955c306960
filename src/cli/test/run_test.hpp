#pragma once

#include <string>

#include "cli/arguments.hpp"
#include "cli/test/discovery.hpp"
#include "cli/test/outcome.hpp"

/// What `simrun test` does with one file. Each can run on any thread.
namespace simrun::cli {

/// Runs the scenario, and writes none of the files that it names.
TestOutcome run_test(const TestFile& file, const Arguments& arguments);

/// The baseline that the file itself names, or nothing. One that it only inherits is its base's to write.
std::string own_baseline(const TestFile& file, const Arguments& arguments);

/// Replaces the baseline by the table of a complete run. False if the scenario is invalid, which its test will report.
/// Throws `Error` for anything else, and leaves the old file.
bool write_baseline(const TestFile& file, const std::string& baseline, const Arguments& arguments);

}  // namespace simrun::cli
