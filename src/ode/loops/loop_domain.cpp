// How loops go on at the edge of their equations' domain, as where a tank that drains as sqrt(h) is empty. Once a step
// has failed, a root of a negative number is taken as that of 0. From then on each state that a step starts from is
// checked: it may be outside the domain by no more than its error.

#include <fmt/core.h>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "expr/eval/ball_arithmetic.hpp"
#include "ode/loops/events/piecewise_state.hpp"
#include "ode/loops/loop_steppers.hpp"
#include "ode/methods/forwarding_stepper.hpp"
#include "ode/observer.hpp"

namespace simrun::ode {
namespace {

class DomainCheck {
 public:
  DomainCheck(LoopRhs& rhs, const Stepper& method, double rtol, double t, const double* state)
      : rhs_(rhs), t_(t), state_(state), errors_(rhs.size()), rates_(rhs.size()) {
    // A step over the edge is not smooth, and its error is that of the array's scale, not of an element's at its end.
    // The control of the error sees the mean over all the states, so one of many may be off by more.
    const double tolerances =
        StateAccuracy::tolerances * std::max(1.0, std::sqrt(static_cast<double>(rhs.size())) / 30);
    for (const LoopSystem::Array& array : rhs.system().arrays) {
      double scale = std::min(method.absolute_tolerance(array.start) / default_atol, 1.0);
      for (const double value : std::span(state + array.start, array.size())) scale = std::max(scale, std::abs(value));
      for (std::size_t i = array.start, end = i + array.size(); i < end; ++i)
        errors_[i] = tolerances * method.absolute_tolerance(i) + std::min(tolerances * (rtol + epsilon), 1e-3) * scale;
    }
  }

  /// Most states that are outside are just below 0, so raising them all clears most points at the speed of a loop.
  void run(double& clamps) {
    std::vector<double> raised(errors_);
    for (std::size_t i = 0; i < raised.size(); ++i) raised[i] += state_[i];
    clamps = 0;
    rhs_.derivative(t_, raised.data(), rates_.data());
    clamps = 1;
    const LoopSystem& system = rhs_.system();
    const std::vector<double> sums(rhs_.sums(), rhs_.sums() + system.sum_size);
    if (all_finite(rates_.data(), rates_.size())) return;
    rhs_.derivative(t_, state_, raised.data());
    for (const Loop& loop : system.sums) check(loop, sums);
    for (const Loop& loop : system.derivatives) check(loop, rates_);
  }

 private:
  void check(const Loop& loop, const std::vector<double>& outputs) {
    const LoopSystem& system = rhs_.system();
    const Program& program = system.cache.get({&loop.values, 0}, [&] { return Program(in_order(loop.values)); });
    BallEvaluator balls(program, rhs_.parameters());
    std::vector<double> inputs(loop.inputs.size());
    std::vector<double> radii(inputs.size());
    for_each_point(loop.counts, [&](const AxisNumbers& point) {
      const auto is_nan = [&](const Access& output) { return std::isnan(outputs[address_of(output, point)]); };
      if (std::ranges::none_of(loop.outputs, is_nan)) return;
      std::size_t lowest = SIZE_MAX;
      for (std::size_t k = 0; k < inputs.size(); ++k) {
        const Access& input = loop.inputs[k];
        const std::size_t address = address_of(input, point);
        const bool is_flag = input.buffer == table_array && address == system.clamp_flag;
        inputs[k] = is_flag ? 0 : read_input(rhs_, input, point, state_);
        radii[k] = input.buffer == state_array ? errors_[address] : 0;
        if (input.buffer == state_array && (lowest == SIZE_MAX || inputs[k] < state_[lowest])) lowest = address;
      }
      balls.evaluate({inputs.data()}, {radii.data()});
      for (std::size_t m = 0; m < loop.outputs.size(); ++m) {
        if (std::isnan(balls.result(m).value))
          fail(loop.summed_axis ? SIZE_MAX : address_of(loop.outputs[m], point), lowest);
      }
    });
  }

  [[noreturn]] void fail(std::size_t row, std::size_t read) const {
    const LoopSystem& system = rhs_.system();
    fail_run(
        fmt::format("by t = {} {} is not a number{}; it takes a root or a power of a negative number",
                    rounded_text(t_, 10), row != SIZE_MAX ? "the derivative of " + system.name_of(row) : "a sum",
                    read != SIZE_MAX ? ", where " + system.name_of(read) + " = " + rounded_text(state_[read]) : ""));
  }

  LoopRhs& rhs_;
  double t_;
  const double* state_;
  std::vector<double> errors_;
  std::vector<double> rates_;
};

class DomainRecovery final : public ForwardingStepper {
 public:
  DomainRecovery(std::function<std::unique_ptr<Stepper>()> make, const StepperSetup& setup, LoopRhs& rhs,
                 double& clamps)
      : ForwardingStepper(make()), make_(std::move(make)), rhs_(rhs), rtol_(setup.settings.rtol), clamps_(clamps) {}

  void start(double t, const double* state, double step_size) override {
    ForwardingStepper::start(t, state, step_size);
    has_stepped_ = false;
  }

  void step(double limit) override {
    const double t = step_.end_time;
    if (clamps_ != 0 && has_stepped_) check_domain(rhs_, *inner_, rtol_, t, step_.end);
    const bool is_unchecked = clamps_ != 0 && !has_stepped_;
    try {
      step_inner(limit);
    } catch (const StepFailure&) {
      if (std::exchange(clamps_, 1) != 0) throw;
      // A new method, since `auto` may have given up on its first choice.
      const std::vector<double> state(step_.end, step_.end + rhs_.size());
      check_domain(rhs_, *inner_, rtol_, t, state.data());
      inner_ = make_();
      inner_->start(t, state.data(), 0);
      step_inner(limit);
    }
    // A method knows its tolerances only once it has taken a step.
    if (is_unchecked) check_domain(rhs_, *inner_, rtol_, t, step_.start);
  }

  std::size_t step_many(double limit, std::size_t max) override {
    const std::size_t count = clamps_ == 0 ? inner_->step_many(limit, max) : 0;
    step_ = inner_->last_step();
    return count;
  }

  const Interpolant& interpolant() override { return step_ = inner_->interpolant(); }

 private:
  void step_inner(double limit) {
    try {
      inner_->step(limit);
    } catch (const StepFailure&) {
      step_ = inner_->last_step();
      throw;
    }
    step_ = inner_->last_step();
    has_stepped_ = true;
  }

  std::function<std::unique_ptr<Stepper>()> make_;
  LoopRhs& rhs_;
  double rtol_;
  double& clamps_;
  bool has_stepped_ = false;
};

}  // namespace

void check_domain(LoopRhs& rhs, const Stepper& method, double rtol, double t, const double* state) {
  const std::optional<std::size_t> flag = rhs.system().clamp_flag;
  if (flag && rhs.tables()[*flag] != 0) DomainCheck(rhs, method, rtol, t, state).run(rhs.tables()[*flag]);
}

std::unique_ptr<Stepper> with_domain_recovery(std::function<std::unique_ptr<Stepper>()> make, const StepperSetup& setup,
                                              LoopRhs& rhs) {
  const std::optional<std::size_t> flag = rhs.system().clamp_flag;
  if (!flag) return make();
  return std::make_unique<DomainRecovery>(std::move(make), setup, rhs, rhs.tables()[*flag]);
}

}  // namespace simrun::ode
