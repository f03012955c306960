#include "ode/methods/implicit/bdf.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::ode {

bool has_bdf() { return false; }

std::unique_ptr<Stepper> make_bdf(const StepperSetup& /*setup*/) { return nullptr; }

std::unique_ptr<CountedStepper> make_counted_bdf(const StepperSetup& /*setup*/) { return nullptr; }

}  // namespace simrun::ode
