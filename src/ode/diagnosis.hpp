#pragma once

#include <span>
#include <string>

#include "ode/observer.hpp"
#include "ode/system.hpp"

namespace simrun::ode {

/// Tells the user why a stepper could not leave `at`: which equation, with what values, and what to try.
std::string explain(const StepFailure& failure, const System& system, std::span<const double> parameters,
                    const StateView& at);

/// "NAME is nan at t = 1, where x = 2", naming a definition inside `subject` if the trouble starts there.
std::string explain_value(const NamedExpr& subject, const System& system, std::span<const double> parameters,
                          const StateView& at);

}  // namespace simrun::ode
