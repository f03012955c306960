#pragma once

#include <memory>

#include "ode/delays/delay_lines.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

/// Makes any stepper record its steps in `lines`, and cope with a delay that is shorter than a step.
std::unique_ptr<Stepper> with_delays(std::unique_ptr<Stepper> stepper, DelayLines& lines, const StepperSetup& setup);

/// The highest derivative of a delayed value whose jumps would cost a method some of its accuracy.
int smoothness_needed(const Method& method);

}  // namespace simrun::ode
