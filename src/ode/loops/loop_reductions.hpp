#pragma once

#include "ode/interpolant.hpp"
#include "ode/loops/loop_rhs.hpp"

namespace simrun::ode {

/// Functions along a step, as the polynomials through their values at Chebyshev points.
class SampledCurves {
 public:
  /// `sample(t, state)` gives `size` values. Each polynomial has `dense_count` coefficients beside its ends.
  const Interpolant& fit(const Interpolant& step, std::size_t size, std::size_t dense_count,
                         const std::function<std::span<const double>(double, const double*)>& sample);
  const Interpolant& interpolant() const { return step_; }

 private:
  std::vector<double> state_;
  std::vector<double> curves_;
  Interpolant step_;
};

/// One run's values of the reductions over arrays in `LoopSystem::totals`.
class LoopReductions {
 public:
  explicit LoopReductions(LoopRhs& rhs);

  /// Valid until the next call.
  std::span<const double> at(double t, const double* state);
  /// The totals along a step, as an interpolant. They are at most quadratic in the states, so it is exact.
  const Interpolant& along(const Interpolant& step);
  /// The same where `state_at` gives the states, as polynomials with no more coefficients than the empty `step` says.
  const Interpolant& along(const Interpolant& step, const std::function<const double*(double)>& state_at);

 private:
  LoopRhs& rhs_;
  LoopRunner loops_;
  std::vector<double> values_;
  SampledCurves curves_;
};

}  // namespace simrun::ode
