#pragma once

#include <memory>
#include <string>

#include "ode/observer.hpp"

namespace simrun::ode {

class CompiledMode;

/// Projects the end of each step onto the system's constraints, so that they do not drift. A step that ends where they
/// have no solution, or beyond a singular point, is taken again at half its length, and the run fails at that point.
///
/// Returns `stepper` itself where there is nothing to hold. `accuracy` may be null.
std::unique_ptr<Stepper> with_projection(std::unique_ptr<Stepper> stepper, const StepperSetup& setup,
                                         const CompiledMode& mode, const StateAccuracy* accuracy);

/// The message for a failure that comes of a constraint's turning singular, or nothing.
std::string explain_singularity(const StepFailure& failure, const System& system, std::span<const double> parameters,
                                const StateView& at);

}  // namespace simrun::ode
