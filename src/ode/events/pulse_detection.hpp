#pragma once

#include <memory>

#include "ode/events/sharp_terms.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

/// Keeps an adaptive method from passing over a smooth but short pulse.
///
/// An error estimate sees only the points that the method samples, and a term such as exp(-z^2) is flat at all of them
/// if the step is long. So the argument of each sharp term (see sharp_terms.hpp) is bounded over the accepted step. If
/// it has come much nearer to where the term is steep than it is at either end, the step is taken again, to end at the
/// nearest point. The method then samples the pulse, and its own error control does the rest.
///
/// Returns `stepper` itself where there is nothing to look for.
std::unique_ptr<Stepper> with_pulse_detection(std::unique_ptr<Stepper> stepper, const StepperSetup& setup);

/// The condition that a term can have no pulse while its argument stays within `radius` of where it is.
Expr has_no_pulse_within(const SharpTerm& term, Expr radius);

}  // namespace simrun::ode
