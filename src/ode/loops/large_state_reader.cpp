#include "ode/loops/large_state_reader.hpp"

#include <algorithm>

#include "ode/loops/events/range_events.hpp"
#include "ode/methods/forwarding_stepper.hpp"

namespace simrun::ode {

class LargeStateReader::FractionStepper final : public ForwardingStepper {
 public:
  FractionStepper(LargeStateReader& owner, std::unique_ptr<Stepper> inner)
      : ForwardingStepper(std::move(inner)), owner_(owner) {}

  void start(double t, const double* state, double step_size) override {
    inner_->start(t, state, step_size);
    owner_.step_start_.reset();
    copy_ends();
  }

  void step(double limit) override {
    inner_->step(limit);
    owner_.step_start_ = inner_->last_step().start_time;
    copy_ends();
  }

  std::size_t step_many(double limit, std::size_t max) override {
    const std::size_t count = inner_->step_many(limit, max);
    if (count > 0) owner_.step_start_.reset();
    copy_ends();
    return count;
  }

  const Interpolant& interpolant() override { return show(inner_->interpolant()); }

 private:
  void copy_ends() {
    const Interpolant& step = inner_->last_step();
    start_.assign(step.start, step.start + step.size);
    end_.assign(step.end, step.end + step.size);
    owner_.mark_present(end_.data());
    show(step);
  }

  const Interpolant& show(const Interpolant& step) {
    step_ = step;
    step_.start = start_.data();
    step_.end = end_.data();
    return step_;
  }

  LargeStateReader& owner_;
  std::vector<double> start_;
  std::vector<double> end_;
};

std::unique_ptr<Stepper> LargeStateReader::follow(std::unique_ptr<Stepper> projection) {
  if (system_.fraction_state == ProjectedSystem::no_element) return projection;
  return std::make_unique<FractionStepper>(*this, std::move(projection));
}

void LargeStateReader::mark_present(double* small) const {
  if (system_.fraction_state != ProjectedSystem::no_element) small[system_.fraction_state] = 1;
}

void LargeStateReader::fill(const StateView& at, std::span<double> state) {
  const double theta = step_start_ ? at.state[system_.fraction_state] : 1;
  if (integrator_.events() != nullptr) {
    fill_from_events(theta, state);
  } else if (integrator_.method() != nullptr) {
    fill_from_method(theta, at.time, state);
  } else {
    std::ranges::copy(integrator_.initial(), state.begin());
  }
  // The large state learns of the small system's events only when the method restarts.
  for (const std::uint32_t i : system_.steered) state[system_.elements[i]] = at.state[i];
}

/// The fraction says nothing in a view that was made before the step.
void LargeStateReader::fill_from_method(double theta, double time, std::span<double> state) {
  Stepper& method = *integrator_.method();
  const Interpolant& step = method.last_step();
  if (step_start_ && !same_output_time(step.time_at(theta), time)) theta = step.fraction_at(time);
  if (theta != 0 && theta != 1) return method.interpolant().fill(theta, state.data());
  std::copy_n(theta == 0 ? step.start : step.end, state.size(), state.begin());
}

void LargeStateReader::fill_from_events(double theta, std::span<double> state) {
  PiecewiseState& present = integrator_.events()->state();
  const double from = step_start_.value_or(present.now());
  for (std::size_t i = 0; i < state.size(); ++i) {
    if (theta == 0 || theta == 1) {
      state[i] = present.at(i, theta == 0 ? from : present.now());
      continue;
    }
    StateCurve part = present.curve(i).between(from, present.now());
    part.start = present.at(i, from);
    part.end = present[i];
    state[i] = part.view().at(0, theta);
  }
}

}  // namespace simrun::ode
