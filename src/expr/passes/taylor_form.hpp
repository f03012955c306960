#pragma once

#include <span>

#include "expr/graph/graph.hpp"

namespace simrun::expr {

/// The same expressions, up to rounding, with signs and run-constant factors moved out of products and quotients.
/// Each of those takes a convolution in a series, and m2*(x2 - x1)/r^3 and m1*(x1 - x2)/r^3 then share all of theirs.
Exprs with_factors_outermost(std::span<const Expr> roots);

}  // namespace simrun::expr
