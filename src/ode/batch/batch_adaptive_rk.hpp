#pragma once

#include <functional>

#include "ode/batch/ensemble_batch.hpp"
#include "ode/methods/explicit/embedded_scheme.hpp"

namespace simrun::ode {

/// The parts of an embedded pair that a batch leaves to its scalar stepper.
struct ScalarParts {
  /// The step-size controller for a run that starts from a state, with these absolute tolerances. Throws `StepFailure`.
  std::function<StepSizeController(RhsEvaluator&, const double*, const double*)> first_sizer;
  /// The dense output of the step in a lane, under these parameters, which ends at this time.
  std::function<const Interpolant&(LaneView, std::span<const double>, double)> interpolant;
};

/// Integrates an ensemble in SIMD lanes, each with its own time and step.
void integrate_batch_adaptively(EnsembleBatch& batch, const StepperSetup& setup, const EmbeddedScheme& scheme,
                                const ScalarParts& scalar);

}  // namespace simrun::ode
