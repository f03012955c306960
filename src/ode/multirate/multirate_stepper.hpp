#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ode/events/compiled_mode.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

/// Below this many states, a step of the whole system is as cheap as a correction of a few.
constexpr std::size_t min_multirate_states = 50;

/// Is told of a finished part of the stepper's `last_step`, between two fractions, and of the crossings at its end.
using PartHandler = std::function<void(double from, double to, const std::vector<Crossing>& crossings)>;

/// Lets one step of a large system go through many simple crossings (see `CrossingQueue`) and many arrivals of delayed
/// corners, where each would otherwise cut it short for all the states. The step is taken with the switches and the
/// delays frozen. Then, for each crossing or arrival in turn, the part before it goes to `on_part`, and the rest is
/// corrected (see `StepCorrector`). What is left at the first that cannot be passed so is given as the step.
///
/// It returns `stepper` itself for a system or a method that this does not suit. Put it round all other decorators.
std::unique_ptr<Stepper> with_local_corrections(std::unique_ptr<Stepper> stepper, const StepperSetup& setup,
                                                const CompiledMode& mode, ZeroCrossingDetector& detector,
                                                PartHandler on_part);

}  // namespace simrun::ode
