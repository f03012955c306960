#include "expr/graph/grid_function.hpp"

#include <algorithm>
#include <utility>

#include "expr/graph/spline_slopes.hpp"

namespace simrun::expr {
namespace {

/// The slopes of the splines along one axis, whose neighbouring values are `stride` apart.
template <class Number>
std::vector<Number> slopes_along(const std::vector<double>& axis, std::size_t stride,
                                 const std::vector<Number>& values) {
  std::vector<Number> slopes(values.size());
  std::vector<Number> line(axis.size());
  for (std::size_t first = 0; first < values.size(); ++first) {
    if (first / stride % axis.size() != 0) continue;
    for (std::size_t i = 0; i < line.size(); ++i) line[i] = values[first + i * stride];
    line = spline_slopes(axis, line);
    for (std::size_t i = 0; i < line.size(); ++i) slopes[first + i * stride] = line[i];
  }
  return slopes;
}

template <class Number>
std::vector<std::vector<Number>> mixed_derivatives(const Grid& grid, const std::vector<Number>& values) {
  std::vector<std::vector<Number>> all{values};
  std::size_t stride = 1;
  for (std::size_t k = grid.axes.size(); grid.interpolation == Grid::Interpolation::cubic && k-- > 0;) {
    for (std::size_t i = 0, count = all.size(); i < count; ++i)
      all.push_back(slopes_along(grid.axes[k], stride, all[i]));
    stride *= grid.axes[k].size();
  }
  return all;
}

/// The cubic in s from a at 0 to b at 1, with the slopes `from` and `to` there.
Expr hermite_cubic(Expr s, Expr a, Expr b, Expr from, Expr to) {
  const Expr rise = b - a;
  const Expr cubic = from + to - 2 * rise;
  return multiply_add(multiply_add(multiply_add(cubic, s, rise - from - cubic), s, from), s, a);
}

/// An interval between two points of an axis. It has no width where the axis has ended.
struct Chord {
  Expr width;
  Expr slope;
};

/// PCHIP's slope at the end of `own` that meets `beside`; `opposite` is at its other end. See `pchip_between`.
Expr monotone_slope(const Chord& beside, const Chord& own, const Chord& opposite) {
  const Expr zero = literal(0, own.slope);
  const Expr own_weight = 2 * beside.width + own.width;
  const Expr other_weight = beside.width + 2 * own.width;
  const Expr product = own.slope * beside.slope;
  const Expr inside =
      select(0 < product,
             (own_weight + other_weight) * product / (own_weight * beside.slope + other_weight * own.slope), zero);
  const Expr second_difference =
      select(opposite.width, own.width * (own.slope - opposite.slope) / (own.width + opposite.width), zero);
  // Away from the ends the second difference is left out, so that the tests below stop the integrator only where they
  // matter.
  const Expr three_point = own.slope + select(beside.width, zero, second_difference);
  const Expr ratio = three_point * own.slope;
  const Expr at_end = select(0 < ratio, select(3 * (own.slope * own.slope) < ratio, 3 * own.slope, three_point), zero);
  return select(beside.width, inside, at_end);
}

}  // namespace

struct GridFunction::Cell {
  Expr entry(std::uint32_t table) const { return branch.graph().make(Op::lookup, branch, {}, {}, table); }

