#pragma once

#include "core/parallel.hpp"
#include "ode/loops/loop_rhs.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

struct ButcherTableau;

/// Calls `work(k)` for each k below `count`, on all threads if that is large.
template <class Work>
void for_each_in_parallel(std::size_t count, const Work& work) {
  constexpr std::size_t chunk = 16384;
  parallel_for((count + chunk - 1) / chunk, [&](std::size_t c) {
    for (std::size_t k = c * chunk; k < std::min(count, (c + 1) * chunk); ++k) work(k);
  });
}

/// A fixed-step Runge-Kutta method whose stages each take one pass over the arrays. `setup.rhs` calls `rhs`.
std::unique_ptr<Stepper> make_fused_runge_kutta(const StepperSetup& setup, const ButcherTableau& tableau, LoopRhs& rhs);

/// `auto` for loops: an explicit method or bdf.
std::unique_ptr<Stepper> make_large_automatic(const StepperSetup& setup, const LoopSystem& system);

/// Euler-Maruyama, or with `corrects` Milstein's method. Each element has the draws that it has when it is unrolled.
std::unique_ptr<Stepper> make_loop_stochastic(const StepperSetup& setup, bool corrects, LoopRhs& rhs);

/// Makes a stepper keep the past that the system's delays read. No step is longer than the shortest of them.
std::unique_ptr<Stepper> with_loop_delays(std::unique_ptr<Stepper> stepper, const StepperSetup& setup, LoopRhs& rhs);

/// The stepper that `make` gives. If a step fails, the loops' roots are clamped, and a new one goes on.
std::unique_ptr<Stepper> with_domain_recovery(std::function<std::unique_ptr<Stepper>()> make, const StepperSetup& setup,
                                              LoopRhs& rhs);
/// Once roots are clamped, this fails the run if a derivative would be NaN for more than the error of the states.
void check_domain(LoopRhs& rhs, const Stepper& method, double rtol, double t, const double* state);

}  // namespace simrun::ode
