#include "ode/events/instants.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/fault.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

namespace simrun {

Instants::Instants(const System& system, TimeSpan span, std::span<const double> parameters, Mode& mode,
                   Listener& listener)
    : system_(system),
      stop_time_(span.stop),
      mode_(mode),
      listener_(listener),
      agenda_(system.events, mode.regime(), parameters, span),
      records_(system.events.size()),
      histories_(system.events.size()),
      last_limits_(system.events.size(), not_a_number),
      before_(system.states.size()) {}

void Instants::at_start() {
  mode_.read_all();
  agenda_.begin(mode_.signals());
  choose_sides();
  settle();
}

void Instants::at_crossings(std::span<const Crossing> crossings, const std::function<void()>& jump) {
  fired_.clear();
  agenda_.begin_instant();
  mode_.arrive(crossings);
  if (jump) mode_.follow(jump);
  has_left_joints_ = false;
  choose_sides();
  read_sides();
  settle();
}

void Instants::choose_sides() {
  if (has_left_joints_) agenda_.note_sides(mode_.signals());
  if (!has_left_joints_) agenda_.note_joints(mode_.signals_on_joints());
  // What would happen just after the stop time is no part of the run.
  sides_are_unread_ = mode_.snapshot().time != stop_time_;
  if (sides_are_unread_) mode_.choose_sides();
}

void Instants::read_sides() {
  if (std::exchange(sides_are_unread_, false)) agenda_.note_sides(mode_.signals());
}

Snapshot Instants::remember_state() {
  const Snapshot now = mode_.snapshot();
  std::copy_n(now.state, before_.size(), before_.begin());
  return {now.view, now.time, before_.data(), nullptr, now.accuracy};
}

void Instants::settle() {
  agenda_.note_time(mode_.snapshot().time);
  while (true) {
    if (!agenda_.any_due()) read_sides();
    const std::optional<std::size_t> event = agenda_.take_due();
    if (!event) return;
    has_left_joints_ = has_left_joints_ || agenda_.is_due_by_sides(*event);
    fire(*event);
  }
}

void Instants::fire(std::size_t e) {
  const Event& event = system_.events[e];
  const Snapshot before = remember_state();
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
  if (event.guard && !is_repeat) histories_[e].note(before.time, {mode_.snapshot().state, before_.size()});
  listener_.on_firing({e, before, mode_.snapshot()});
  if (event.stops && stop_reason_.empty()) stop_reason_ = event.name;
}

void Instants::apply(const std::vector<Reset>& resets, std::size_t event) {
  if (resets.empty()) return;
  for (const Reset& reset : resets) {
    listener_.on_reset(reset, mode_.snapshot());
    mode_.apply(reset, event);
    const Snapshot now = mode_.snapshot();
    for (const std::uint32_t i : reset.states) {
      if (std::isfinite(now.state[i])) continue;
      fail_run(fmt::format("at t = {} the event {} sets {} to {}", rounded_text(now.time),
                           quote(system_.events[event].name), system_.states[i].name, rounded_text(now.state[i])));
    }
  }
  // Maps that undo each other have not put any trigger back on its bound.
  if (resets.size() > 1 && std::equal(before_.begin(), before_.end(), mode_.snapshot().state)) mode_.choose_sides();
  choose_sides();
}

std::optional<std::pair<std::size_t, double>> Instants::piling_up() const {
  for (const std::size_t e : fired_) {
    if (const auto limit = histories_[e].limit()) return std::pair(e, *limit);
    if (histories_[e].stalled()) return std::pair(e, mode_.snapshot().time);
  }
  return std::nullopt;
}

void Instants::at_limit_of(std::size_t e) {
  const Event& event = system_.events[e];
  const double time = mode_.snapshot().time;
  const std::string what =
      fmt::format("the times of the event {} pile up at t = {}", quote(event.name), rounded_text(time, 10));
  fired_.clear();
  for (PileUp& history : histories_) history.forget();
  if (event.on_zeno.empty()) {
    stop_reason_ = "zeno";
    return listener_.on_warning("zeno", what + ", so the run ends there; to go on, give the event an on_zeno");
  }
  if (std::abs(time - std::exchange(last_limits_[e], time)) <= 1e-9 * std::abs(time)) {
    fail_run(what + " even after its on_zeno, which must also take away what drives them, such as gravity");
  }
  const Snapshot before = remember_state();
  apply(event.on_zeno, e);
  listener_.on_firing({e, before, mode_.snapshot(), true});
  settle();
}

}  // namespace simrun
