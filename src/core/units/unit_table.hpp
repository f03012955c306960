#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/units/units.hpp"

namespace simrun::core {

/// One word, such as "km", "oz" or "hours".
std::optional<Unit> find_unit(std::string_view word);
/// "; did you mean 'N m'?", for the end of a message about an unknown word. Nothing if no unit is clearly meant.
std::string unit_suggestion(std::string_view word);

}  // namespace simrun::core
