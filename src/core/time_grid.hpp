#pragma once

#include "core/time_span.hpp"

namespace simrun::core {

/// The times start + k*step, worked out in decimal: with a step of 0.1, tick 3 is the double that prints as 0.3.
/// A start or step with no short decimal form, such as 1/3, gets plain arithmetic.
class TimeGrid {
 public:
  TimeGrid(double start, double step);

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

}  // namespace simrun::core
