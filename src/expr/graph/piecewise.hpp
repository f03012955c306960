#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "expr/eval/interval.hpp"
#include "expr/graph/graph.hpp"

namespace simrun::expr {

/// A function made of polynomials. Piece 0 lies below the first breakpoint, and the last piece above the last
/// breakpoint.
struct Piecewise {
  struct Piece {
    double origin = 0;
    std::vector<double> coefficients;  ///< of the powers of (x - origin), from the constant up
  };

  std::vector<double> breakpoints;
  std::vector<Piece> pieces;  ///< one more than there are breakpoints

  double operator()(double x) const;
  Piecewise derivative() const;
  double integral(double from, double to) const;
};

/// Through points whose x increases. The end values hold outside their range.
Piecewise held_between(const std::vector<double>& x, const std::vector<double>& y);
Piecewise linear_between(const std::vector<double>& x, const std::vector<double>& y);
/// The not-a-knot spline: its second derivative is continuous, and it reproduces any cubic.
Piecewise spline_between(const std::vector<double>& x, const std::vector<double>& y);
/// The shape-preserving cubic (PCHIP): its slope is continuous, and it is monotone from each point to the next.
Piecewise pchip_between(const std::vector<double>& x, const std::vector<double>& y);

/// The values that a piece with four coefficients takes from its origin to `length` beyond it.
Interval cubic_range(const Piecewise::Piece& cubic, double length);

/// A piecewise function stored in a graph, to be applied to any expression. Its breakpoints are switches.
class TableFunction {
 public:
  TableFunction(Graph& graph, const Piecewise& function);
  /// One whose breakpoints are those of `sibling`, so that the two switch as one.
  TableFunction(Graph& graph, const Piecewise& function, const TableFunction& sibling);

  Expr operator()(Expr x) const { return on_piece(branch_at(x), x); }
  Expr branch_at(Expr x) const;
  Expr on_piece(Expr piece, Expr x) const;
  /// The value and the derivative, which share their lookups.
  std::pair<Expr, Expr> with_slope(Expr piece, Expr x) const;

 private:
  TableFunction(Graph& graph, const Piecewise& function, std::uint32_t breakpoints);

  std::uint32_t breakpoints_;
  std::uint32_t origins_ = 0;
  std::vector<std::uint32_t> coefficients_;
};

}  // namespace simrun::expr
