#pragma once

#include <optional>
#include <string_view>

#include "core/units/dimension.hpp"
#include "core/units/quantity_kind.hpp"

namespace simrun::core {

/// The factor has spare digits, so that "0.1 ms" and "4.375 in" become the doubles nearest their decimal values.
struct Unit {
  long double factor = 1;
  Dimension dimension{};
  long double offset = 0;  ///< of °C and °F, when they stand alone
  QuantityKind kind = QuantityKind::unknown;

  /// True if a bare number would mean the same.
  bool is_si() const;
  double to_si(double value) const;
  double from_si(double value) const;
  /// The kind of a value, given in SI, that was written in this unit.
  QuantityKind kind_of(double value) const;
};

/// "m/s^2", "N m", "per hour", "kg/(m s)". Throws `TextError`.
Unit parse_unit(std::string_view text);

struct Quantity {
  double value = 0;  ///< in SI
  Unit unit;
};

/// A number or a fraction and then a unit, or a clock time such as "09:00".
/// Nothing if the text has another form, or the unit is unknown.
std::optional<Quantity> parse_quantity(std::string_view text);

}  // namespace simrun::core
