#pragma once

#include <functional>
#include <span>

#include "expr/graph/graph.hpp"

namespace simrun::expr {

/// The computed value of a nonnegative state can dip below 0 by the method's error. This rewrites each switch whose
/// argument can be shown to keep one sign, so that it reads such a dip as 0: `x < 0` is false, and `x == 0` is `x <=
/// 0`. Unlike reading max(0, x), it adds no switch at 0 to a condition such as `x > 5`.
///
/// `is_nonnegative` gives a condition for each variable, which is most often a constant.
Exprs with_known_signs(std::span<const Expr> roots, const std::function<Expr(Expr)>& is_nonnegative);

}  // namespace simrun::expr
