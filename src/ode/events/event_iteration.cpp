#include "ode/events/event_iteration.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

namespace simrun::ode {

EventIteration::EventIteration(const System& system, TimeSpan span, std::span<const double> parameters, ModeState& mode,
                               SolverObserver& observer)
    : system_(system),
      stop_time_(span.stop),
      mode_(mode),
      observer_(observer),
      scheduler_(system.events, mode.compiled_mode(), parameters, span),
      records_(system.events.size()),
      zeno_detectors_(system.events.size()),
      last_limits_(system.events.size(), not_a_number),
      before_(system.states.size()) {}

void EventIteration::at_start() {
  mode_.read_all();
  scheduler_.begin(mode_.signals());
  choose_sides();
  settle();
}

void EventIteration::at_crossings(std::span<const Crossing> crossings, const std::function<void()>& jump) {
  fired_.clear();
  scheduler_.begin_instant();
  mode_.arrive(crossings);
  if (jump) mode_.follow(jump);
  has_left_breakpoints_ = false;
  choose_sides();
  read_sides();
  settle();
}

void EventIteration::choose_sides() {
  if (has_left_breakpoints_) scheduler_.note_sides(mode_.signals());
  if (!has_left_breakpoints_) scheduler_.note_breakpoints(mode_.signals_on_breakpoints());
  // What would happen just after the stop time is no part of the run.
  sides_are_unread_ = mode_.snapshot().time != stop_time_;
  if (sides_are_unread_) mode_.choose_sides();
  if (mode_.after_switching) mode_.after_switching(sides_are_unread_);
}

void EventIteration::read_sides() {
  if (std::exchange(sides_are_unread_, false)) scheduler_.note_sides(mode_.signals());
}

StateView EventIteration::remember_state() {
  const StateView now = mode_.snapshot();
  std::copy_n(now.state, before_.size(), before_.begin());
  return {now.view, now.time, before_.data(), nullptr, now.accuracy};
}

void EventIteration::settle() {
  scheduler_.note_time(mode_.snapshot().time);
  while (true) {
    if (!scheduler_.any_due()) read_sides();
    const std::optional<std::size_t> event = scheduler_.take_due();
    if (!event) return;
    has_left_breakpoints_ = has_left_breakpoints_ || scheduler_.is_due_by_sides(*event);
    fire(*event);
  }
}

void EventIteration::fire(std::size_t e) {
  const Event& event = system_.events[e];
  const StateView before = remember_state();
  const bool is_repeat = std::ranges::count(fired_, e) > 0;
  fired_.push_back(e);
  if (fired_.size() > limits::firings_at_one_instant + system_.events.size()) {
    std::vector<std::string> names;
    for (std::size_t k = 0; k < system_.events.size(); ++k) {
      if (std::ranges::count(fired_, k) > 2) names.push_back(quote(system_.events[k].name));
    }
    fail_run(
        fmt::format("at t = {} there is a loop of events that trigger each other without end: {}; leave a gap between "
                    "their conditions",
                    rounded_text(before.time), listed(names)));
  }
  apply(event.resets, e);
  records_[e].add(before.time);
  // The firings of one cascade are no pile-up.
  if (event.guard && !is_repeat) zeno_detectors_[e].note(before.time, {mode_.snapshot().state, before_.size()});
  observer_.on_firing({e, before, mode_.snapshot()});
  if (event.stops && stop_reason_.empty()) stop_reason_ = event.name;
}

void EventIteration::apply(const std::vector<Reset>& resets, std::size_t event) {
  if (resets.empty()) return;
  for (const Reset& reset : resets) {
    observer_.on_reset(reset, mode_.snapshot());
    mode_.apply(reset, event);
    const StateView now = mode_.snapshot();
    for (const std::uint32_t i : reset.states) {
      if (std::isfinite(now.state[i])) continue;
      fail_run(fmt::format("at t = {} the event {} sets {} to {}", rounded_text(now.time),
                           quote(system_.events[event].name), system_.states[i].name, rounded_text(now.state[i])));
    }
  }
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
  for (ZenoDetector& history : zeno_detectors_) history.forget();
  if (event.on_zeno.empty()) {
    stop_reason_ = "zeno";
    return observer_.on_warning("zeno", what + ", so the run ends there; to go on, give the event an on_zeno");
  }
  if (std::abs(time - std::exchange(last_limits_[e], time)) <= 1e-9 * std::abs(time)) {
    fail_run(what + " even after its on_zeno, which must also take away what drives them, such as gravity");
  }
  const StateView before = remember_state();
  apply(event.on_zeno, e);
  observer_.on_firing({e, before, mode_.snapshot(), true});
  settle();
}

}  // namespace simrun::ode
