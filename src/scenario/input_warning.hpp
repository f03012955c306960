#pragma once

#include <string>

#include "core/namespaces.hpp"
#include "simrun/results.hpp"

namespace simrun::scenario {

/// A warning about how one field of a scenario is written.
struct InputWarning : Warning {
  std::string path{};
  bool is_about_override = false;  ///< it compares the field's value with the one that it replaced
};

}  // namespace simrun::scenario
