#include "expr/passes/taylor_coefficients.hpp"

#include <cmath>

#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"

namespace simrun::expr {
namespace {

/// Products hold at a base of 0, where the recurrence for a power divides by it.
Expr power_by_squaring(Expr base, unsigned exponent) {
  if (exponent == 1) return base;
  const Expr half = power_by_squaring(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

bool is_counting_number(double x) { return x >= 1 && x <= 1e6 && x == std::floor(x); }

}  // namespace

Expr TaylorCoefficients::operator()(Expr y, std::size_t k) {
  if (y.is_run_constant()) return k == 0 ? y : literal(0, y);
  Exprs& known = series_[y.id()];
  while (known.size() <= k) {
    const Expr coefficient = next(y, known.size());
    known.push_back(coefficient);
  }
  return known[k];
}

/// The graph writes r^-1.5 as 1/(r sqrt(r)), which would take three convolutions in place of one.
TaylorCoefficients::Power TaylorCoefficients::as_power(Expr y, int depth) {
  if (y.op() == Op::sqrt) return {y.operand(0), 0.5};
  if (y.op() == Op::pow && y.operand(1).op() == Op::constant) return {y.operand(0), y.operand(1).declared_value()};
  if (depth > 4 || (y.op() != Op::multiply && y.op() != Op::divide)) return {y};
  const Power right = as_power(y.operand(1), depth + 1);
  const double sense = y.op() == Op::divide ? -1 : 1;
  if (y.operand(0).is_run_constant()) return sense < 0 ? Power{right.base, -right.exponent} : Power{y};
  const Power left = as_power(y.operand(0), depth + 1);
  return left.base == right.base ? Power{left.base, left.exponent + sense * right.exponent} : Power{y};
}

Expr TaylorCoefficients::value_of(Expr y) {
  Operands operands;
  for (int i = 0; i < arity(y.op()); ++i) operands[i] = (*this)(y.operand(i), 0);
  return rebuilt(y, operands);
}

Expr TaylorCoefficients::next(Expr y, std::size_t k) {
  if (y.op() == Op::variable) return of_variable_(y, k);
  if (k == 0) return value_of(y);
  if (const Power form = as_power(y); form.base != y && !is_counting_number(form.exponent)) return power(y, form, k);
  const auto operand = [&](std::size_t i) { return (*this)(y.operand(i), k); };
  switch (y.op()) {
    case Op::negate: return -operand(0);
    case Op::add: return operand(0) + operand(1);
    case Op::subtract: return operand(0) - operand(1);
    case Op::multiply: return product(y.operand(0), y.operand(1), k);
    case Op::divide: return quotient(y, k);
    case Op::multiply_add: return product(y.operand(0), y.operand(1), k) + operand(2);
    case Op::multiply_subtract: return product(y.operand(0), y.operand(1), k) - operand(2);
    case Op::subtract_product: return operand(2) - product(y.operand(0), y.operand(1), k);
    case Op::select: return select((*this)(y.operand(0), 0), operand(1), operand(2));
    case Op::nan_fallback: {
      const Expr first = (*this)(y.operand(0), 0);
      return select(equals(first, first), operand(0), operand(1));
    }
    case Op::pow:
      if (y.operand(1).op() != Op::constant) return by_chain_rule(y, k);
      return (*this)(power_by_squaring(y.operand(0), static_cast<unsigned>(y.operand(1).declared_value())), k);
    default: return by_chain_rule(y, k);
  }
}

/// In each convolution the terms with a coefficient k come last, so that the others need not wait for it.
Expr TaylorCoefficients::product(Expr a, Expr b, std::size_t k) {
  TaylorCoefficients& of = *this;
  if (a.is_run_constant() || b.is_run_constant()) return a.is_run_constant() ? a * of(b, k) : of(a, k) * b;
  Expr sum = literal(0, a);
  if (a == b) {
    for (std::size_t j = (k + 1) / 2; j-- > 0;) sum = multiply_add(of(a, j), of(a, k - j), sum);
    return k % 2 == 0 ? multiply_add(2, sum, of(a, k / 2) * of(a, k / 2)) : sum + sum;
  }
  for (std::size_t j = 1; j <= k; ++j) sum = multiply_add(of(a, j), of(b, k - j), sum);
  return multiply_add(of(a, 0), of(b, k), sum);
}

Expr TaylorCoefficients::quotient(Expr y, std::size_t k) {
  TaylorCoefficients& of = *this;
  const Expr divisor = y.operand(1);
  Expr sum = literal(0, y);
  for (std::size_t j = 1; j <= k; ++j) sum = multiply_add(of(divisor, j), of(y, k - j), sum);
  return (of(y.operand(0), k) - sum) * (1 / of(divisor, 0));
}

Expr TaylorCoefficients::power(Expr y, const Power& form, std::size_t k) {
  TaylorCoefficients& of = *this;
  Expr sum = literal(0, y);
  for (std::size_t j = 1; j <= k; ++j) {
    const double weight =
        (form.exponent * static_cast<double>(j) - static_cast<double>(k - j)) / static_cast<double>(k);
    sum = multiply_add(weight * of(y, k - j), of(form.base, j), sum);
  }
  // The root of a quantity that stays at 0 stays there too.
  return select(sum, sum * (1 / of(form.base, 0)), literal(0, y));
}

Expr TaylorCoefficients::by_chain_rule(Expr y, std::size_t k) {
  TaylorCoefficients& of = *this;
  Expr sum = literal(0, y);
  for (int i = 0; i < arity(y.op()); ++i) {
    const Expr inner = y.operand(i);
    const Expr outer = inner.is_run_constant() ? literal(0, y) : partial_derivative(y, i);
    for (std::size_t j = 1; j <= k && !outer.is(0); ++j) {
      const Expr rate = static_cast<double>(j) * of(inner, j);
      if (!rate.is(0)) sum = multiply_add(rate, of(outer, k - j), sum);
    }
  }
  return sum * (1 / static_cast<double>(k));
}

}  // namespace simrun::expr
