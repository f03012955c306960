#pragma once

#include <memory>
#include <string>

#include "ode/stepper.hpp"

namespace simrun::ode {

struct ButcherTableau;
class AdaptiveStepper;

std::unique_ptr<Stepper> make_fixed_runge_kutta(const StepperSetup& setup, const ButcherTableau& tableau);
std::unique_ptr<Stepper> make_adams_bashforth(const StepperSetup& setup);
std::unique_ptr<Stepper> make_backward_euler(const StepperSetup& setup);

/// `order` is 1, 2 or 4.
std::unique_ptr<Stepper> make_symplectic(const StepperSetup& setup, const std::string& name, int order);
/// Which states are positions. None, if the system has no pair of a position and its velocity.
std::vector<std::uint32_t> find_positions(const System& system);

std::unique_ptr<AdaptiveStepper> make_adaptive_runge_kutta(const StepperSetup& setup, const ButcherTableau& tableau);
std::unique_ptr<AdaptiveStepper> make_rodas5p(const StepperSetup& setup);
std::unique_ptr<AdaptiveStepper> make_radau5(const StepperSetup& setup);
std::unique_ptr<Stepper> make_automatic(const StepperSetup& setup);

std::unique_ptr<Stepper> make_taylor(const StepperSetup& setup);
/// What keeps Taylor's method from a system, or nothing.
std::string taylor_obstacle(const System& system);

std::unique_ptr<Stepper> make_stochastic(const StepperSetup& setup, const std::string& name, bool corrects);
/// How one state's noise depends on another noisy state, or nothing.
std::string coupled_noise(const System& system);

bool has_bdf();
std::unique_ptr<Stepper> make_bdf(const StepperSetup& setup);

/// For a system in which no state moves, so that all is a function of time.
std::unique_ptr<Stepper> make_exact(const StepperSetup& setup);
bool is_explicit_in_time(const System& system);

}  // namespace simrun::ode
