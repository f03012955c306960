#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "expr/eval/ball_arithmetic.hpp"
#include "expr/eval/chebyshev_series.hpp"
#include "expr/eval/kernel.hpp"
#include "ode/tolerant_evaluator.hpp"

namespace simrun::ode {

/// One expression, compiled to be followed along steps.
struct GuardKernel {
  explicit GuardKernel(Expr expression);

  Kernel kernel;
  std::vector<std::uint32_t> states;  ///< that it reads
  std::vector<std::uint32_t> branches;
  bool reads_time;
  /// It holds the result of an iteration, which interval arithmetic cannot bound usefully.
  bool opaque;
  bool is_affine;  ///< in the time and the states
};

/// A step and the branches of the switches during it, with the working memory that guards share.
struct StepContext {
  StepContext(std::size_t state_count, std::size_t branch_count)
      : branches(branch_count),
        state(state_count),
        state_errors(state_count),
        state_bounds(state_count),
        branch_bounds(branch_count) {}

  double floored(std::size_t i, double value) const { return floors.empty() ? value : std::max(value, floors[i]); }

  const Interpolant* step = nullptr;
  std::vector<double> floors;  ///< the least that each state is read as along the step; most often empty
  const StateAccuracy* accuracy = nullptr;
  std::optional<double> instant;  ///< the fraction of the step at which the current instant was located
  double instant_width = 0;       ///< how far before that its first crossing is
  std::vector<double> branches;
  std::vector<double> state;
  std::vector<double> state_errors;
  std::vector<Interval> state_bounds;
  std::vector<Interval> branch_bounds;
  std::vector<std::array<double, ChebyshevSeries<double>::size>> samples;  ///< of the states that a guard reads
  std::vector<double> dense;  ///< the dense-output coefficients of an affine guard
};

/// An expression as a function of the fraction u of the path's step.
class GuardAlongStep {
 public:
  GuardAlongStep(const GuardKernel& code, std::span<const double> parameters, StepContext& path);

  /// Call it once the parameters have new values.
  void reload_parameters();

  double at(double t, const double* state) {
    double value = 0;
    evaluate_(&t, state, path_->branches.data(), &value);
    return std::isnan(value) ? tolerant_value(t, state) : value;
  }
  double at(double u);
  using Samples = std::array<double, ChebyshevSeries<double>::size>;
  /// The fractions must be in rising order.
  Samples at(const Samples& fractions);
  IntervalBound enclose(double from, double to);
  /// True if it is affine, and the step's own polynomial shows that it never turns between two fractions.
  bool is_monotone(double from, double to);
  /// Bounds over a whole step, without its interpolant.
  Interval enclose_roughly(const Stepper& stepper);
  /// False once two fractions are as close as doubles, or the times that it reads, usefully get.
  bool can_split(double from, double to) const;
  /// A running error bound: how far rounding alone may move the value at u, or 0 if that cannot be bounded.
  double noise(double u);
  /// The same at the path's current instant.
  double noise(double t, const double* state) { return noise(t, state, path_->instant); }

  const GuardKernel& code() const { return *code_; }

 private:
  void load_states(double u);
  /// Any time will do for an expression that does not read it.
  double time_seen_at(double u) const;
  double tolerant_value(double t, const double* state);
  IntervalBound enclose_given_states(Interval time);
  double noise(double t, const double* state, std::optional<double> u);

  const GuardKernel* code_;
  std::span<const double> parameters_;
  StepContext* path_;
  Evaluator evaluate_;
  TolerantEvaluator tolerant_;
  /// These two take no memory until they are needed.
  std::optional<IntervalEvaluator> bound_;
  std::optional<BallEvaluator> balls_;
};

/// A guard's values at the Chebyshev points of a segment, and the polynomial through them. On a resolved segment the
/// polynomial's last coefficients measure how far the guard can be from it.
struct ChebyshevProxy : ChebyshevSeries<double> {
  ChebyshevProxy(GuardAlongStep& curve, double first, double last);

  /// The fraction of the step at which value k was taken.
  double theta(std::size_t k) const { return theta_of(points[k]); }
  /// The fraction of the step for a point of the polynomial's range, -1 to 1.
  double theta_of(double x) const { return x >= 1 ? to : from + (to - from) * (x + 1) / 2; }

  bool finite() const { return std::isfinite(coefficients[0]); }
  Interval range() const { return {coefficients[0] - variation(), coefficients[0] + variation()}; }
  bool monotone() const;
  /// True if its error leaves room for a cusp between two of the points, beyond what rounding and `slack` explain.
  bool may_hide_cusp(GuardAlongStep& curve, double slack) const;
  /// The polynomial's slopes at some points from -1 to 1.
  template <std::size_t count>
  std::array<double, count> slopes(const std::array<double, count>& x) const {
    // Clenshaw's recurrence, on the polynomials of the second kind.
    std::array<double, count> next{};
    for (std::size_t k = 0; k < count; ++k) {
      double after_next = 0;
#pragma GCC unroll 8
      for (std::size_t j = size - 1; j > 0; --j)
        after_next = std::exchange(next[k], static_cast<double>(j) * coefficients[j] + 2 * x[k] * next[k] - after_next);
    }
    return next;
  }

  double from;
  double to;
  std::array<double, size> values{};
};

/// Caps the segments that one search looks at, so that an expression too wild to bound slows a run but cannot hang it.
class SubdivisionBudget {
 public:
  void begin_search() { left_ = exhausted_ ? 64 : 200'000; }
  bool spend() {
    exhausted_ = exhausted_ || left_ == 0;
    if (left_ == 0) return false;
    --left_;
    return true;
  }
  bool exhausted() const { return exhausted_; }

 private:
  std::size_t left_ = 0;
  bool exhausted_ = false;
};

}  // namespace simrun::ode
