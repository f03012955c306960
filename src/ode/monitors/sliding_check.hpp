#pragma once

#include <span>

#include "ode/events/compiled_mode.hpp"

namespace simrun::ode {

/// Filippov's weights are those of independent surfaces. Where more switches meet than that allows for, as when three
/// states tie for the lowest, they mean nothing. This is true if the solution is at such a point: its velocity is not
/// tangent to a surface that it slides along, or it is carried along a further switch whose branch is then arbitrary.
bool is_sliding_degenerate(const CompiledMode& mode, const StateView& at, std::span<const double> parameters);

}  // namespace simrun::ode
