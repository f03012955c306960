#pragma once

#include <array>
#include <span>
#include <vector>

#include "expr/program.hpp"

namespace simrun {

/// Bounds on a value. They hold to rounding, and say nothing of the points where the value is NaN.
struct Interval {
  double low = 0;
  double high = 0;

  double width() const { return high - low; }
  bool contains(double x) const { return low <= x && x <= high; }
  bool contains(const Interval& other) const { return low <= other.low && other.high <= high; }
};

struct Enclosure {
  Interval range;
  /// No function is taken through so much of its range (several periods of a sine, the foot of a bell curve, close
  /// to a pole) that a feature could hide between a few samples.
  bool tame = true;
};

/// Runs a program of one assignment on intervals.
class IntervalEvaluator {
 public:
  IntervalEvaluator(const Program& program, std::span<const double> parameters);

  /// `blur` widens every result by that share of its size: with `epsilon`, the width is the rounding noise.
  Enclosure operator()(const std::array<const Interval*, bank_count>& banks, double blur = 0);

 private:
  const Program* program_;
  std::vector<Interval> frame_;
};

}  // namespace simrun
