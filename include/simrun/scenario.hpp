#pragma once

#include <memory>
#include <string>

#include "simrun/error.hpp"

namespace simrun {

/// A scenario as written, with `extends` merged in. A `Simulation` checks it. Copies are independent.
class Scenario {
 public:
  /// Both throw `Error` if the text is not JSON. `name` appears in messages, and file names are relative to it.
  static Scenario load(const std::string& path);
  static Scenario parse(const std::string& text, const std::string& name = "scenario");

  /// Overrides a field, as `--set PATH=VALUE` does. `value` is JSON, or else plain text such as `5 oz`.
  /// If it throws, the scenario is as it was.
  void set(const std::string& path, const std::string& value);
  void set(const std::string& path, double value);

  std::string json() const;

 private:
  friend class Simulation;
  struct Data;
  explicit Scenario(Data data);

  std::shared_ptr<Data> data_;  ///< shared by copies until one is edited
};

}  // namespace simrun
