#pragma once

#include "ode/constraints/constraints.hpp"

namespace simrun::ode {

/// Makes ordinary differential equations of a system and its implicit equations, and returns what must be held beside
/// them. It rewrites the system's derivatives, guards and definitions, and may add states. Throws `TextError`.
///
/// 1. Pantelides' algorithm: while some equations have fewer unknowns than their number, they are differentiated, their
///    unknowns become states, and they are kept as invariants. So is a combination in which the unknowns cancel, as in
///    a singular mass matrix.
/// 2. The equations g(t, x, z) = 0 are sorted into blocks, and each is solved as far as it is linear.
/// 3. What is left of z follows z' = -g_z^-1 (g_t + g_x x').
Constraints reduce_to_ode(System& system, ImplicitEquations implicit, Expr start_time);

}  // namespace simrun::ode
