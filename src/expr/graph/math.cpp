#include "expr/graph/math.hpp"

namespace simrun::expr {
namespace {

Expr whole_power(Expr base, int exponent) {
  if (exponent == 0) return literal(1, base);
  const Expr half = whole_power(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

}  // namespace

Expr pow(Expr base, Expr exponent) {
  constexpr double max_halves = 16;
  const double halves = std::abs(2 * exponent.declared_value());
  if (exponent.op() != Op::constant || base.op() == Op::constant || halves > max_halves ||
      halves != std::floor(halves)) {
    return base.graph().make(Op::pow, base, exponent);
  }
  const int count = static_cast<int>(halves);
  const Expr product = count % 2 == 0 ? whole_power(base, count / 2) : whole_power(base, count / 2) * sqrt(base);
  return exponent.declared_value() < 0 ? 1 / product : product;
}

Exprs solve_linear(std::vector<Exprs> rows) {
  const std::size_t n = rows.size();
  for (std::size_t k = 0; k < n; ++k) {
    for (std::size_t i = k + 1; i < n; ++i) {
      if (rows[i][k].is(0)) continue;
      const Expr factor = rows[i][k] / rows[k][k];
      for (std::size_t j = k + 1; j <= n; ++j) rows[i][j] -= factor * rows[k][j];
    }
  }
  Exprs solution(n);
  for (std::size_t i = n; i-- > 0;) {
    for (std::size_t j = i + 1; j < n; ++j) {
      if (!rows[i][j].is(0)) rows[i][n] -= rows[i][j] * solution[j];
    }
    solution[i] = rows[i][n] / rows[i][i];
  }
  return solution;
}

}  // namespace simrun::expr
