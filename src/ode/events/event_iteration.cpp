#include "ode/events/event_iteration.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/text.hpp"

namespace simrun::ode {

EventIteration::EventIteration(const System& system, TimeSpan span, std::span<const double> parameters, RandomKey key,
                               ModeState& mode, SolverObserver& observer)
    : system_(system),
      span_(span),
      mode_(mode),
      observer_(observer),
      delays_(DelayLines::of(system, parameters)),
      scheduler_(system.events, mode.compiled_mode(), parameters, span),
      agenda_(system, span, parameters, key, observer),
      zeno_detectors_(system.events.size()),
      last_limits_(system.events.size(), not_a_number),
      before_(system.states.size()) {}

void EventIteration::reinitialize(std::span<const double> parameters, RandomKey key) {
  scheduler_.reinitialize(mode_.compiled_mode(), parameters);
  agenda_.reinitialize(key);
  for (ZenoDetector& history : zeno_detectors_) history.reinitialize();
  std::ranges::fill(last_limits_, not_a_number);
  fired_.clear();
  stop_reason_.clear();
  sides_are_unread_ = has_left_breakpoints_ = false;
}

void EventIteration::at_start() {
  mode_.read_all();
  scheduler_.begin(mode_.signals());
  choose_sides();
  settle();
}

void EventIteration::at_crossings(std::span<const Crossing> crossings, const std::function<void()>& jump) {
  fired_.clear();
  scheduler_.begin_instant();
  agenda_.begin_instant();
  if (delays_ != nullptr)
    delays_->begin_instant(mode_.snapshot().time, mode_.snapshot().state, mode_.detector().path().branches);
  mode_.arrive(crossings);
  if (jump) mode_.follow_delays(jump);
  has_left_breakpoints_ = false;
  choose_sides();
  read_sides();
  settle();
}

void EventIteration::choose_sides() {
  if (has_left_breakpoints_) scheduler_.note_sides(mode_.signals_on_committed_sides());
  if (!has_left_breakpoints_) scheduler_.note_breakpoints(mode_.signals_on_breakpoints());
  // What would happen just after the stop time is no part of the run.
  sides_are_unread_ = mode_.snapshot().time != span_.stop;
  if (sides_are_unread_) mode_.choose_sides();
  if (mode_.after_switching) mode_.after_switching(sides_are_unread_);
  admit_triggers();
  cancel_lapsed(false);
}

void EventIteration::read_sides() {
  if (std::exchange(sides_are_unread_, false)) {
    mode_.commit_sides();
    scheduler_.note_sides(mode_.signals());
  }
  admit_triggers();
}

void EventIteration::admit_triggers() {
  for (const EventTrigger& trigger : scheduler_.triggers()) {
    // The solver must learn of the new time to stop at.
    if (system_.events[trigger.event].after) mode_.request_restart();
    agenda_.admit(trigger, mode_.snapshot());
  }
  scheduler_.clear_triggers();
}

/// While the instant lasts, a condition on its bound is still true if either reading says so.
void EventIteration::cancel_lapsed(bool instant_is_over) {
  if (!agenda_.may_cancel()) return;
  const std::span<const double> sides = mode_.signals();
  const std::span<const double> breakpoints = instant_is_over ? sides : mode_.signals_on_breakpoints();
  agenda_.cancel_if([&](std::size_t e) { return sides[e] == 0 && breakpoints[e] == 0; });
}

StateView EventIteration::remember_state() {
  const StateView now = mode_.snapshot();
  std::copy_n(now.state, before_.size(), before_.begin());
  return {now.view, now.time, before_.data(), nullptr, now.accuracy};
}

void EventIteration::settle() {
  agenda_.note_time(mode_.snapshot().time);
  scheduler_.note_time(mode_.snapshot().time);
  admit_triggers();
  while (true) {
    if (!agenda_.any_due()) read_sides();
    if (!agenda_.any_due()) return cancel_lapsed(true);
    const Firing firing = agenda_.take_due(mode_.snapshot());
    has_left_breakpoints_ = has_left_breakpoints_ || firing.by_sides;
    fire(firing);
  }
}

void EventIteration::fire(const Firing& firing) {
  const std::size_t e = firing.event;
  const Event& event = system_.events[e];
  const StateView before = remember_state();
  fired_.push_back(e);
  apply(event.resets, firing);
  // The firings of one cascade are no pile-up, and actions that have waited do not cause one.
  if (event.guard && agenda_.firings_now(e) == 1 && !firing.has_waited && !event.follows_pile_up)
    zeno_detectors_[e].note(before.time, {mode_.snapshot().state, before_.size()});
  observer_.on_firing({e, before, mode_.snapshot(), false, firing.serial, firing.has_old_values});
  if (event.stops && stop_reason_.empty()) stop_reason_ = event.name;
}

void EventIteration::apply(const std::vector<Reset>& resets, const Firing& firing) {
  if (resets.empty()) return;
  for (std::size_t k = 0; k < resets.size(); ++k)
    mode_.apply(resets[k], firing.event, agenda_.new_values(firing, resets, k, mode_.snapshot()));
  choose_sides();
}

std::optional<std::pair<std::size_t, double>> EventIteration::zeno_limit() const {
  for (const std::size_t e : fired_) {
    if (const auto limit = zeno_detectors_[e].limit()) return std::pair(e, *limit);
    if (zeno_detectors_[e].stalled()) return std::pair(e, mode_.snapshot().time);
  }
  return std::nullopt;
}

void EventIteration::at_limit_of(std::size_t e) {
  const Event& event = system_.events[e];
  const double time = mode_.snapshot().time;
  const std::string what =
      fmt::format("the times of the event {} pile up at t = {}", quote(event.name), rounded_text(time, 10));
  fired_.clear();
  agenda_.begin_instant();
  for (ZenoDetector& history : zeno_detectors_) history.forget();
  if (event.follows_pile_up)
    return observer_.on_warning("zeno", what + ", and the run goes on with its condition true");
  if (event.on_zeno.empty()) {
    stop_reason_ = "zeno";
    return observer_.on_warning("zeno", what + ", so the run ends there; to go on, give the event an on_zeno");
  }
  if (std::abs(time - std::exchange(last_limits_[e], time)) <= 1e-9 * std::abs(time)) {
    fail_run(what + " even after its on_zeno, which must also take away what drives them, such as gravity");
  }
  const StateView before = remember_state();
  apply(event.on_zeno, {.event = e});
  observer_.on_firing({e, before, mode_.snapshot(), true});
  settle();
}

}  // namespace simrun::ode
