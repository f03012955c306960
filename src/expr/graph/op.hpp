#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "core/math/elementary.hpp"

namespace simrun::expr {

/// What a node of the graph does. A condition is 1 or 0.
enum class Op : std::uint8_t {
  // No operands.
  constant,
  parameter,  ///< fixed during a run, but not compiled in
  variable,
  // One operand.
  negate,
  sqrt,
  abs,
  sign,
  floor,
  search,         ///< how many entries of a sorted table are not above the operand
  lookup,         ///< the entry of a table at a whole index
  stop_gradient,  ///< the operand, hidden from differentiation and from the search for switches
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  exp,
  log,
  log10,
  asinh,
  acosh,
  atanh,
  expm1,
  log1p,
  log2,
  erf,
  erfc,
  tgamma,
  // Two operands.
  add,
  subtract,
  multiply,
  divide,
  min,
  max,
  less,
  less_equal,
  equal,
  not_equal,
  nan_fallback,  ///< the first operand, or the second where that is NaN
  mod,
  pow,
  atan2,
  hypot,
  polygamma,     ///< of a constant order, at the second operand
  delay_lookup,  ///< a function that the run supplies, at a time: see delay_lookup.hpp
  // Three operands.
  multiply_add,       ///< a*b + c, rounded once
  multiply_subtract,  ///< a*b - c
  subtract_product,   ///< c - a*b
  select,             ///< b where a is not 0, otherwise c
};

constexpr int arity(Op op) {
  if (op < Op::negate) return 0;
  if (op < Op::add) return 1;
  return op < Op::multiply_add ? 2 : 3;
}

using LookupTable = std::vector<double>;

double search_table(const LookupTable* table, double x);
/// The last entry, for an index outside the table.
double look_up(const LookupTable* table, double index);

/// The function behind an operation that is a call, or null.
Elementary::Unary unary_function(Op op);
Elementary::Binary binary_function(Op op);

/// The meaning of every operation but the leaves and those on tables. Generated code must give the same bits.
inline double apply(Op op, double a, double b, double c) {
  switch (op) {
    case Op::negate: return -a;
    case Op::sqrt: return std::sqrt(a);
    case Op::abs: return std::abs(a);
    case Op::floor: return std::floor(a);
    case Op::stop_gradient: return a;
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::min: return a < b || std::isnan(a) ? a : b;  // NaN in either is passed on, not hidden
    case Op::max: return a > b || std::isnan(a) ? a : b;
    case Op::less: return a < b ? 1 : 0;
    case Op::less_equal: return a <= b ? 1 : 0;
    case Op::equal: return a == b ? 1 : 0;
    case Op::not_equal: return a != b ? 1 : 0;
    case Op::nan_fallback: return std::isnan(a) ? b : a;
    case Op::multiply_add: return std::fma(a, b, c);
    case Op::multiply_subtract: return std::fma(a, b, -c);
    case Op::subtract_product: return std::fma(-a, b, c);
    case Op::select: return a != 0 ? b : c;
    default: return arity(op) == 1 ? unary_function(op)(a) : binary_function(op)(a, b);
  }
}

}  // namespace simrun::expr
