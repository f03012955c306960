#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "expr/graph/indexed_values.hpp"

namespace simrun::expr {

/// Values at the points of a rectangular grid, and how to go between and beyond them.
struct Grid {
  enum class Interpolation : std::uint8_t { linear, hold, cubic, monotone };
  enum class Outside : std::uint8_t { hold, extend, error };

  std::vector<std::vector<double>> axes;  ///< each increases, and has two points or more
  LookupTable numbers;                    ///< the last axis varies fastest
  Exprs terms;                            ///< in place of the numbers, if some are parameters
  Interpolation interpolation = Interpolation::linear;
  Outside outside = Outside::hold;
};

/// A grid stored in a graph, to be read at any expressions. Each axis is one switch, whose branch is the cell.
///
/// It interpolates along the last axis, then among those results along the axis before, and so on. That gives the
/// multilinear interpolant, the tensor product of not-a-knot splines, or PCHIP as SciPy takes it to several dimensions.
class GridFunction {
 public:
  GridFunction(Graph& graph, const Grid& grid);

  Expr operator()(std::span<const Expr> x) const;
  /// Under `Outside::error`, whether x is on axis k, give or take rounding.
  Expr covers(std::size_t k, Expr x) const;

 private:
  /// Tables by branch. Point 1 starts the cell, and points 0, 2 and 3 are its neighbours, or the nearest that exist.
  struct Axis {
    std::uint32_t breakpoints = 0;
    std::uint32_t is_covered = 0;
    std::uint32_t origin = 0;
    std::uint32_t scale = 0;                 ///< 1/width of the cell, or 0 where the value holds
    std::array<std::uint32_t, 4> offsets{};  ///< of each point, among the values
    std::array<std::uint32_t, 3> gaps{};     ///< from each point to the next
  };
  struct Cell;

  static Axis axis_of(Graph& graph, const Grid& grid, std::size_t k, std::size_t stride);
  Expr along(std::span<const Cell> cells, Expr offset, std::size_t derivative) const;

  Grid::Interpolation interpolation_;
  std::vector<Axis> axes_;
  /// The values, and for a spline their derivatives: bit j of the index stands for the j-th axis from the last.
  std::vector<IndexedValues> derivatives_;
};

}  // namespace simrun::expr
