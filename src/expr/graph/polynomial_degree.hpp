#pragma once

#include <algorithm>
#include <span>

#include "core/constants.hpp"
#include "expr/graph/graph.hpp"

namespace simrun::expr {

/// The degree of an operation as a polynomial, from the `degrees` of its operands' positions. Infinite if it is none.
inline double polynomial_degree(const Node& node, std::span<const double> degrees) {
  const auto operand = [&](int k) { return k < arity(node.op) ? degrees[node.operands[k]] : 0; };
  const auto [a, b, c] = std::array{operand(0), operand(1), operand(2)};
  switch (node.op) {
    case Op::negate:
    case Op::add:
    case Op::subtract: return std::max(a, b);
    case Op::multiply:
    case Op::multiply_add:
    case Op::multiply_subtract:
    case Op::subtract_product: return std::max(a + b, c);
    case Op::divide: return b == 0 ? a : infinity;
    case Op::select: return a == 0 ? std::max(b, c) : infinity;
    default: return a + b == 0 ? 0 : infinity;
  }
}

}  // namespace simrun::expr
