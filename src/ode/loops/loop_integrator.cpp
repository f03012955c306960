#include "ode/loops/loop_integrator.hpp"

#include <fmt/core.h>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "expr/passes/differentiate.hpp"
#include "ode/loops/loop_steppers.hpp"
#include "ode/methods.hpp"

namespace simrun::ode {
namespace {

void project(const ProjectedSystem& system, const double* large, double* small) {
  for (const std::uint32_t element : system.elements)
    *small++ = element == ProjectedSystem::no_element ? 0 : large[element];
}

/// The signals with their switches frozen, then their rates.
const Kernel& signal_kernel(const ProjectedSystem& system, const Rhs& small_rhs) {
  return small_rhs.cache.get({&system.signal_states, 0}, [&] {
    Exprs roots;
    for (const std::uint32_t state : system.signal_states) roots.push_back(small_rhs.derivatives()[state]);
    const Expr one = small_rhs.cache.graph().constant(1);
    std::ranges::copy(rates_of(roots, {std::span(&one, 1)}), std::back_inserter(roots));
    return Kernel(in_order(roots));
  });
}

}  // namespace

class LoopIntegrator::Projection final : public Stepper {
 public:
  Projection(LoopIntegrator& owner, const StepperSetup& small)
      : owner_(owner),
        signals_(signal_kernel(owner.system_, small.rhs), small.parameters),
        branches_(small.branches),
        start_(owner.system_.elements.size()),
        end_(start_.size()) {
    step_.size = start_.size();
  }

  void start(double t, const double* state, double step_size) override {
    owner_.restart(t, state, step_size, [&] { owner_.loop_rhs_.use_signals(signals_, branches_); });
    show_end();
  }

  void step(double limit) override {
    owner_.step(limit);
    start_.swap(end_);
    show_end();
  }

  std::size_t step_many(double limit, std::size_t max) override {
    const std::size_t count = method().step_many(limit, max);
    if (count == 0) return 0;
    owner_.has_step_ = false;
    show_end();
    return count;
  }

  const Interpolant& interpolant() override {
    if (std::exchange(has_dense_, true)) return step_;
    const Interpolant& large = method().interpolant();
    dense_.resize(large.dense_count * step_.size);
    for (std::size_t k = 0; k < large.dense_count; ++k)
      project(owner_.system_, large.dense + k * large.size, dense_.data() + k * step_.size);
    step_.dense = dense_.data();
    step_.dense_count = large.dense_count;
    return step_;
  }

  Interval rough_bounds(std::size_t i) const override {
    return is_element(i) ? method().rough_bounds(owner_.system_.elements[i]) : Interval{0, 0};
  }
  double absolute_tolerance(std::size_t i) const override {
    return is_element(i) ? method().absolute_tolerance(owner_.system_.elements[i]) : 0;
  }
  double step_size() const override { return method().step_size(); }
  bool on_grid() const override { return method().on_grid(); }
  bool is_held_back_by_stiffness() const override { return method().is_held_back_by_stiffness(); }

 private:
  Stepper& method() const { return *owner_.method_; }
  bool is_element(std::size_t i) const { return owner_.system_.elements[i] != ProjectedSystem::no_element; }

  void show_end() {
    project(owner_.system_, method().last_step().end, end_.data());
    step_ = method().last_step();
    step_.size = end_.size();
    step_.start = start_.data();
    step_.end = end_.data();
    step_.dense_count = 0;
    has_dense_ = false;
  }

  LoopIntegrator& owner_;
  Evaluator signals_;
  const double* branches_;
  std::vector<double> start_;
  std::vector<double> end_;
  std::vector<double> dense_;
  bool has_dense_ = false;
};

LoopIntegrator::LoopIntegrator(const ProjectedSystem& system, IntegratorSettings settings,
                               std::span<const double> parameters)
    : system_(system),
      settings_(std::move(settings)),
      loop_rhs_(system.loops, parameters),
      rhs_(own_graph_, loop_rhs_),
      initial_(loop_rhs_.initial_state()) {
  if (!settings_.atol.empty()) settings_.atol.assign(loop_rhs_.size(), double{settings_.atol.front()});
  if (!settings_.scales_atol.empty())
    settings_.scales_atol.assign(loop_rhs_.size(), bool{settings_.scales_atol.front()});
}

std::vector<double> LoopIntegrator::initial_state() const {
  std::vector<double> state(system_.elements.size());
  project(system_, initial_.data(), state.data());
  return state;
}

std::unique_ptr<Stepper> LoopIntegrator::make_stepper(const StepperSetup& small) {
  if (!method_) create_method(small);
  return std::make_unique<Projection>(*this, small);
}

void LoopIntegrator::create_method(const StepperSetup& small) {
  const StepperSetup large{small.system, rhs_, small.parameters, nullptr, settings_, small.span, small.stats};
  const Method& method = *settings_.method;
  span_ = small.span;
  if (method.tableau != nullptr && method.kind == Method::Kind::fixed_step) {
    method_ = make_fused_runge_kutta(large, *method.tableau, loop_rhs_);
  } else {
    method_ = method.name == "auto" ? make_large_automatic(large, system_.loops) : method.make(large);
  }
}

/// The solver may have cut the last step short, or have gone a little past it to the limit of some events.
void LoopIntegrator::restart(double t, const double* small_state, double step_size,
                             const std::function<void()>& change_mode) {
  std::vector<double> state = std::exchange(initial_, {});
  if (state.empty()) {
    while (span_.before(method_->last_step().end_time, t)) step(t);
    const bool is_inside = has_step_ && t != method_->last_step().end_time;
    const Interpolant& last = is_inside ? method_->interpolant() : method_->last_step();
    state.resize(last.size);
    last.fill(is_inside ? last.fraction_at(t) : 1, state.data());
  }
  for (const std::uint32_t i : system_.steered) state[system_.elements[i]] = small_state[i];
  change_mode();
  method_->start(t, state.data(), step_size);
  has_step_ = false;
}

void LoopIntegrator::step(double limit) {
  const double t = method_->last_step().end_time;
  try {
    method_->step(limit);
    has_step_ = true;
  } catch (const StepFailure& failure) {
    const std::string where = fmt::format("t = {}, where {}", rounded_text(t, 10),
                                          loop_rhs_.describe_worst_state(t, method_->last_step().end));
    switch (failure.cause) {
      case StepFailure::Cause::no_convergence:
        fail_run("the implicit step does not converge at " + where + "; try a shorter step");
      case StepFailure::Cause::vanishing_step:
        fail_run("the step has shrunk to nothing at " + where + "; the solution probably blows up there");
      default:
        fail_run("the solution is not a finite number just after " + where +
                 "; either it blows up, or the step is too long for the method");
    }
  }
}

}  // namespace simrun::ode
