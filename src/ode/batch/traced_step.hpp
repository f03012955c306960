#pragma once

#include <span>
#include <vector>

#include "expr/passes/affine_forms.hpp"
#include "ode/system.hpp"

namespace simrun::ode {

/// One step as expressions, with the same arithmetic as its `Interpolant`. The roots that its functions take are
/// expressions in the time, the states and the mode.
struct TracedStep {
  Expr length() const { return end_time - start_time; }
  /// The values at a fraction of the step.
  Exprs values_at(std::span<const Expr> roots, double u) const;
  /// Bounds over the whole step.
  std::vector<AffineForm> bounds(std::span<const Expr> roots) const;
  /// Bounds around its end, which reach a little into the next step.
  AffineForm bounds_at_end(Expr root) const;
  /// No more than half of what `GuardAlongStep::noise` gives at the step's end.
  Expr min_noise_at_end(Expr root) const;
  /// Bounds on the derivative by the fraction of the step, for a root that has no switches.
  AffineForm bounds_on_rate(Expr root) const;

  Expr start_time;
  Expr end_time;
  Exprs start;
  Exprs end;
  Exprs dense;
  /// False where the stepper would replace the dense-output coefficients, so that no test on these counts.
  Expr keeps_dense;
};

}  // namespace simrun::ode
