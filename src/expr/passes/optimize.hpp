#pragma once

#include <span>

#include "expr/graph/graph.hpp"

namespace simrun::expr {

/// The same expressions made faster at the price of different rounding: products are fused into sums, and a divisor
/// that is used often becomes a reciprocal.
///
/// Only the outer arithmetic is touched. What a function or a switch reads keeps its bits, so that
/// sqrt(r^2 - x^2) is still 0 at x = r. Neither the difference of two products nor a product that is used more than
/// once is fused, so that equal terms cancel.
Exprs optimized(std::span<const Expr> roots);

}  // namespace simrun::expr
