#pragma once

#include <memory>

#include "ode/methods/adaptive_stepper.hpp"

namespace simrun::ode {

std::unique_ptr<AdaptiveStepper> make_adaptive_taylor(const StepperSetup& setup);

/// Roughly the work of compiling Taylor's method, in the units of `attempt_cost`. It is infinite for equations that
/// the method cannot take, or on which it is unlikely to beat a Runge-Kutta method.
double taylor_compiling_cost(const StepperSetup& setup);

}  // namespace simrun::ode
