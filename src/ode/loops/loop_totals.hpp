#pragma once

#include "ode/interpolant.hpp"
#include "ode/loops/loop_rhs.hpp"

namespace simrun::ode {

/// One run's values of `LoopSystem::totals`.
class LoopTotals {
 public:
  explicit LoopTotals(LoopRhs& rhs);

  /// Valid until the next call.
  std::span<const double> at(double t, const double* state);
  /// The totals along a step, as an interpolant. They are at most quadratic in the states, so it is exact.
  const Interpolant& along(const Interpolant& step);

 private:
  LoopRhs& rhs_;
  LoopRunner loops_;
  std::vector<double> values_;
  std::vector<double> state_;
  std::vector<double> curves_;
  Interpolant step_;
};

}  // namespace simrun::ode
