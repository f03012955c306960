#pragma once

#include "ode/loops/loop_rhs.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

struct ButcherTableau;

/// A fixed-step Runge-Kutta method whose stages each take one pass over the arrays. `setup.rhs` calls `rhs`.
std::unique_ptr<Stepper> make_fused_runge_kutta(const StepperSetup& setup, const ButcherTableau& tableau, LoopRhs& rhs);

/// `auto` for loops: an explicit method or bdf.
std::unique_ptr<Stepper> make_large_automatic(const StepperSetup& setup, const LoopSystem& system);

}  // namespace simrun::ode
