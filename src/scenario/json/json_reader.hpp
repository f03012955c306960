#pragma once

#include <string>

#include "scenario/json/json.hpp"

namespace simrun::scenario {

/// Reads JSON with comments and trailing commas, and refuses repeated keys. Throws `InputError`.
/// Without `count_lines`, every location has line 0.
Json parse_json(std::string text, const std::string& file, bool count_lines = true);

}  // namespace simrun::scenario
