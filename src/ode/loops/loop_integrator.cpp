#include "ode/loops/loop_integrator.hpp"

#include "expr/passes/differentiate.hpp"
#include "ode/loops/events/event_projection.hpp"
#include "ode/loops/loop_steppers.hpp"
#include "ode/methods.hpp"
#include "ode/methods/forwarding_stepper.hpp"

namespace simrun::ode {

void project(const ProjectedSystem& system, const double* large, double* small) {
  for (const std::uint32_t element : system.elements)
    *small++ = element == ProjectedSystem::no_element ? 0 : large[element];
}

Exprs frozen_signals(const ProjectedSystem& system, const Rhs& small_rhs) {
  Exprs signals;
  for (const std::uint32_t state : system.signal_states) signals.push_back(small_rhs.derivatives()[state]);
  return signals;
}

const Kernel& frozen_signal_kernel(const ProjectedSystem& system, const Rhs& small_rhs) {
  return small_rhs.cache.get({&system.signal_states, 0}, [&] {
    Exprs roots = frozen_signals(system, small_rhs);
    const Expr one = small_rhs.cache.graph().constant(1);
    std::ranges::copy(rates_of(roots, {std::span(&one, 1)}), std::back_inserter(roots));
    return Kernel(in_order(roots));
  });
}

IntegratorSettings with_tolerances_for(const LoopSystem& system, IntegratorSettings settings) {
  if (!settings.atol.empty()) settings.atol.assign(system.size, double{settings.atol.front()});
  if (!settings.scales_atol.empty()) settings.scales_atol.assign(system.size, bool{settings.scales_atol.front()});
  return settings;
}

std::unique_ptr<Stepper> make_loop_method(const StepperSetup& setup, LoopRhs& rhs, PulseSearch* pulses) {
  const Method& method = *setup.settings.method;
  if (method.takes_noise) return make_loop_stochastic(setup, method.name == "milstein", rhs);
  const auto make = [setup, &rhs, &method] {
    // Fused stages take no sliding equations.
    if (method.tableau != nullptr && method.kind == Method::Kind::fixed_step &&
        std::ranges::none_of(rhs.system().switches, &LoopSystem::Switches::may_slide))
      return make_fused_runge_kutta(setup, *method.tableau, rhs);
    return method.name == "auto" ? make_large_automatic(setup, rhs.system()) : method.make(setup);
  };
  std::unique_ptr<Stepper> stepper = with_domain_recovery(make, setup, rhs);
  return pulses != nullptr ? with_pulse_search(std::move(stepper), setup, *pulses) : std::move(stepper);
}

/// The loops' right-hand side, with the equations of any sliding motion in place of their own.
class LoopIntegrator::SlidingRhs final : public CallbackRhs {
 public:
  explicit SlidingRhs(LoopIntegrator& owner) : owner_(owner), loops_(owner.loop_rhs_) {}

  std::size_t size() const override { return loops_.size(); }
  void derivative(double t, const double* state, double* out) override {
    owner_.events_->sliding().derivatives(t, state, out);
  }
  SparsePattern pattern() override { return pattern_ = loops_.pattern(); }
  void jacobian(double t, const double* state, double* entries) override {
    loops_.jacobian(t, state, entries);
    owner_.events_->sliding().correct_jacobian(t, state, pattern_, entries);
  }
  bool has_whole_jacobian() const override { return loops_.has_whole_jacobian(); }
  std::span<const std::size_t> array_ends() const override { return loops_.array_ends(); }

 private:
  LoopIntegrator& owner_;
  LoopRhs& loops_;
  SparsePattern pattern_;
};

class LoopIntegrator::Projection final : public Stepper {
 public:
  Projection(LoopIntegrator& owner, const StepperSetup& small)
      : owner_(owner),
        signals_(frozen_signal_kernel(owner.system_, small.rhs), small.parameters),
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
    const Interpolant totals = owner_.totals_ ? owner_.totals_->along(large) : Interpolant{};
    step_.dense_count = std::max(large.dense_count, totals.dense_count);
    dense_.assign(step_.dense_count * step_.size, 0);
    for (std::size_t k = 0; k < large.dense_count; ++k)
      project(owner_.system_, large.dense + k * large.size, dense_.data() + k * step_.size);
    owner_.show_curves(totals, dense_);
    step_.dense = dense_.data();
    return step_;
  }

