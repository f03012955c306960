#pragma once

#include <cmath>

#include "expr/graph/graph.hpp"

/// Arithmetic on expressions, so that a model reads like its physics. The few overloads on `double` let one
/// template either compute with numbers or build a graph.
namespace simrun::expr {

inline Expr operator-(Expr a) { return a.graph().make(Op::negate, a); }

#define SIMRUN_BINARY_FUNCTION(name, op)                                        \
  inline Expr name(Expr a, Expr b) { return a.graph().make(op, a, b); }         \
  inline Expr name(Expr a, double b) { return name(a, a.graph().constant(b)); } \
  inline Expr name(double a, Expr b) { return name(b.graph().constant(a), b); }
SIMRUN_BINARY_FUNCTION(operator+, Op::add)
SIMRUN_BINARY_FUNCTION(operator-, Op::subtract)
SIMRUN_BINARY_FUNCTION(operator*, Op::multiply)
SIMRUN_BINARY_FUNCTION(operator/, Op::divide)
SIMRUN_BINARY_FUNCTION(operator<, Op::less)
SIMRUN_BINARY_FUNCTION(operator<=, Op::less_equal)
SIMRUN_BINARY_FUNCTION(equals, Op::equal)
SIMRUN_BINARY_FUNCTION(differs, Op::not_equal)
SIMRUN_BINARY_FUNCTION(min, Op::min)
SIMRUN_BINARY_FUNCTION(max, Op::max)
SIMRUN_BINARY_FUNCTION(atan2, Op::atan2)
SIMRUN_BINARY_FUNCTION(hypot, Op::hypot)
SIMRUN_BINARY_FUNCTION(nan_fallback, Op::nan_fallback)
#undef SIMRUN_BINARY_FUNCTION

#define SIMRUN_UNARY_FUNCTION(name) \
  inline Expr name(Expr a) { return a.graph().make(Op::name, a); }
SIMRUN_UNARY_FUNCTION(sqrt)
SIMRUN_UNARY_FUNCTION(abs)
SIMRUN_UNARY_FUNCTION(sign)
SIMRUN_UNARY_FUNCTION(floor)
SIMRUN_UNARY_FUNCTION(sin)
SIMRUN_UNARY_FUNCTION(cos)
SIMRUN_UNARY_FUNCTION(sinh)
SIMRUN_UNARY_FUNCTION(cosh)
SIMRUN_UNARY_FUNCTION(tanh)
SIMRUN_UNARY_FUNCTION(exp)
SIMRUN_UNARY_FUNCTION(log)
SIMRUN_UNARY_FUNCTION(stop_gradient)
#undef SIMRUN_UNARY_FUNCTION

inline Expr& operator+=(Expr& a, Expr b) { return a = a + b; }
inline Expr& operator-=(Expr& a, Expr b) { return a = a - b; }

inline Expr select(Expr condition, Expr a, Expr b) { return a.graph().make(Op::select, condition, a, b); }
inline Expr both(Expr a, Expr b) { return select(a, b, a.graph().constant(0)); }
inline Expr either(Expr a, Expr b) { return select(a, a.graph().constant(1), b); }
inline Expr opposite(Expr a) { return 1 - a; }

/// Small whole and half powers become products and a square root, which are many times faster.
Expr pow(Expr base, Expr exponent);

/// Gaussian elimination, pivoting on the diagonal. Each row ends with its right-hand side.
Exprs solve_linear(std::vector<Exprs> rows);

/// a*b + c. The graph rounds once. Plain code rounds twice, because not every CPU can fuse.
inline Expr multiply_add(Expr a, Expr b, Expr c) { return a.graph().make(Op::multiply_add, a, b, c); }
inline Expr multiply_add(double a, Expr b, Expr c) { return multiply_add(b.graph().constant(a), b, c); }
inline double multiply_add(double a, double b, double c) { return a * b + c; }

/// c - a*b, rounded as `multiply_add` is.
inline Expr subtract_product(Expr a, Expr b, Expr c) { return a.graph().make(Op::subtract_product, a, b, c); }
template <class Number>
Number subtract_product(Number a, Number b, Number c) {
  return c - a * b;
}

/// `value` as a number of the same kind as `like`.
inline Expr literal(double value, Expr like) { return like.graph().constant(value); }
inline double literal(double value, double /*like*/) { return value; }

/// `value`, or 0 where it is infinite or NaN.
inline Expr finite_or_zero(Expr value) { return select(abs(value) < HUGE_VAL, value, literal(0, value)); }

inline double abs(double a) { return std::abs(a); }
inline double max(double a, double b) { return apply(Op::max, a, b, 0); }

/// `max`, where it does not matter what becomes of NaN. The compiler can vectorise it.
inline double larger(double a, double b) { return a > b ? a : b; }
inline Expr larger(Expr a, Expr b) { return max(a, b); }

}  // namespace simrun::expr
