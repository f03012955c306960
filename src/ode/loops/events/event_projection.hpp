#pragma once

#include "ode/loops/events/range_events.hpp"

namespace simrun::ode {

/// The small state now. `elements` is as in `ProjectedSystem`.
void project_now(PiecewiseState& state, std::span<const std::uint32_t> elements, double* small);

/// A stepper of the small system whose steps are the segments between the instants of `events`. They are the same
/// whichever elements it shows.
std::unique_ptr<Stepper> project_events(RangeEvents& events, std::span<const std::uint32_t> elements);

}  // namespace simrun::ode
