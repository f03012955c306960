#include "expr/graph/piecewise.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "expr/graph/math.hpp"
#include "expr/graph/spline_slopes.hpp"

namespace simrun::expr {
namespace {

/// `coefficients(i)` gives the piece from point i to the next. Two points at one x make a jump.
template <class Coefficients>
Piecewise between(const std::vector<double>& x, const std::vector<double>& y, const Coefficients& coefficients) {
  Piecewise function{.breakpoints = {}, .pieces = {{x.front(), {y.front()}}}};
  for (std::size_t i = 0; i < x.size(); ++i) {
    const bool last = i + 1 == x.size();
    if (!last && x[i + 1] == x[i]) continue;
    function.breakpoints.push_back(x[i]);
    function.pieces.push_back({x[i], last ? std::vector{y[i]} : coefficients(i)});
  }
  return function;
}

/// Fritsch and Butland's harmonic means inside, and Moler's three-point rule at the ends.
std::vector<double> pchip_slopes(const std::vector<double>& x, const std::vector<double>& y) {
  const std::size_t n = x.size();
  if (n < 3) return spline_slopes(x, y);
  const auto gap = [&](std::size_t i) { return x[i + 1] - x[i]; };
  const auto chord = [&](std::size_t i) { return (y[i + 1] - y[i]) / gap(i); };
  const auto have_one_sign = [](double a, double b) { return (a > 0 && b > 0) || (a < 0 && b < 0); };
  std::vector<double> slopes(n);
  for (std::size_t i = 1; i + 1 < n; ++i) {
    if (!have_one_sign(chord(i - 1), chord(i))) continue;
    const double before = 2 * gap(i) + gap(i - 1);
    const double after = gap(i) + 2 * gap(i - 1);
    slopes[i] = (before + after) / (before / chord(i - 1) + after / chord(i));
  }
  const auto end_slope = [&](std::size_t outer, std::size_t inner) {
    const double slope = chord(outer) + gap(outer) * (chord(outer) - chord(inner)) / (gap(outer) + gap(inner));
    if (!have_one_sign(slope, chord(outer))) return 0.0;
    return std::abs(slope) > 3 * std::abs(chord(outer)) ? 3 * chord(outer) : slope;
  };
  slopes.front() = end_slope(0, 1);
  slopes.back() = end_slope(n - 2, n - 3);
  return slopes;
}

Piecewise hermite_between(const std::vector<double>& x, const std::vector<double>& y,
                          const std::vector<double>& slope) {
  return between(x, y, [&](std::size_t i) {
    const double gap = x[i + 1] - x[i];
    const double chord = (y[i + 1] - y[i]) / gap;
    const double cubic_term = (slope[i] + slope[i + 1] - 2 * chord) / gap;
    return std::vector{y[i], slope[i], (chord - slope[i]) / gap - cubic_term, cubic_term / gap};
  });
}

Expr entry_of(std::uint32_t table, Expr index) { return index.graph().make(Op::lookup, index, {}, {}, table); }

}  // namespace

double Piecewise::operator()(double x) const {
  const Piece& piece = pieces[static_cast<std::size_t>(search_table(&breakpoints, x))];
  double value = 0;
  for (std::size_t k = piece.coefficients.size(); k-- > 0;) value = value * (x - piece.origin) + piece.coefficients[k];
  return value;
}

Piecewise Piecewise::derivative() const {
  Piecewise slope = *this;
  for (Piece& piece : slope.pieces) {
    std::vector<double>& c = piece.coefficients;
    for (std::size_t k = 1; k < c.size(); ++k) c[k - 1] = static_cast<double>(k) * c[k];
    if (!c.empty()) c.pop_back();
  }
  return slope;
}

double Piecewise::integral(double from, double to) const {
  double sum = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const double low = i > 0 ? std::max(from, breakpoints[i - 1]) : from;
    const double high = i < breakpoints.size() ? std::min(to, breakpoints[i]) : to;
    const auto antiderivative = [&piece = pieces[i]](double x) {
      double value = 0;
      for (std::size_t k = piece.coefficients.size(); k > 0; --k)
        value = (value + piece.coefficients[k - 1] / static_cast<double>(k)) * (x - piece.origin);
      return value;
    };
    if (low < high) sum += antiderivative(high) - antiderivative(low);
  }
  return sum;
}

