#pragma once

#include <string>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::cli {

struct TestFile {
  std::string path;
  /// False only for valid JSON, found in a folder, that has none of the keys that mark a scenario.
  bool is_scenario = true;
  std::string extended_by{};  ///< another of the files, which builds on this one and keeps its checks
};

/// The named files, and the .json files in and below the named folders, in order and each once. Hidden files and
/// folders are passed over. Throws `Error` if a path does not exist or a folder cannot be read.
std::vector<TestFile> find_test_files(const std::vector<std::string>& paths);

/// A name for a file that is the same however it is reached.
std::string identity_of(const std::string& path);

}  // namespace simrun::cli
