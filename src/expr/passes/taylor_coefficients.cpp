#include "expr/passes/taylor_coefficients.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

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

/// Adds term j of order k to a sum.
Expr TaylorCoefficients::term(const Convolution& convolution, std::size_t j, std::size_t k, Expr sum) {
  TaylorCoefficients& of = *this;
  const auto real = [](std::size_t count) { return static_cast<double>(count); };
  const Expr a =
      convolution.kind == Convolution::Kind::derivative ? real(j + 1) * of(convolution.a, j + 1) : of(convolution.a, j);
  if (a.is(0)) return sum;
  const Expr b = of(convolution.b, k - j);
  if (convolution.kind != Convolution::Kind::power) return multiply_add(a, b, sum);
  return multiply_add((convolution.exponent * real(j) - real(k - j)) / real(k) * b, a, sum);
}

/// At each one's next order. The terms go from the middle outward, so that those with the newest coefficients come
/// last, and the others need not wait for them.
Exprs TaylorCoefficients::inner_sums(std::span<Convolution* const> group) {
  Exprs sums(group.size(), literal(0, group.front()->a));
  std::size_t highest = 0;
  for (const Convolution* convolution : group) highest = std::max(highest, convolution->next_order);
  for (std::size_t index = 0; index + 1 < highest; ++index) {
    for (std::size_t i = 0; i < group.size(); ++i) {
      const Convolution& convolution = *group[i];
      const std::size_t k = convolution.next_order;
      if (index + 1 >= k) continue;
      const std::size_t j = index % 2 == 0 ? k / 2 - index / 2 : k / 2 + (index + 1) / 2;
      if (convolution.kind == Convolution::Kind::square && 2 * j >= k) continue;
      // A power's own coefficient j then meets the products and quotients that read it.
      sums[i] = term(convolution, convolution.kind == Convolution::Kind::power ? k - j : j, k, sums[i]);
    }
  }
  return sums;
}

Expr TaylorCoefficients::inner_sum(const Convolution& convolution, std::size_t k) {
  Convolution* const known =
      &convolutions_.try_emplace({convolution.a.id(), convolution.b.id(), convolution.kind}, convolution).first->second;
  if (of_inner_terms_) {
    if (!known->next_inner_sum) known->next_inner_sum = of_inner_terms_(convolution);
    return known->next_inner_sum;
  }
  Expr sum = std::exchange(known->next_inner_sum, {});
  if (std::exchange(known->next_order, k) != k || !sum) sum = inner_sums({&known, 1}).front();
  known->next_order = k + 1;
  return sum;
}

void TaylorCoefficients::interleave_next_order() {
  constexpr std::size_t group_size = 6;  // their sums leave half of the registers for factors
  std::vector<Convolution*> due;
  for (auto& [key, convolution] : convolutions_) {
    if (!convolution.next_inner_sum) due.push_back(&convolution);
  }
  std::ranges::reverse(due);
  for (std::size_t first = 0; first < due.size(); first += group_size) {
    const std::span group = std::span(due).subspan(first, std::min(group_size, due.size() - first));
    const Exprs sums = inner_sums(group);
    for (std::size_t i = 0; i < group.size(); ++i) group[i]->next_inner_sum = sums[i];
  }
}

Expr TaylorCoefficients::product(Expr a, Expr b, std::size_t k) {
  TaylorCoefficients& of = *this;
  if (a.is_run_constant() || b.is_run_constant()) return a.is_run_constant() ? a * of(b, k) : of(a, k) * b;
  if (a.id() < b.id()) std::swap(a, b);
  const Convolution convolution{a == b ? Convolution::Kind::square : Convolution::Kind::product, a, b};
  const Expr sum = term(convolution, 0, k, inner_sum(convolution, k));
  if (a != b) return term(convolution, k, k, sum);
  return k % 2 == 0 ? multiply_add(2, sum, of(a, k / 2) * of(a, k / 2)) : sum + sum;
}

Expr TaylorCoefficients::quotient(Expr y, std::size_t k) {
  TaylorCoefficients& of = *this;
  const Expr divisor = y.operand(1);
  if (divisor.is_run_constant()) return of(y.operand(0), k) * (1 / divisor);
  const Convolution convolution{Convolution::Kind::product, divisor, y};
  return (of(y.operand(0), k) - term(convolution, k, k, inner_sum(convolution, k))) * (1 / of(divisor, 0));
}

Expr TaylorCoefficients::power(Expr y, const Power& form, std::size_t k) {
  const Convolution convolution{Convolution::Kind::power, form.base, y, form.exponent};
  // The root of a quantity that stays at 0 stays there too.
  return term(convolution, k, k, inner_sum(convolution, k)) * finite_or_zero(1 / (*this)(form.base, 0));
}

Expr TaylorCoefficients::by_chain_rule(Expr y, std::size_t k) {
  Expr total = literal(0, y);
  for (int i = 0; i < arity(y.op()); ++i) {
    const Expr inner = y.operand(i);
    const Expr outer = inner.is_run_constant() ? literal(0, y) : partial_derivative(y, i);
    if (outer.is(0)) continue;
    const Convolution convolution{Convolution::Kind::derivative, inner, outer};
    const Expr sum = term(convolution, 0, k - 1, inner_sum(convolution, k - 1));
    total += k > 1 ? term(convolution, k - 1, k - 1, sum) : sum;
  }
  return total * (1 / static_cast<double>(k));
}

}  // namespace simrun::expr
