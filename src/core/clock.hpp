#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

namespace simrun {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double epsilon = std::numeric_limits<double>::epsilon();

/// True if two times differ by no more than a few roundings.
inline bool same_instant(double a, double b) {
  return std::abs(a - b) <= 8 * epsilon * std::min(std::abs(a), std::abs(b)) || a == b;
}

/// True if a row asked for at `wanted` belongs to the instant `found`, which may have been located by iteration.
inline bool one_row_time(double wanted, double found) {
  return std::abs(wanted - found) <= 32 * epsilon * std::abs(found);
}

/// The times start + k*step, worked out in decimal: with a step of 0.1, tick 3 is the double that prints as 0.3.
/// A start or step with no short decimal form, such as 1/3, gets plain arithmetic.
class Clock {
 public:
  Clock(double start, double step);

  /// `tick` is a whole number.
  double at(double tick) const { return (origin_ + tick * stride_) / scale_; }
  /// The last tick that is not later than `time`, going the way of the step. One that is a rounding later counts.
  double tick_at_or_before(double time) const;

  double step() const { return step_; }
  double origin() const { return origin_; }
  double stride() const { return stride_; }
  double scale() const { return scale_; }

 private:
  double step_;
  double origin_;
  double stride_;
  double scale_ = 1;
};

/// The stretch of time that a run covers. `stop` is infinite where only the model can end the run.
struct TimeSpan {
  double start = 0;
  double stop = infinity;

  double direction() const { return stop < start ? -1 : 1; }
  /// True if the run reaches `a` before `b`.
  bool before(double a, double b) const { return stop < start ? a > b : a < b; }
  double earlier(double a, double b) const { return before(b, a) ? b : a; }
  /// A time that the run never reaches.
  double never() const { return direction() * infinity; }
};

}  // namespace simrun
