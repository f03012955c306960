#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "ode/methods/forwarding_stepper.hpp"

namespace simrun::ode {

/// A decorator that may reject the step that another stepper has accepted, and have it taken again.
class RepeatingStepper : public ForwardingStepper {
 protected:
  RepeatingStepper(std::unique_ptr<Stepper> inner, const StepperSetup& setup)
      : ForwardingStepper(std::move(inner)), stats_(setup.stats), first_state_(setup.rhs.size()) {}

  /// Takes the inner stepper back to the start of its last step.
  void rewind(double step_size) {
    std::copy_n(inner_->last_step().start, first_state_.size(), first_state_.begin());
    inner_->start(inner_->last_step().start_time, first_state_.data(), step_size);
  }

  /// Takes the step that follows a `rewind`. The two count as one step and one rejection.
  void step_again(double limit) {
    counted_ = stats_.steps_by_method;
    inner_->step(limit);
    for (auto& [method, count] : stats_.steps_by_method) count = counted_[method];
    ++stats_.rejected;
  }

 private:
  Stats& stats_;
  std::vector<double> first_state_;
  decltype(Stats::steps_by_method) counted_;
};

}  // namespace simrun::ode
