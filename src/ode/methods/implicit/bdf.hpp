#pragma once

#include "ode/stepper.hpp"

namespace simrun::ode {

/// A stepper whose steps differ too much in cost for their number to measure it.
class CountedStepper : public Stepper {
 public:
  /// So far, in the operations of `AdaptiveStepper::attempt_cost`.
  virtual double work() const = 0;
};

/// As `make_bdf`.
std::unique_ptr<CountedStepper> make_counted_bdf(const StepperSetup& setup);

}  // namespace simrun::ode
