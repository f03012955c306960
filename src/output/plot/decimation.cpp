#include "output/plot/decimation.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace simrun::plot {
namespace {

struct Bounds {
  explicit Bounds(const TaggedPoints& points) {
    for (const Point& point : points) {
      if (is_gap(point)) continue;
      x.include(point.x);
      y.include(point.y);
    }
  }

  AxisRange x;
  AxisRange y;
};

TaggedPoints by_strips(const TaggedPoints& points, std::size_t budget) {
  const std::size_t strips = budget / 4 + 1;
  const double width = aligned_width(Bounds(points).x.width() / static_cast<double>(strips));
  TaggedPoints kept;
  for (std::size_t first = 0; first < points.size();) {
    if (is_gap(points[first])) {
      kept.push_back(points[first++]);
      continue;
    }
    const double strip = std::floor(points[first].x / width);
    std::size_t lowest = first;
    std::size_t highest = first;
    std::size_t last = first;
    // A gap inside a strip is too narrow to see.
    for (std::size_t i = first + 1; i < points.size(); ++i) {
      if (is_gap(points[i])) continue;
      if (std::floor(points[i].x / width) != strip) break;
      if (points[i].y < points[lowest].y) lowest = i;
      if (points[i].y > points[highest].y) highest = i;
      last = i;
    }
    const std::array chosen{first, std::min(lowest, highest), std::max(lowest, highest), last};
    for (std::size_t k = 0; k < chosen.size(); ++k) {
      if (k == 0 || chosen[k] != chosen[k - 1]) kept.push_back(points[chosen[k]]);
    }
    first = last + 1;
  }
  return kept;
}

/// Remembers which cells of a grid over some points have been drawn in.
class OccupancyGrid {
 public:
  OccupancyGrid(const TaggedPoints& points, double across)
      : bounds_(points),
        size_{aligned_width(bounds_.x.width() / across), aligned_width(bounds_.y.width() / across)},
        side_(static_cast<std::size_t>(across) + 2),
        visited_(side_ * side_) {}

  std::size_t cell_of(const Point& point) const {
    return index(point.x, bounds_.x, size_.x) * side_ + index(point.y, bounds_.y, size_.y);
  }

  /// True the first time.
  bool visit(std::size_t cell) {
    const bool is_new = !visited_[cell];
    visited_[cell] = true;
    return is_new;
  }

  /// True for the first point that lies on each side of the bounds.
  bool reaches_side(const Point& point) {
    const std::array touches{point.x == bounds_.x.min, point.x == bounds_.x.max, point.y == bounds_.y.min,
                             point.y == bounds_.y.max};
    bool is_first = false;
    for (std::size_t side = 0; side < touches.size(); ++side) {
      is_first = is_first || (touches[side] && !reached_[side]);
      reached_[side] = reached_[side] || touches[side];
    }
    return is_first;
  }

 private:
  std::size_t index(double value, const AxisRange& range, double size) const {
    const double cell = std::floor(value / size) - std::floor(range.min / size);
    return cell > 0 ? static_cast<std::size_t>(std::min(cell, static_cast<double>(side_ - 1))) : 0;
  }

  Bounds bounds_;
  Point size_;
  std::size_t side_;
  std::vector<bool> visited_;
  std::array<bool, 4> reached_{};
};

TaggedPoints loose_by_cells(const TaggedPoints& points, OccupancyGrid grid) {
  TaggedPoints kept;
  for (const TaggedPoint& point : points) {
    if (is_gap(point)) continue;
    const bool is_outermost = grid.reaches_side(point);
    if (grid.visit(grid.cell_of(point)) || is_outermost) kept.push_back(point);
  }
  return kept;
}

TaggedPoints line_by_cells(const TaggedPoints& points, OccupancyGrid grid) {
  TaggedPoints kept;
  TaggedPoint from{gap};
  bool from_is_new = false;
  bool pen_is_down = false;
  for (std::size_t i = 0; i < points.size(); ++i) {
    const TaggedPoint& to = points[i];
    if (is_gap(to)) {
      from = {gap};
      from_is_new = pen_is_down = false;
      continue;
    }
    // The very last point stays, since the line goes on from it.
    const bool must_stay = grid.reaches_side(to) || i + 1 == points.size();
    const std::size_t cell = grid.cell_of(to);
    if (!must_stay && !is_gap(from) && cell == grid.cell_of(from) && !is_gap(points[i + 1])) continue;
    const bool is_new = grid.visit(cell);
    const bool is_drawn = must_stay || is_new || from_is_new;
    if (is_drawn && !pen_is_down) {
      if (!kept.empty()) kept.push_back({gap});
      if (!is_gap(from)) kept.push_back(from);
    }
    if (is_drawn) kept.push_back(to);
    pen_is_down = is_drawn;
    from = to;
    from_is_new = is_new;
  }
  if (is_gap(points.back())) kept.push_back({gap});
  return kept;
}

}  // namespace

double aligned_width(double width) {
  if (!(width > 0) || std::isinf(width)) return 1;
  int exponent = 0;
  const double fraction = std::frexp(width, &exponent);
  return std::ldexp(1.0, fraction == 0.5 ? exponent - 1 : exponent);
}

void Decimator::thin(std::size_t budget) {
  is_thinned_ = true;
  if (is_line_ && !(rises_ && falls_)) {
    points_ = by_strips(points_, budget);
    return;
  }
  for (;; cells_across_ /= 2) {
    const OccupancyGrid grid(points_, cells_across_);
    points_ = is_line_ ? line_by_cells(points_, grid) : loose_by_cells(points_, grid);
    if (points_.size() <= budget || cells_across_ <= 2) return;
  }
}

Points Decimator::finish(std::size_t budget) {
  if (points_.size() > budget) thin(budget);
  return {points_.begin(), points_.end()};
}

std::vector<double> Decimator::tags() const {
  std::vector<double> found(points_.size());
  std::ranges::transform(points_, found.begin(), &TaggedPoint::tag);
  return found;
}

}  // namespace simrun::plot
