#pragma once

#include <string>

#include "expr/parse/typed_expr.hpp"
#include "scenario/json/json.hpp"

namespace simrun::observe {

/// "deg" for "45 deg". Empty for anything but a quantity in a unit that is not SI.
std::string written_unit(const Json& json);

bool is_temperature_difference(const TypedExpr& term);

/// A value in SI, as a number of `unit`. In a difference, the zero of a scale of temperature does not count.
double in_unit(double value, const std::string& unit, bool is_difference = false);

}  // namespace simrun::observe
