#include "ode/solver.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "ode/constraints/projection.hpp"
#include "ode/delays/delayed_stepper.hpp"
#include "ode/diagnosis.hpp"
#include "ode/events/pulse_detection.hpp"
#include "ode/methods.hpp"
#include "ode/monitors/sliding_check.hpp"
#include "ode/multirate/multirate_stepper.hpp"

namespace simrun::ode {
namespace {

constexpr const char* endless = "the time grew without bound, and nothing ended the run; give time.stop";

std::string too_many_breakpoints(const Interpolant& step) {
  return fmt::format(
      "the events' conditions would pass more than {} breakpoints in the one step from t = {}; compare a "
      "growing value itself, and not its floor, round or mod",
      limits::breakpoints_in_a_step, rounded_text(step.start_time));
}

}  // namespace

const Kernel& initial_kernel(const System& system, const ExprContext& view) {
  return view.cache.get({&system, 0}, [&] {
    Exprs values;
    for (const System::State& state : system.states) values.push_back(state.initial);
    return Kernel(in_order(values), Backend::interpreter);
  });
}

std::vector<double> initial_state(const System& system, const ExprContext& view, std::span<const double> parameters) {
  return evaluate_run_constants(initial_kernel(system, view), parameters);
}

Solver::Solver(const HybridSystem& dynamics, const IntegratorSettings& settings, TimeSpan span,
               std::span<const double> parameters, RandomKey key, SolverObserver& observer,
               ExternalIntegration external)
    : system_(dynamics.system()),
      settings_(settings),
      span_(span),
      parameters_(parameters),
      key_(key),
      monitor_(settings.check_defect ? std::make_unique<DefectMonitor>(system_, dynamics.compiled_mode({}), settings,
                                                                       span.start, parameters, observer)
                                     : nullptr),
      observer_(monitor_ ? *monitor_ : observer),
      external_(std::move(external)),
      delays_(DelayLines::of(system_, parameters)),
      time_(span.start),
      state_(external_.make_stepper ? external_.initial_state
                                    : initial_state(system_, dynamics.compiled_mode({}), parameters)),
      mode_(dynamics, parameters, span.direction(), time_, state_, *this),
      event_iteration_(system_, span, parameters, key, mode_, observer_),
      progress_(system_, settings, span, observer_),
      looks_after_each_step_(!settings.locate_events && std::ranges::any_of(system_.events, [](const Event& event) {
        return bool(event.guard);
      })) {
  for (std::uint32_t i = 0; i < state_.size(); ++i) {
    if (system_.states[i].nonnegative) nonnegative_.push_back(i);
  }
  if (system_.constraints) consistency_.emplace(system_, parameters, state_, mode_, observer_);
  if (delays_ != nullptr) delays_->begin(time_, state_.data(), smoothness_needed(*settings.method));
}

void Solver::reinitialize(RandomKey key) {
  key_ = key;
  time_ = span_.start;
  if (const auto kept = steppers_.find(reusable_);
      kept == steppers_.end() || !kept->second || !kept->second->reinitialize())
    reusable_ = nullptr;
  std::erase_if(steppers_, [&](const auto& each) { return each.first != reusable_; });
  stepper_ = nullptr;
  mode_.reinitialize();
  if (!initial_values_) initial_values_.emplace(initial_kernel(system_, mode_.compiled_mode()), parameters_);
  initial_values_->set_parameters(parameters_);
  (*initial_values_)(nullptr, nullptr, nullptr, state_.data());
  event_iteration_.reinitialize(parameters_, key);
  progress_.reinitialize();
  time_origin_ = not_a_number;
  domain_failure_.reset();
  unclamped_evaluators_.clear();
  started_ = state_is_stale_ = skips_search_ = told_of_wild_guard_ = told_of_degeneracy_ = told_of_empty_past_ = false;
  starts_row_ = true;
  dwell_ = infinity;
  stats_.steps = stats_.rejected = stats_.evaluations = stats_.jacobians = 0;
  for (auto& [method, count] : stats_.steps_by_method) count = 0;
}

bool Solver::advance(std::size_t max) {
  try {
    if (!started_) begin();
    while (max > 0 && !is_over()) {
      const std::size_t taken = take_steps(max);
      stats_.steps += taken;
      max -= taken;
      if (progress_.is_due(stats_.steps) && !is_over()) progress_.check(stats_.steps, time_, *stepper_);
    }
  } catch (const StepFailure& failure) {
    if (std::abs(time_) > 1e300) fail_run(endless);
    const std::string singularity = explain_singularity(failure, system_, parameters_, now());
    fail_run(singularity.empty() ? explain(failure, system_, parameters_, now()) : singularity);
  }
  return !is_over();
}

/// An explicit method at the limit of its stability leaves errors of many tolerances inside a step.
double Solver::error_bound(std::size_t i, double value) const {
  const double absolute = stepper_ != nullptr ? stepper_->absolute_tolerance(i) : 0;
  return tolerances * absolute + std::min(tolerances * (settings_.rtol + epsilon), 0.01) * std::abs(value);
}

double Solver::delayed_error_bound(double handle, double value) const {
  const auto has_handle = [&](const System::Delay& delay) { return parameters_[delay.handle] == handle; };
  const auto delay = std::ranges::find_if(system_.delays, has_handle);
  return delay != system_.delays.end() ? error_bound(delay->state, value) : 0;
}

void Solver::begin() {
  started_ = true;
  event_iteration_.at_start();
  restart(0);
}

std::unique_ptr<Stepper> Solver::make_stepper(const Rhs& rhs) {
  const StepperSetup setup{system_,       rhs,     parameters_, mode_.detector().path().branches.data(),
                           settings_,     span_,   stats_,      key_,
                           &time_origin_, stepper_};
  const bool adaptive = settings_.method->kind == Method::Kind::adaptive;
  const Method& method = adaptive && state_.empty() ? methods().front() : *settings_.method;
  std::unique_ptr<Stepper> stepper =
      with_pulse_detection(external_.make_stepper ? external_.make_stepper(setup) : method.make(setup), setup);
  stepper = with_projection(std::move(stepper), setup, mode_.compiled_mode(), this);
  if (delays_ != nullptr) stepper = with_delays(std::move(stepper), *delays_, setup);
  return with_local_corrections(std::move(stepper), setup, mode_.compiled_mode(), mode_.detector(),
                                std::bind_front(&Solver::follow_part, this));
}

void Solver::restart(double step_size) {
  end_of_clear_step_ = not_a_number;
  const Rhs& rhs = domain_failure_ ? mode_.compiled_mode().clamped_rhs() : mode_.compiled_mode().rhs();
  if (stepper_ == nullptr) {
    reusable_ = mode_.compiled_mode().sliding().surfaces().empty() ? &rhs : nullptr;
    if (reusable_ == nullptr) steppers_.clear();
  }
  std::unique_ptr<Stepper>& stepper = steppers_[&rhs];
  if (!stepper) stepper = make_stepper(rhs);
  stepper_ = stepper.get();
  stepper_->start(time_, state_.data(), step_size);
  state_is_stale_ = false;
  is_smooth_ =
      mode_.compiled_mode().watched().empty() && nonnegative_.empty() && !looks_after_each_step_ && !skips_search_;
  limit_ = span_.earlier(span_.stop, event_iteration_.next_time());
  for (const std::size_t i : mode_.compiled_mode().timed())
    limit_ = span_.earlier(limit_, mode_.next_breakpoint_time(i, span_.never()));
  if (delays_ == nullptr) return check_sliding();
  delays_->resume(time_, state_.data(), mode_.needs_restart());
  if (const double arrival = delays_->next_arrival(); !same_instant(arrival, limit_))
    limit_ = std::min(limit_, arrival);
}

void Solver::check_sliding() {
  if (is_over() || told_of_degeneracy_ || !is_sliding_degenerate(mode_.compiled_mode(), mode_.snapshot(), parameters_))
    return;
  told_of_degeneracy_ = true;
  observer_.on_warning("unresolved", "at t = " + rounded_text(time_) +
                                         " the solution is held where three or more switches meet, so its motion from "
                                         "there may be wrong; smooth them, as tanh(v/0.001) does for sign(v)");
}

std::size_t Solver::take_steps(std::size_t max) {
  if (const std::size_t count = max > 1 && is_smooth_ && !domain_failure_ ? step_many(max) : 0; count > 0) return count;
  if (!span_.before(time_, limit_)) {
    fetch_state();
    crossings_.clear();
    handle_instant(1, 0, nullptr);
    return 1;
  }
  try {
    stepper_->step(span_.earlier(limit_, time_ + span_.direction() * dwell_));
  } catch (const StepFailure& failure) {
    if (recover(failure)) return 1;
    throw;
  }
  const Interpolant& step = stepper_->last_step();
  if (std::isinf(step.end_time)) fail_run(endless);
  if (const auto earlier = domain_failure_;
      earlier && !has_derivatives_at(mode_.snapshot().moved_to(step.end_time, step.end))) {
    std::copy_n(step.start, state_.size(), state_.begin());
    state_is_stale_ = false;
    // The control of the error sees the mean over the states, so a step can leave one of many too far outside.
    if (settings_.method->kind == Method::Kind::adaptive && time_ == step.start_time && !is_short(step)) {
      restart(std::abs(step.length()) / 4);
      return 1;
    }
    const auto& [first_failure, its_time] = *earlier;
    throw time_ == its_time ? first_failure : StepFailure(StepFailure::Cause::not_finite, step.length());
  }
  follow_step();
  return 1;
}

std::size_t Solver::step_many(std::size_t max) {
  const auto allowed = static_cast<std::size_t>(
      std::min(static_cast<double>(max), settings_.max_steps - static_cast<double>(stats_.steps)));
  const double quiet_until = span_.earlier(limit_, observer_.next_time_of_interest());
  if (!span_.before(time_, quiet_until))
    return starts_row_ && observer_.wants_only_rows() ? step_with_rows(allowed) : 0;
  const std::size_t count = stepper_->step_many(quiet_until, allowed);
  time_ = stepper_->last_step().end_time;
  state_is_stale_ = true;
  return count;
}

std::size_t Solver::step_with_rows(std::size_t max) {
  const Interpolant& step = stepper_->last_step();
  StateView start = at_state(step.start);
  const std::size_t count = stepper_->step_each(limit_, max, [&] {
    state_is_stale_ = true;
    observer_.on_row(start);
    start.time = time_ = step.end_time;
    ++stats_.steps;  // in case the observer throws
  });
  stats_.steps -= count;
  return count;
}

/// True if the error control has made a step so short that a few roundings of time matter in it.
bool Solver::is_short(const Interpolant& step) const {
  return settings_.method->kind == Method::Kind::adaptive && step.end_time != limit_ && step.is_near_time_resolution();
}

/// For a part of a step that the stepper has dealt with itself. Unless it is observed, it costs nothing for each state.
void Solver::follow_part(double from, double to, const std::vector<Crossing>& crossings) {
  const Interpolant& step = stepper_->last_step();
  const double end_time = step.time_at(to);
  const bool is_observed = !span_.before(end_time, observer_.next_time_of_interest());
  if (is_observed) {
    if (std::exchange(state_is_stale_, false)) step.fill(from, state_.data());
    deliver(from, to, end_time);
    step.fill(to, state_.data());
  }
  time_ = end_time;
  state_is_stale_ = !is_observed;
  starts_row_ = true;
  if (is_observed && !crossings.empty()) observer_.on_instant(mode_.snapshot(), crossings);
}

void Solver::follow_step() {
  const Interpolant& step = stepper_->last_step();
  double from = 0;
  for (std::size_t passed = 0;; ++passed) {
    if (limits::are_too_many_breakpoints(passed, from)) fail_run(too_many_breakpoints(step));
    const std::optional<double> theta = is_smooth_ || skips_search_ ? std::nullopt : search(from);
    if (theta && from == 0 && time_ == step.start_time && has_defect_before(*theta)) {
      std::copy_n(step.start, state_.size(), state_.begin());
      return restart(1.05 * *theta * std::abs(step.length()));
    }
    const bool is_at_end =
        !theta || (same_instant(step.end_time, step.time_at(*theta)) && (*theta > 1 - 1e-6 || !is_short(step)));
    const double to = is_at_end ? 1 : *theta;
    const double time = is_at_end || is_short(step) ? step.time_at(to) : mode_.time_of(crossings_, step.time_at(to));
    const double end_time = span_.before(time, time_) ? time_ : span_.earlier(time, step.end_time);
    deliver(from, to, end_time);
    time_ = end_time;
    const auto is_below_zero = [&](std::uint32_t i) { return step.end[i] < 0; };
    const bool is_uneventful = is_smooth_ || !(theta || looks_after_each_step_ || skips_search_ ||
                                               std::ranges::any_of(nonnegative_, is_below_zero));
    if (is_uneventful && time_ != limit_) {
      state_is_stale_ = true;
      starts_row_ = stepper_->on_grid();
      return;
    }
    if (!theta) crossings_.clear();
    step.fill(to, state_.data());
    state_is_stale_ = false;
    if (to == 1) starts_row_ |= stepper_->on_grid();
    if (handle_instant(to, std::abs(step.length()), &step) || to == 1) return;
    from = to;
  }
}

std::optional<double> Solver::search(double from) {
  if (std::exchange(end_of_clear_step_, not_a_number) == stepper_->last_step().end_time) return std::nullopt;
  if (mode_.detector().is_far_from_breakpoints(mode_.compiled_mode().watched(), *stepper_)) return std::nullopt;
  mode_.detector().path().step = &stepper_->interpolant();
  const std::optional<double> theta =
      mode_.detector().next_instant(mode_.compiled_mode().watched(), from, 1, crossings_);
  if (mode_.detector().is_overwhelmed() && !std::exchange(told_of_wild_guard_, true)) {
    observer_.on_warning("unresolved", "at t = " + rounded_text(time_) +
                                           " a condition changes too wildly to bound over a step, so a crossing may be "
                                           "missed; set integrator.max_step");
  }
  return theta;
}

void Solver::deliver(double from, double to, double end_time) {
  if (to == from || span_.before(end_time, observer_.next_time_of_interest())) return;
  const StateView first = at_state(from == 0 ? stepper_->last_step().start : state_.data());
  const bool curved = settings_.method->kind != Method::Kind::fixed_step;
  StepSegment segment{first,    stepper_,    from,   to,
                      end_time, starts_row_, curved, to == 1 && is_short(stepper_->last_step())};
  if (delays_ != nullptr) segment.breakpoints = delays_->output_only_arrivals(first.time, end_time);
  observer_.on_span(segment);
  starts_row_ = false;
}

void Solver::add_timed_crossings() {
  for (const std::size_t i : mode_.compiled_mode().timed()) {
    const double breakpoint = mode_.next_breakpoint_time(i, span_.never());
    if (!span_.before(time_, breakpoint) || same_instant(time_, breakpoint))
      crossings_.push_back({i, {1, span_.direction()}});
  }
}

void Solver::hold_nonnegative_states() {
  for (const std::uint32_t i : nonnegative_) {
    state_[i] = std::max(state_[i], 0.0);
    if (span_.direction() > 0 || state_[i] > error_bound(i, 0) || std::exchange(told_of_empty_past_, true)) continue;
    observer_.on_warning("unresolved", system_.states[i].name + " is at 0 at t = " + rounded_text(time_) +
                                           ", and the equations do not say where a nonnegative state was before that; "
                                           "run forward in time");
  }
}

void Solver::settle_instant(bool at_limit) {
  if (at_limit) add_timed_crossings();
  // The end of some breakpoints that were passed is the cause of nothing, however soon a crossing follows.
  if (at_limit || !crossings_.empty() || !mode_.detector().has_passed_breakpoints())
    observer_.on_instant(mode_.snapshot(), crossings_);
  if (!at_limit || delays_ == nullptr) return event_iteration_.at_crossings(crossings_);
  // Even where a delayed value is continuous, it may come to rest exactly on a breakpoint that it had all but reached.
  starts_row_ = starts_row_ || delays_->jumps_at(time_);
  event_iteration_.at_crossings(crossings_, [this] { delays_->pass_arrivals(time_); });
}

/// The crossings are at the fraction `theta` of a step. Returns true if the rest of that step is void.
bool Solver::handle_instant(double theta, double step_length, const Interpolant* step) {
  const bool fixed_step = settings_.method->kind == Method::Kind::fixed_step;
  const bool at_limit = !span_.before(time_, limit_);
  const std::size_t repeats =
      crossings_.empty() ? 0
                         : progress_.note_crossing(mode_.compiled_mode().switches()[crossings_.front().index].identity,
                                                   time_, step_length);
  const bool stalls = repeats > 2;
  double next_step = stepper_->step_size();
  if (theta < 1) next_step = std::min(next_step, std::max(4 * theta, 0.5) * step_length);
  if (stalls) next_step /= 8;
  hold_nonnegative_states();

  if (const auto event = step != nullptr ? mode_.failed_to_turn_back(crossings_, step->start_time) : std::nullopt) {
    run_to_limit(*event, time_);
  } else {
    if (skips_search_ && crossings_.empty()) mode_.read_all();
    settle_instant(at_limit);
    const auto zeno = event_iteration_.stop_reason().empty() ? event_iteration_.zeno_limit() : std::nullopt;
    if (zeno) run_to_limit(zeno->first, zeno->second);
  }
  if (stalls && !fixed_step && !event_iteration_.any_fired()) mode_.allow_dips();
  mode_.end_instant();
  // Where neither rates nor steps can tell which side a switch is on, one step is taken as a textbook loop would. An
  // adaptive method makes that step very short.
  const bool was_skipping = std::exchange(skips_search_, fixed_step ? stalls : repeats > 5);
  dwell_ = skips_search_ && !fixed_step ? progress_.dwell_time() : infinity;
  starts_row_ = starts_row_ || event_iteration_.any_fired() || !fixed_step;
  if (!mode_.needs_restart() && !at_limit && !was_skipping && !skips_search_ && nonnegative_.empty() && !is_over())
    return false;
  if (theta < 1) progress_.note_cut_step();
  restart(next_step);
  return true;
}

void Solver::fetch_state() {
  if (!std::exchange(state_is_stale_, false)) return;
  // If an observer threw while it was told of a step, the run is still at that step's start.
  const Interpolant& step = stepper_->last_step();
  std::copy_n(step.end_time == time_ ? step.end : step.start, state_.size(), state_.begin());
}

StateView Solver::at_state(const double* state) const {
  StateView snapshot = mode_.snapshot();
  snapshot.state = state;
  return snapshot;
}

StateView Solver::now() {
  fetch_state();
  return mode_.snapshot();
}

std::string Solver::stop_reason() const {
  if (!event_iteration_.stop_reason().empty()) return event_iteration_.stop_reason();
  return is_over() ? "stop_time" : "";
}

}  // namespace simrun::ode
