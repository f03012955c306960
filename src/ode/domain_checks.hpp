#pragma once

#include <span>

#include "ode/system.hpp"

namespace simrun::ode {

/// Makes a run fail wherever a table or an index is read out of its range: in an equation, a definition, a condition,
/// a reset, or one of `others`. The checks are folded into one derivative, so the solver locates them as switches.
void enforce_domain_checks(System& system, std::span<const Expr> others);

}  // namespace simrun::ode
