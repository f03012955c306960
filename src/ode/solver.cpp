#include "ode/solver.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/fault.hpp"
#include "core/text.hpp"
#include "ode/diagnosis.hpp"
#include "ode/methods.hpp"

namespace simrun {
namespace {

/// The straight way from the last firing of a pile-up to its limit.
struct Shortcut final : StepSource {
  explicit Shortcut(const Interpolant& line) { step_ = line; }
};

}  // namespace

std::vector<double> initial_state(const System& system, const View& view, std::span<const double> parameters) {
  const auto compile = [&] {
    Exprs values;
    for (const System::State& state : system.states) values.push_back(state.initial);
    return Kernel(in_order(values), Backend::interpreter);
  };
  return evaluate_uniform(view.cache.get({&system, 0}, compile), parameters);
}

Solver::Solver(const Dynamics& dynamics, const IntegratorSettings& settings, TimeSpan span,
               std::span<const double> parameters, Listener& listener)
    : system_(dynamics.system()),
      settings_(settings),
      span_(span),
      parameters_(parameters),
      listener_(listener),
      time_(span.start),
      state_(initial_state(system_, dynamics.regime({}), parameters)),
      mode_(dynamics, parameters, span.direction(), time_, state_),
      instants_(system_, span, mode_, listener),
      looks_after_each_step_(!settings.locate_events && std::ranges::any_of(system_.events, [](const Event& event) {
        return bool(event.guard);
      })) {
  for (std::uint32_t i = 0; i < state_.size(); ++i) {
    if (system_.states[i].nonnegative) nonnegative_.push_back(i);
  }
}

bool Solver::advance(std::size_t most) {
  try {
    if (!started_) begin();
    while (most > 0 && !is_over()) {
      const std::size_t taken = take_steps(most);
      most -= taken;
      stats_.steps += taken;
      if (pace_.is_due(stats_.steps) || static_cast<double>(stats_.steps) >= settings_.max_steps ||
          stats_.steps % 256 == 0)
        check_progress();
    }
  } catch (const StepFailure& failure) {
    if (std::abs(time_) > 1e300) fail_run("the time grew without bound, and nothing ended the run; give time.stop");
    fail_run(explain(failure, system_, parameters_, now()));
  }
  return !is_over();
}

void Solver::begin() {
  started_ = true;
  instants_.at_start();
  restart(0);
}

void Solver::restart(double step_size) {
  engine_ = &engines_[&mode_.regime()];
  if (!engine_->stepper) {
    const StepperSetup setup{
        system_, mode_.regime().flow(), parameters_, mode_.board().path().pieces.data(), settings_, span_, stats_};
    const bool adaptive = settings_.method->kind == Method::Kind::adaptive;
    engine_->stepper = (adaptive && state_.empty() ? methods().front() : *settings_.method).make(setup);
    if (adaptive && mode_.regime().forcing())
      engine_->forcing.emplace(*mode_.regime().forcing(), parameters_, mode_.board().path());
  }
  stepper_ = engine_->stepper.get();
  stepper_->start(time_, state_.data(), step_size);
  state_is_stale_ = false;
  limit_ = span_.earlier(span_.stop, instants_.next_time());
  for (const std::size_t i : mode_.regime().timed())
    limit_ = span_.earlier(limit_, mode_.next_joint_time(i, span_.never()));
}

std::size_t Solver::take_steps(std::size_t most) {
  if (most > 1 && mode_.regime().watched().empty() && nonnegative_.empty() && !looks_after_each_step_) {
    const auto allowed = static_cast<std::size_t>(
        std::min(static_cast<double>(most), settings_.max_steps - static_cast<double>(stats_.steps)));
    const double quiet_until = span_.earlier(limit_, listener_.next_time_of_interest());
    if (const std::size_t count = span_.before(time_, quiet_until) ? stepper_->stride(quiet_until, allowed) : 0;
        count > 0) {
      time_ = stepper_->last_step().end_time;
      state_is_stale_ = true;
      return count;
    }
  }
  if (!span_.before(time_, limit_)) {
    fetch_state();
    crossings_.clear();
    handle_instant(1);
    return 1;
  }
  stepper_->step(engine_->forcing ? tamed_limit() : limit_);
  if (std::isinf(stepper_->last_step().end_time)) {
    time_ = stepper_->last_step().end_time;
    throw StepFailure(StepFailure::Cause::not_finite, 0);
  }
  follow_step();
  return 1;
}

/// Keeps the next step from passing over a smooth but short pulse.
double Solver::tamed_limit() {
  Interpolant ahead{.start_time = time_};
  mode_.board().path().step = &ahead;
  const double wanted = stepper_->step_size() > 0 ? 1.05 * stepper_->step_size() : 1e-4;
  double limit = limit_;
  for (int halvings = 0; halvings < 30; ++halvings) {
    ahead.end_time = time_ + span_.direction() * std::ldexp(wanted, -halvings);
    if (same_instant(time_, ahead.end_time)) break;
    if (!engine_->forcing->enclose(0, 1).tame) continue;
    if (halvings > 0) limit = span_.earlier(limit_, ahead.end_time);
    break;
  }
  mode_.board().path().step = nullptr;
  return limit;
}

void Solver::follow_step() {
  const Interpolant& step = stepper_->last_step();
  const bool searches = !mode_.regime().watched().empty() && !skips_search_;
  for (double from = 0;;) {
    std::optional<double> place;
    crossings_.clear();
    if (searches) {
      mode_.board().path().step = &stepper_->interpolant();
      place = mode_.board().search(mode_.regime().watched(), from, 1, crossings_);
    }
    double to = place.value_or(1);
    if (same_instant(step.end_time, step.time_at(to))) to = 1;
    deliver(from, to, step.time_at(to));
    time_ = step.time_at(to);
    const bool below_zero =
        to == 1 && std::ranges::any_of(nonnegative_, [&](std::uint32_t i) { return step.end[i] < 0; });
    if (!place && time_ != limit_ && !looks_after_each_step_ && !skips_search_ && !below_zero) {
      state_is_stale_ = true;
      starts_row_ = stepper_->on_grid();
      return;
    }
    step.fill(to, state_.data());
    state_is_stale_ = false;
    if (handle_instant(to) || to == 1) return;
    from = to;
  }
}

void Solver::deliver(double from, double to, double end_time) {
  if (to == from || span_.before(end_time, listener_.next_time_of_interest())) return;
  const Snapshot first{&mode_.regime(), time_, from == 0 ? stepper_->last_step().start : state_.data()};
  const bool curved = settings_.method->kind != Method::Kind::fixed_step;
  listener_.on_span({first, stepper_, from, to, end_time, starts_row_, curved});
  starts_row_ = false;
}

void Solver::add_timed_crossings() {
  for (const std::size_t i : mode_.regime().timed()) {
    const double joint = mode_.next_joint_time(i, span_.never());
    if (!span_.before(time_, joint) || same_instant(time_, joint)) crossings_.push_back({i, {1, span_.direction()}});
  }
}

/// Returns true if the rest of the step is void.
bool Solver::handle_instant(double place) {
  const double step_length = std::abs(stepper_->last_step().length());
  const bool fixed_step = settings_.method->kind == Method::Kind::fixed_step;
  const bool at_limit = !span_.before(time_, limit_);
  if (place == 1) starts_row_ = starts_row_ || stepper_->on_grid();
  double next_step = stepper_->step_size();
  if (place < 1) next_step = std::min(next_step, std::max(4 * place, 0.5) * step_length);
  const bool stalls = count_stalls(step_length);
  if (stalls) next_step /= 8;
  for (const std::uint32_t i : nonnegative_) state_[i] = std::max(state_[i], 0.0);

  std::optional<std::size_t> turned_back_by;
  for (const Crossing& crossing : crossings_)
    turned_back_by = turned_back_by ? turned_back_by : mode_.turned_back_by(crossing);
  if (turned_back_by) {
    run_to_limit(*turned_back_by, time_);
  } else {
    if (skips_search_ && crossings_.empty()) mode_.read_all();
    if (at_limit) add_timed_crossings();
    instants_.at_crossings(crossings_, time_ == span_.stop);
    if (const auto pile_up = instants_.piling_up(); pile_up && instants_.stop_reason().empty())
      run_to_limit(pile_up->first, pile_up->second);
  }
  // Where a fixed step is too coarse to tell which side a switch is on, one step is taken as a textbook loop would.
  const bool was_skipping = std::exchange(skips_search_, fixed_step && stalls);
  starts_row_ = starts_row_ || instants_.any_fired() || !fixed_step;
  const bool restarts =
      mode_.needs_restart() || at_limit || was_skipping || skips_search_ || !nonnegative_.empty() || is_over();
  if (restarts) restart(next_step);
  cuts_ += restarts && place < 1 ? 1 : 0;
  return restarts;
}

/// True if one switch keeps crossing while time stands still.
bool Solver::count_stalls(double step_length) {
  if (!(std::abs(time_ - instant_time_) <= std::max(1e-12 * step_length, 8 * epsilon * std::abs(time_)))) {
    stalled_switches_.clear();
    mode_.forget_turns();
  }
  instant_time_ = time_;
  if (crossings_.empty()) return false;
  const Switch* const first = &mode_.regime().switches()[crossings_.front().index].identity;
  const std::ptrdiff_t repeats = std::ranges::count(stalled_switches_, first);
  stalled_switches_.push_back(first);
  if (repeats > 40) {
    fail_run(fmt::format(
        "at t = {} a switch in the equations changes back and forth without end, and sliding along it is not possible; "
        "smooth it, as tanh(v/0.001) does for sign(v)",
        rounded_text(time_, 10)));
  }
  return repeats > 2;
}

void Solver::run_to_limit(std::size_t event, double limit) {
  if (limit != time_) {
    // Something else comes first, so the firings are simply followed.
    if (span_.before(span_.earlier(limit_, instants_.next_time()), limit)) return;
    const std::vector<double> last = state_;
    instants_.history(event).extrapolate(state_);
    for (const std::uint32_t i : nonnegative_) state_[i] = std::max(state_[i], 0.0);
    Shortcut shortcut({time_, limit, state_.size(), last.data(), state_.data()});
    listener_.on_span({{&mode_.regime(), time_, last.data()}, &shortcut, 0, 1, limit});
    time_ = instant_time_ = limit;
    mode_.read_all();
  }
  mode_.forget_turns();
  instants_.at_limit_of(event);
}

void Solver::check_progress() {
  if (is_over()) return;
  const auto place = [&] { return "at t = " + rounded_text(time_); };
  const bool stiff = stepper_->is_held_back_by_stiffness();
  if (stiff && stats_.steps >= 1000 && !std::exchange(told_of_stiffness_, true)) {
    listener_.on_warning(
        "stiff",
        fmt::format(
            "{} the problem is stiff, and holds {} to steps of about {} s; auto or rodas5p would be much faster",
            place(), settings_.method->name, rounded_text(stepper_->step_size(), 2)));
  }
  if (mode_.board().too_wild() && !std::exchange(told_of_wild_guard_, true)) {
    listener_.on_warning("unresolved", place() +
                                           " a condition changes too wildly to bound over a step, so a crossing may be "
                                           "missed; set integrator.max_step");
  }
  const bool may_end_sooner = std::ranges::any_of(system_.events, &Event::stops);
  const double forecast = pace_.is_due(stats_.steps) ? pace_.look(stats_.steps, time_, span_.stop, may_end_sooner) : 0;
  const bool spent = static_cast<double>(stats_.steps) >= settings_.max_steps;
  if (!spent && forecast <= 10 * settings_.max_steps) return;
  std::string advice = std::isinf(span_.stop) ? "give time.stop, or raise integrator.max_steps"
                                              : "raise integrator.max_steps if that is intended";
  if (stiff) advice = "the problem is stiff, so use auto or rodas5p";
  if (cuts_ > stats_.steps / 4 && !spent)
    advice = "a switch or event chatters ever faster, so smooth it, or give it some hysteresis";
  fail_run(fmt::format("too many steps: {} {} are taken, and the run {} more than max_steps, {}; {}", place(),
                       stats_.steps, spent ? "needs" : "would need far", rounded_text(settings_.max_steps), advice));
}

void Solver::fetch_state() {
  if (std::exchange(state_is_stale_, false)) std::copy_n(stepper_->last_step().end, state_.size(), state_.begin());
}

Snapshot Solver::now() {
  fetch_state();
  return mode_.snapshot();
}

std::string Solver::stop_reason() const {
  if (!instants_.stop_reason().empty()) return instants_.stop_reason();
  return is_over() ? "stop_time" : "";
}

}  // namespace simrun