Piecewise held_between(const std::vector<double>& x, const std::vector<double>& y) {
  return between(x, y, [&](std::size_t i) { return std::vector{y[i]}; });
}

Piecewise linear_between(const std::vector<double>& x, const std::vector<double>& y) {
  return between(x, y, [&](std::size_t i) { return std::vector{y[i], (y[i + 1] - y[i]) / (x[i + 1] - x[i])}; });
}

Piecewise spline_between(const std::vector<double>& x, const std::vector<double>& y) {
  return hermite_between(x, y, spline_slopes(x, y));
}

Piecewise pchip_between(const std::vector<double>& x, const std::vector<double>& y) {
  return hermite_between(x, y, pchip_slopes(x, y));
}

Interval cubic_range(const Piecewise::Piece& cubic, double length) {
  const std::vector<double>& c = cubic.coefficients;
  Interval range{c[0], c[0]};
  // The roots of the slope, in the form that does not cancel. Those that are not real fail the test below.
  const double q = -(c[2] + std::copysign(std::sqrt(c[2] * c[2] - 3 * c[3] * c[1]), c[2]));
  for (const double x : {length, q / (3 * c[3]), c[1] / q}) {
    if (!(x > 0 && x <= length)) continue;
    const double value = c[0] + x * (c[1] + x * (c[2] + x * c[3]));
    range = {std::min(range.low, value), std::max(range.high, value)};
  }
  return range;
}

TableFunction::TableFunction(Graph& graph, const Piecewise& function)
    : TableFunction(graph, function, graph.add_table(function.breakpoints)) {}

TableFunction::TableFunction(Graph& graph, const Piecewise& function, const TableFunction& sibling)
    : TableFunction(graph, function, sibling.breakpoints_) {}

TableFunction::TableFunction(Graph& graph, const Piecewise& function, std::uint32_t breakpoints)
    : breakpoints_(breakpoints) {
  LookupTable origins;
  std::size_t terms = 0;
  for (const Piecewise::Piece& piece : function.pieces) {
    origins.push_back(piece.origin);
    terms = std::max(terms, piece.coefficients.size());
  }
  origins_ = graph.shared_table(std::move(origins));
  for (std::size_t k = 0; k < terms; ++k) {
    LookupTable column;
    for (const Piecewise::Piece& piece : function.pieces) {
      column.push_back(k < piece.coefficients.size() ? piece.coefficients[k] : 0);
    }
    coefficients_.push_back(graph.add_table(std::move(column)));
  }
}

Expr TableFunction::branch_at(Expr x) const { return x.graph().make(Op::search, x, {}, {}, breakpoints_); }

Expr TableFunction::on_piece(Expr piece, Expr x) const {
  const Expr offset = x - entry_of(origins_, piece);
  Expr value = literal(0, x);
  for (std::size_t k = coefficients_.size(); k-- > 0;)
    value = multiply_add(value, offset, entry_of(coefficients_[k], piece));
  return value;
}

std::pair<Expr, Expr> TableFunction::with_slope(Expr piece, Expr x) const {
  const Expr offset = x - entry_of(origins_, piece);
  Expr value = literal(0, x);
  Expr slope = value;
  for (std::size_t k = coefficients_.size(); k-- > 0;) {
    slope = multiply_add(slope, offset, value);
    value = multiply_add(value, offset, entry_of(coefficients_[k], piece));
  }
  return {value, slope};
}

}  // namespace simrun::expr
