#pragma once

/// A step is quiet if no switch can change in it. Let the step's interpolant stay within r of its start x0, for a time
/// h after t0. Ball arithmetic gives, for the argument g of each watched switch, a radius R with
///
///     |g(t, x) - g(t0, x0)| <= R   for |t - t0| <= h and |x - x0| <= r.
///
/// The step is quiet if g(t0, x0) ± R and g(t1, x1) lie strictly inside the band of the switch's branch, or if R = 0
/// and g lies in it. The solver's search would then find nothing. Any other step is left to the solver.

#include <span>

#include "ode/events/compiled_mode.hpp"

namespace simrun::ode {

/// A request for whole steps on the grid of a fixed-step method.
struct QuietSteps {
  const CompiledMode& mode;
  double limit;  ///< they end before this time
  std::size_t max;
};

/// One step, as expressions.
struct TracedStep {
  Expr start_time;
  Expr end_time;
  std::span<const Expr> start;
  std::span<const Expr> end;
  std::span<const Expr> dense;  ///< as in `Interpolant`
};

/// False if a watched argument has a function that may jump, or lose its value, with no sign of that in its radius.
/// Call it with the graph locked.
bool can_test_quietness(const CompiledMode& mode);

/// The condition that a step is quiet. `bands` has the two edges for each watched switch in turn.
Expr is_quiet(const CompiledMode& mode, const TracedStep& step, std::span<const Expr> bands);

/// Those edges, for the branches that the switches are on.
void write_bands(const CompiledMode& mode, const double* branches, double* bands);

}  // namespace simrun::ode
