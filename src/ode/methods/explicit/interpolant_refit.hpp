#pragma once

#include <vector>

#include "ode/methods/explicit/embedded_scheme.hpp"

namespace simrun::ode {

/// Mends an interpolant whose extra stages have amplified a fast mode, or have fallen where the equations have no
/// value. The step itself stands, so a run's steps do not depend on which interpolants are read.
///
/// With H the cubic Hermite interpolant, and x(u) the solution by shorter steps from the same start, the new one is
///
///     H(u) + u^2*(1 - u)^2*q(u),    q the cubic that makes it equal x(u) at u = 1/5, 2/5, 3/5 and 4/5.
///
/// It uses no derivative within the step, which is where a fast mode gains a factor of h*lambda.
class InterpolantRefit {
 public:
  /// `w` is the scheme's work array, with a step and its interpolant. An interpolant that proves accurate is kept.
  void apply(const EmbeddedScheme& scheme, StepKernel& attempt, const Interpolant& step, double* w);

 private:
  /// False if the shorter steps fail.
  bool take_samples(const EmbeddedScheme& scheme, StepKernel& attempt, const double* w);

  std::vector<double> work_;     ///< for the shorter steps
  std::vector<double> samples_;  ///< the state at each node
};

}  // namespace simrun::ode
