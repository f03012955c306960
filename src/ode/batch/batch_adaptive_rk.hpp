#pragma once

#include <functional>

#include "ode/batch/ensemble_batch.hpp"
#include "ode/methods/explicit/embedded_scheme.hpp"

namespace simrun::ode {

/// Copies a step and its dense output out of a lane, given its end time, and checks them as a step alone would be.
/// Null if only a solver can mend that output.
using InterpolantOfLane = std::function<const Interpolant*(LaneView, double)>;

/// Integrates an ensemble in SIMD lanes, each with its own time and step.
void integrate_batch_adaptively(EnsembleBatch& batch, const StepperSetup& setup, const EmbeddedScheme& scheme,
                                const InterpolantOfLane& interpolant_of);

}  // namespace simrun::ode
