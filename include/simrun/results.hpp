#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace simrun {

struct Result {
  std::string name;
  std::optional<double> value{};  ///< in SI; nothing where the run gave no value
  std::string unit{};             ///< empty where unknown, or for a pure number
};

struct Warning {
  std::string code;
  std::string message;
};

/// The outcome of one entry of `expect`.
struct Check {
  std::string name;
  bool passed = false;
  std::string message;
};

/// What a run found.
struct Results {
  std::string stop_reason;
  std::string error;  ///< why the run failed, if it did
  std::vector<Result> values;
  std::vector<Warning> warnings;
  std::vector<Check> checks;
  std::vector<std::string> notes;  ///< how the values were found, where that matters

  /// The value of a result such as "final.x". Throws `Error` if there is no such result.
  std::optional<double> at(std::string_view name) const;
  bool checks_passed() const;
};

}  // namespace simrun
