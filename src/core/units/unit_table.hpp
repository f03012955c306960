#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units/units.hpp"

namespace simrun::core {

/// One word, such as "km", "oz" or "hours".
std::optional<Unit> find_unit(std::string_view word);
/// Every unit's symbols and names, without prefixes.
std::vector<std::string> unit_names();

}  // namespace simrun::core
