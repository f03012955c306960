#pragma once

#include <cmath>
#include <cstddef>

#include "output/plot/chart.hpp"

namespace simrun::plot {

/// A point, with a number that goes with it, such as its time.
struct TaggedPoint : Point {
  double tag = not_a_number;
};
using TaggedPoints = std::vector<TaggedPoint>;

/// Decimates any number of points to those that are visible, in bounded memory. Those that it keeps are points that it
/// was given, and the outermost on every side are among them.
///
/// Of a line that runs one way along x, it keeps the first, lowest, highest and last point in each narrow strip. Of any
/// other line it keeps the segments, and of loose points the points, that reach a new cell of a fine grid.
class Decimator {
 public:
  explicit Decimator(bool is_line) : is_line_(is_line) {}

  /// `budget` is about how many points may be kept in the end. It may shrink from one call to the next.
  void add(Point point, std::size_t budget, double tag = not_a_number) {
    if (!points_.empty() && repeats(point)) return;
    if (!is_gap(point)) note_direction(point.x);
    points_.push_back({point, tag});
    if (points_.size() > 2 * budget + 64) thin(budget);
  }

  Points finish(std::size_t budget);
  /// Of the points that `finish` gave.
  std::vector<double> tags() const;
  bool is_thinned() const { return is_thinned_; }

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
  bool is_thinned_ = false;
  double last_x_ = not_a_number;
  double cells_across_ = 2048;
  TaggedPoints points_;
};

/// Keeps the first frame in each of about `count` equal intervals of time, and the last. Gives the length of an
/// interval.
template <class TimedFrame>
double thin_frames(std::vector<TimedFrame>& frames, std::size_t count) {
  const double start = frames.front().time;
  const double interval = std::abs(frames.back().time - start) / static_cast<double>(count - 1);
  std::vector<TimedFrame> kept;
  double last_segment = -1;
  for (TimedFrame& frame : frames) {
    const double segment = std::floor(std::abs(frame.time - start) / interval);
    if (segment > last_segment || &frame == &frames.back()) kept.push_back(std::move(frame));
    last_segment = segment;
  }
  frames = std::move(kept);
  return interval;
}

/// The least power of two that is at least `width`, or 1 for no width. Strips so wide stay aligned as they widen.
double aligned_width(double width);

}  // namespace simrun::plot
