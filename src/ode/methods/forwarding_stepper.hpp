#pragma once

#include <memory>
#include <utility>

#include "ode/stepper.hpp"

namespace simrun::ode {

/// The base of a decorator: another stepper answers all that is asked about the steps.
class ForwardingStepper : public Stepper {
 public:
  void start(double t, const double* state, double step_size) override {
    inner_->start(t, state, step_size);
    step_ = inner_->last_step();
  }

  Interval rough_bounds(std::size_t i) const override { return inner_->rough_bounds(i); }
  double step_size() const override { return inner_->step_size(); }
  double absolute_tolerance(std::size_t i) const override { return inner_->absolute_tolerance(i); }
  bool on_grid() const override { return inner_->on_grid(); }
  bool is_held_back_by_stiffness() const override { return inner_->is_held_back_by_stiffness(); }

 protected:
  explicit ForwardingStepper(std::unique_ptr<Stepper> inner) : inner_(std::move(inner)) {}

  std::unique_ptr<Stepper> inner_;
};

}  // namespace simrun::ode
