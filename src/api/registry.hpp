#pragma once

#include "sim/compiled_scenario.hpp"

namespace simrun::api {

/// The built-in models, and those added so far. A reference to it stays valid, and does not see later additions.
const Registry& registry();

/// Throws `Error` if the name is taken.
void add_to_registry(ModelType model);

}  // namespace simrun::api
