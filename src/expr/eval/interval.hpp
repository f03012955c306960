#pragma once

#include <array>
#include <span>
#include <vector>

#include "expr/eval/program.hpp"

namespace simrun::expr {

/// Bounds on a value. They hold to rounding, and say nothing of the points where the value is NaN.
struct Interval {
  double low = 0;
  double high = 0;

  double width() const { return high - low; }
  bool contains(double x) const { return low <= x && x <= high; }
  bool contains(const Interval& other) const { return low <= other.low && other.high <= high; }
};

/// No feature of a value this small can matter, whatever its units: it is the far tail of a bell curve, say.
constexpr double negligible = 1e-100;

struct IntervalBound {
  Interval range;
  /// No function is taken through so much of its range (several periods of a sine, the foot of a bell curve, close
  /// to a pole) that a feature could hide between a few samples.
  bool is_resolved = true;
  /// A root or the like comes near the edge of its domain, so the value may turn sharply, as a distance does at a close
  /// approach. Samples on both sides of that show it, but only by a small error in their polynomial.
  bool may_have_cusp = false;
};

/// Runs a program on intervals.
class IntervalEvaluator {
 public:
  /// `coarse` takes any test for equality as undecided unless its sides are apart, and `mod` as filling its range.
  enum class Bounds : std::uint8_t { sharp, coarse };

  /// The program must outlive it.
  IntervalEvaluator(const Program& program, std::span<const double> parameters, Bounds bounds = Bounds::sharp);

  /// Makes it serve another run.
  void set_parameters(std::span<const double> parameters);
  /// Gives the first assignment.
  IntervalBound operator()(const std::array<const Interval*, buffer_count>& buffers);
  /// Of assignment k, from the last evaluation.
  IntervalBound result(std::size_t k) const { return frame_[program_->stores[k].slot]; }

 private:
  const Program* program_;
  Bounds bounds_;
  std::vector<double> run_constants_;
  std::vector<IntervalBound> frame_;
};

}  // namespace simrun::expr
