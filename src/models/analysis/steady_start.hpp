#pragma once

#include <memory>

#include "models/analysis/descriptor_system.hpp"
#include "ode/constraints/constraints.hpp"

namespace simrun::models {

/// For a system as it is written, before `reduce_to_ode`. Throws `TextError`.
std::shared_ptr<const SteadyStart> make_steady_start(const System& system, const ImplicitEquations& implicit,
                                                     Expr time);

}  // namespace simrun::models