  Interval rough_bounds(std::size_t i) const override {
    return is_element(i) ? method().rough_bounds(owner_.system_.elements[i]) : Interval{-infinity, infinity};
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
    owner_.show(method().last_step().end_time, method().last_step().end, end_.data());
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

/// Adds the totals to the segments between the instants of range events.
class LoopIntegrator::EventTotals final : public ForwardingStepper {
 public:
  EventTotals(LoopIntegrator& owner, std::unique_ptr<Stepper> inner)
      : ForwardingStepper(std::move(inner)), owner_(owner) {}

  void start(double t, const double* state, double step_size) override {
    inner_->start(t, state, step_size);
    show_ends();
  }

  void step(double limit) override {
    inner_->step(limit);
    show_ends();
    owner_.show_totals_at(step_.start_time, start_.data());
  }

  std::size_t step_many(double limit, std::size_t max) override {
    const std::size_t count = inner_->step_many(limit, max);
    show_ends();
    return count;
  }

  const Interpolant& interpolant() override {
    if (step_.dense != nullptr) return step_;
    const Interpolant& elements = inner_->interpolant();
    // A method with no tableau leaves the states that an event touches to another, such as dop853.
    const std::size_t local_count = owner_.settings_.method->tableau == nullptr ? 6 : 0;
    const Interpolant segment{.start_time = step_.start_time,
                              .end_time = step_.end_time,
                              .dense_count = std::max(owner_.events_->state().dense_output().dense_count, local_count)};
    const Interpolant& totals =
        owner_.totals().along(segment, std::bind_front(&LoopIntegrator::piecewise_state_at, &owner_));
    step_.dense_count = std::max(elements.dense_count, totals.dense_count);
    dense_.assign(step_.dense_count * step_.size, 0);
    std::copy_n(elements.dense, elements.dense_count * elements.size, dense_.begin());
    owner_.show_curves(totals, dense_);
    step_.dense = dense_.data();
    return step_;
  }

 private:
  void show_ends() {
    const Interpolant& step = inner_->last_step();
    start_.assign(step.start, step.start + step.size);
    end_.assign(step.end, step.end + step.size);
    owner_.show_totals_at(step.end_time, end_.data());
    step_ = {step.start_time, step.end_time, step.size, start_.data(), end_.data()};
  }

  LoopIntegrator& owner_;
  std::vector<double> start_;
  std::vector<double> end_;
  std::vector<double> dense_;
};

LoopIntegrator::LoopIntegrator(const ProjectedSystem& system, IntegratorSettings settings,
                               std::span<const double> parameters, FiringObserver* observer)
    : system_(system),
      observer_(observer),
      settings_(with_tolerances_for(system.loops, std::move(settings))),
      loop_rhs_(system.loops, parameters),
      sliding_rhs_(std::ranges::any_of(system.loops.switches, &LoopSystem::Switches::may_slide)
                       ? std::make_unique<SlidingRhs>(*this)
                       : nullptr),
      rhs_(own_graph_, sliding_rhs_ ? *sliding_rhs_ : loop_rhs_),
      initial_(loop_rhs_.initial_state()) {}

LoopIntegrator::~LoopIntegrator() = default;

std::vector<double> LoopIntegrator::initial_state() {
  std::vector<double> state(system_.elements.size());
  show(0, initial_.data(), state.data());
  return state;
}

void LoopIntegrator::show(double t, const double* large, double* small) {
  project(system_, large, small);
  show_totals(t, large, small);
}

void LoopIntegrator::show_totals_at(double t, double* small) {
  if (!system_.total_states.empty()) show_totals(t, piecewise_state_at(t), small);
}

/// It is for evaluating the loops at, which overwrites the nonlocal inputs.
const double* LoopIntegrator::piecewise_state_at(double t) {
  PiecewiseState& state = events_->state();
  piecewise_state_.resize(system_.loops.size);
  for (std::size_t i = 0; i < piecewise_state_.size(); ++i) piecewise_state_[i] = state.at(i, t);
  state.forget_nonlocal_inputs();
  return piecewise_state_.data();
}

void LoopIntegrator::show_curves(const Interpolant& curves, std::vector<double>& dense) const {
  for (const auto& [state, total] : system_.total_states) {
    for (std::size_t k = 0; k < curves.dense_count; ++k)
      dense[k * system_.elements.size() + state] = curves.dense[k * curves.size + total];
  }
}

LoopReductions& LoopIntegrator::totals() { return totals_ ? *totals_ : totals_.emplace(loop_rhs_); }

void LoopIntegrator::show_totals(double t, const double* large, double* small) {
  if (system_.total_states.empty()) return;
  const std::span<const double> values = totals().at(t, large);
  for (const auto& [state, total] : system_.total_states) small[state] = values[total];
}

std::unique_ptr<Stepper> LoopIntegrator::make_stepper(const StepperSetup& small) {
  if (!method_) create_method(small);
  if (!system_.has_range_events) return std::make_unique<Projection>(*this, small);
  if (!events_) {
    loop_rhs_.use_signals(signals_.emplace(frozen_signal_kernel(system_, small.rhs), small.parameters), small.branches);
    events_ = std::make_unique<RangeEvents>(system_, small, loop_rhs_, *method_, pulses_.get(),
                                            std::exchange(initial_, {}), *observer_);
  }
  std::unique_ptr<Stepper> segments = project_events(*events_, system_.elements);
  return system_.total_states.empty() ? std::move(segments) : std::make_unique<EventTotals>(*this, std::move(segments));
}

void LoopIntegrator::create_method(const StepperSetup& small) {
  const StepperSetup large{small.system, rhs_,       small.parameters, nullptr,
                           settings_,    small.span, small.stats,      small.key};
  span_ = small.span;
  pulses_ = PulseSearch::make(system_, small, loop_rhs_);
  if (pulses_ && !pulses_->is_complete() && observer_ != nullptr) {
    observer_->on_warning("unresolved",
                          "the long sums have too many terms to search for short pulses, so a step may pass over one; "
                          "set integrator.max_step below the width of any pulse");
  }
  method_ = make_loop_method(large, loop_rhs_, pulses_.get());
  if (!system_.loops.earlier.empty()) method_ = with_loop_delays(std::move(method_), large, loop_rhs_);
}

/// The solver may have cut the last step short, or have gone a little past it to the limit of some events.
std::vector<double> LoopIntegrator::state_at(double t) {
  while (span_.before(method_->last_step().end_time, t)) step(t);
  const bool is_inside = has_step_ && t != method_->last_step().end_time;
  const Interpolant& last = is_inside ? method_->interpolant() : method_->last_step();
  std::vector<double> state(last.size);
  last.fill(is_inside ? last.fraction_at(t) : 1, state.data());
  return state;
}

void LoopIntegrator::check_end(double t) {
  const std::optional<std::size_t> flag = system_.loops.clamp_flag;
  if (!flag || loop_rhs_.tables()[*flag] == 0) return;
  const std::vector<double> own = events_ ? std::vector<double>() : state_at(t);
  check_domain(loop_rhs_, *method_, settings_.rtol, t, events_ ? events_->state().whole() : own.data());
}

void LoopIntegrator::restart(double t, const double* small_state, double step_size,
                             const std::function<void()>& change_mode) {
  std::vector<double> state = std::exchange(initial_, {});
  const bool is_start = !state.empty();
  if (!is_start) state = state_at(t);
  change_mode();
  // The past of a delay is the state before any event at the start.
  if (is_start && !system_.loops.earlier.empty()) method_->start(t, state.data(), 0);
  for (const std::uint32_t i : system_.steered) state[system_.elements[i]] = small_state[i];
  method_->start(t, state.data(), step_size);
  has_step_ = false;
}

void LoopIntegrator::step(double limit) {
  step_or_fail(*method_, loop_rhs_, limit);
  has_step_ = true;
}

}  // namespace simrun::ode
