#pragma once

#include <vector>

#include "expr/graph/math.hpp"

namespace simrun::expr {

/// The not-a-knot spline's slope at each point, from the tridiagonal equations that make its curvature continuous.
template <class Number>
std::vector<Number> spline_slopes(const std::vector<double>& x, const std::vector<Number>& y) {
  const std::size_t n = x.size();
  const Number zero = literal(0, y.front());
  const auto gap = [&](std::size_t i) { return x[i + 1] - x[i]; };
  const auto chord = [&](std::size_t i) { return (y[i + 1] - y[i]) / gap(i); };
  struct Row {
    double below, diagonal, above;
    Number right;
  };
  std::vector<Row> rows(n, {0, 1, 0, zero});
  for (std::size_t i = 1; i + 1 < n; ++i) {
    rows[i] = {gap(i), 2 * (gap(i - 1) + gap(i)), gap(i - 1), 3 * (gap(i) * chord(i - 1) + gap(i - 1) * chord(i))};
  }
  const auto end_row = [&](std::size_t outer, std::size_t inner) -> Row {
    if (n == 2) return {0, 1, 0, chord(0)};
    if (n == 3) return {1, 1, 1, 2 * chord(outer)};  // a parabola
    const double both = gap(outer) + gap(inner);
    const Number right =
        ((gap(outer) + 2 * both) * gap(inner) * chord(outer) + gap(outer) * gap(outer) * chord(inner)) / both;
    return {both, gap(inner), both, right};
  };
  if (n > 1) {
    rows.front() = end_row(0, 1);
    rows.back() = end_row(n - 2, n - 3);
  }
  for (std::size_t i = 1; i < n; ++i) {
    const double factor = rows[i].below / rows[i - 1].diagonal;
    rows[i].diagonal -= factor * rows[i - 1].above;
    rows[i].right -= factor * rows[i - 1].right;
  }
  std::vector<Number> slopes(n);
  for (std::size_t i = n; i-- > 0;) {
    slopes[i] = (rows[i].right - (i + 1 < n ? rows[i].above * slopes[i + 1] : zero)) / rows[i].diagonal;
  }
  return slopes;
}

}  // namespace simrun::expr
