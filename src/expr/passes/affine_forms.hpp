#pragma once

#include <array>
#include <span>
#include <vector>

#include "expr/graph/math.hpp"

/// Affine arithmetic with one shared symbol s, from -1 to 1. A form stands for the values
///
///     centre + slope*s ± radius.
///
/// Quantities that move together cancel in their slopes, so along a step a linear expression is bounded to the second
/// order, where intervals would lose the first. The bounds hold across switches, and cover rounding.
namespace simrun::expr {

struct AffineForm {
  /// The form of a value that does not change.
  static AffineForm exactly(Expr value) { return {value, literal(0, value), literal(0, value)}; }

  /// The furthest that a value can be from the centre. It is 0 only if all the values are the centre itself, and is
  /// infinite or NaN where there is no bound. The centre is NaN if all the values may be.
  Expr reach() const { return abs(slope) + radius; }
  /// The condition that all the values have the sign of the centre.
  Expr keeps_sign() const { return either(reach() < abs(centre), equals(reach(), 0)); }

  Expr centre;
  Expr slope;
  Expr radius;
};

/// The forms of `roots`, as expressions, given those of the variables. A buffer with an empty span is constant.
std::vector<AffineForm> affine_forms_of(std::span<const Expr> roots,
                                        const std::array<std::span<const AffineForm>, buffer_count>& variables);

}  // namespace simrun::expr