  const Axis* axis;
  Expr branch;
  Expr fraction{};  ///< of the way through the cell
};

GridFunction::Axis GridFunction::axis_of(Graph& graph, const Grid& grid, std::size_t k, std::size_t stride) {
  const std::vector<double>& x = grid.axes[k];
  const std::size_t last = x.size() - 1;
  const bool is_stepped = grid.interpolation == Grid::Interpolation::hold;
  const bool is_bounded = grid.outside == Grid::Outside::error;
  LookupTable breakpoints(x.begin() + 1, x.end() - (is_stepped ? 0 : 1));
  std::vector<std::size_t> starts(breakpoints.size() + 1);
  for (std::size_t i = 0; i < starts.size(); ++i) starts[i] = i;
  const bool has_outer_branches = is_bounded || (grid.outside == Grid::Outside::hold && !is_stepped);
  if (has_outer_branches) {
    const double slack =
        is_bounded ? 1e-10 * (x[last] - x[0]) + 1e-14 * std::max(std::abs(x[0]), std::abs(x[last])) : 0;
    breakpoints.insert(breakpoints.begin(), x[0] - slack);
    breakpoints.push_back(x[last] + slack);
    starts.insert(starts.begin(), 0);
    starts.push_back(last);
  }

  const auto tabulated = [&](const auto& of_branch) {
    LookupTable entries(starts.size());
    for (std::size_t b = 0; b < entries.size(); ++b) entries[b] = of_branch(b);
    return graph.shared_table(std::move(entries));
  };
  const auto is_outer = [&](std::size_t b) { return has_outer_branches && (b == 0 || b + 1 == starts.size()); };
  const auto point = [&](std::size_t b, std::size_t j) {
    return std::clamp<std::size_t>(starts[b] + j, 1, last + 1) - 1;
  };
  const auto gap = [&](std::size_t b, std::size_t j) { return x[point(b, j + 1)] - x[point(b, j)]; };
  Axis axis{graph.shared_table(std::move(breakpoints))};
  axis.is_covered = tabulated([&](std::size_t b) { return is_outer(b) ? 0 : 1; });
  axis.origin = tabulated([&](std::size_t b) { return x[starts[b]]; });
  axis.scale = tabulated([&](std::size_t b) { return is_outer(b) || is_stepped ? 0 : 1 / gap(b, 1); });
  for (std::size_t j = 0; j < axis.offsets.size(); ++j)
    axis.offsets[j] = tabulated([&](std::size_t b) { return static_cast<double>(stride * point(b, j)); });
  for (std::size_t j = 0; j < axis.gaps.size(); ++j) axis.gaps[j] = tabulated([&](std::size_t b) { return gap(b, j); });
  return axis;
}

GridFunction::GridFunction(Graph& graph, const Grid& grid)
    : interpolation_(grid.interpolation), axes_(grid.axes.size()) {
  std::size_t stride = 1;
  for (std::size_t k = axes_.size(); k-- > 0; stride *= grid.axes[k].size()) axes_[k] = axis_of(graph, grid, k, stride);
  if (grid.terms.empty()) {
    for (LookupTable& numbers : mixed_derivatives(grid, grid.numbers))
      derivatives_.emplace_back(graph, std::move(numbers));
  } else {
    for (const Exprs& terms : mixed_derivatives(grid, grid.terms)) derivatives_.emplace_back(terms);
  }
}

Expr GridFunction::operator()(std::span<const Expr> x) const {
  Graph& graph = x.front().graph();
  std::vector<Cell> cells;
  for (std::size_t k = 0; k < x.size(); ++k) {
    Cell& cell = cells.emplace_back(Cell{&axes_[k], graph.make(Op::search, x[k], {}, {}, axes_[k].breakpoints)});
    cell.fraction = (x[k] - cell.entry(axes_[k].origin)) * cell.entry(axes_[k].scale);
  }
  Expr value = along(cells, graph.constant(0), 0);
  if (interpolation_ != Grid::Interpolation::hold) return value;
  // A lookup would hide an argument that is NaN.
  for (const Cell& cell : cells) value = select(0 <= cell.branch, value, cell.branch);
  return value;
}

Expr GridFunction::covers(std::size_t k, Expr x) const {
  return Cell{&axes_[k], x.graph().make(Op::search, x, {}, {}, axes_[k].breakpoints)}.entry(axes_[k].is_covered);
}

/// `cells` are those of the axes that are left, and `offset` and `derivative` are what the earlier axes have chosen.
Expr GridFunction::along(std::span<const Cell> cells, Expr offset, std::size_t derivative) const {
  if (cells.empty()) return derivatives_[derivative][offset];
  const Cell& cell = cells.front();
  const auto at = [&](std::size_t point, std::size_t order = 0) {
    return along(cells.subspan(1), offset + cell.entry(cell.axis->offsets[point]),
                 derivative | order << (cells.size() - 1));
  };
  const Expr a = at(1);
  if (interpolation_ == Grid::Interpolation::hold) return a;
  const Expr b = at(2);
  if (interpolation_ == Grid::Interpolation::linear) return multiply_add(b - a, cell.fraction, a);
  const Expr width = cell.entry(cell.axis->gaps[1]);
  if (interpolation_ == Grid::Interpolation::cubic) {
    const Expr from = width * at(1, 1);
    return hermite_cubic(cell.fraction, a, b, from, width * at(2, 1));
  }
  const auto chord = [&](std::size_t point, Expr rise) {
    const Expr gap = cell.entry(cell.axis->gaps[point]);
    return Chord{gap, rise / select(gap, gap, literal(1, gap))};
  };
  const Chord before = chord(0, a - at(0));
  const Chord own = chord(1, b - a);
  const Chord after = chord(2, at(3) - b);
  const Expr from = width * monotone_slope(before, own, after);
  return hermite_cubic(cell.fraction, a, b, from, width * monotone_slope(after, own, before));
}

}  // namespace simrun::expr
