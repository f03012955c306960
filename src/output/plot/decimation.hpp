#pragma once

#include <cstddef>

#include "output/plot/chart.hpp"

namespace simrun::plot {

/// Decimates any number of points to those that are visible, in bounded memory. Those that it keeps are points that it
/// was given, and the outermost on every side are among them.
///
/// Of a line that runs one way along x, it keeps the first, lowest, highest and last point in each narrow strip. Of any
/// other line it keeps the segments, and of loose points the points, that reach a new cell of a fine grid.
class Decimator {
 public:
  explicit Decimator(bool is_line) : is_line_(is_line) {}

  /// `budget` is about how many points may be kept in the end. It may shrink from one call to the next.
  void add(Point point, std::size_t budget) {
    if (!points_.empty() && repeats(point)) return;
    if (!is_gap(point)) note_direction(point.x);
    points_.push_back(point);
    if (points_.size() > 2 * budget + 64) thin(budget);
  }

  Points finish(std::size_t budget);

 private:
  bool repeats(const Point& point) const {
    const Point& last = points_.back();
    return (point.x == last.x && point.y == last.y) || (is_gap(point) && is_gap(last));
  }
  void note_direction(double x) {
    rises_ = rises_ || x > last_x_;
    falls_ = falls_ || x < last_x_;
    last_x_ = x;
  }
  void thin(std::size_t budget);

  bool is_line_;
  bool rises_ = false;
  bool falls_ = false;
  double last_x_ = not_a_number;
  double cells_across_ = 2048;
  Points points_;
};

/// The least power of two that is at least `width`, or 1 for no width. Strips so wide stay aligned as they widen.
double aligned_width(double width);

}  // namespace simrun::plot
