#include "ode/loops/events/range_events.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/diagnostic.hpp"
#include "core/sorted_set.hpp"
#include "core/stop_check.hpp"
#include "core/text.hpp"

namespace simrun::ode {

RangeEvents::RangeEvents(const ProjectedSystem& system, const StepperSetup& small, LoopRhs& rhs, Stepper& method,
                         PulseSearch* pulses, std::vector<double> initial, FiringObserver& observer)
    : system_(system.loops),
      code_(CompiledRanges::of(system, small)),
      rhs_(rhs),
      method_(method),
      observer_(observer),
      span_(small.span),
      locates_(small.settings.locate_events),
      clips_(std::ranges::none_of(system_.switches, &LoopSystem::Switches::is_zero_bound)),
      state_(rhs, small.span.start, std::move(initial)),
      switches_(code_, small, rhs, state_, method),
      nonlocal_(code_, system, small, rhs, state_, switches_),
      sliding_(code_, small, rhs, state_),
      mode_(code_, system_, state_, switches_, sliding_, observer),
      agenda_(code_, small, rhs, state_),
      local_(system_, code_, small, state_, sliding_, pulses, method),
      acts_on_all_(!locates_) {}

void RangeEvents::start(double t) {
  const bool is_start = !std::exchange(has_begun_, true);
  is_quiet_ = false;
  state_.move_to(t);
  begin_instant();
  leave_step();
  needs_restart_ = true;
  if (is_start) {
    method_.start(t, state_.values().data(), 0);  // which gives the delays their past
    switches_.read_all();
    if (recorder_ != nullptr && !nonlocal_.numbers().empty()) recorder_->on_obstacle("a trigger reads a long sum");
    if (recorder_ != nullptr) recorder_->on_start();
  }
  clip_at_zero();
  cross_switches(true);
  agenda_.read_conditions(is_start);
  settle();
}

double RangeEvents::next_instant() {
  while (!renewals_.empty() && renewals_.top().time != state_.horizon(renewals_.top().state)) renewals_.pop();
  const double clock = agenda_.next_time();
  const double time = std::min({next_crossing(), clock, renewals_.empty() ? infinity : renewals_.top().time});
  if (time >= state_.step_end() - resolution()) return state_.step_end();
  return clock <= time + resolution() ? clock : time;
}

double RangeEvents::prepare_segment(double limit, bool is_quiet) {
  is_quiet_ = is_quiet;
  while (true) {
    if (!is_settled_) {
      begin_instant();
      if (state_.now() == state_.step_end()) leave_step();
      clip_at_zero();
      cross_switches(false);
      if (!locates_) agenda_.read_conditions(false);
      settle();
    }
    if (!state_.is_in_step()) take_step(limit);
    const double next = next_instant();
    if (next > state_.now() + resolution() || next == state_.step_end()) return std::min(next, limit);
    is_settled_ = false;
    check_for_stop();
  }
}

void RangeEvents::end_segment(double t) {
  state_.move_to(t);
  is_settled_ = false;
}

bool RangeEvents::is_at_row() {
  return std::min(next_crossing(), agenda_.next_time()) <= state_.now() + resolution() ||
         (state_.now() == state_.step_end() && method_.on_grid());
}

void RangeEvents::take_step(double limit) {
  step_start_ = state_.now();
  if (std::exchange(needs_restart_, false)) method_.start(step_start_, state_.values().data(), next_step_);
  const double action = std::min(acts_on_all_ ? agenda_.next_time() : infinity, step_start_ + nonlocal_.max_step());
  step_or_fail(method_, rhs_, action < limit && !same_instant(action, limit) ? action : limit);
  if (method_.last_step().end_time > 1e300 && std::isinf(span_.stop))
    fail_run("the time grew without bound, and nothing ended the run; give time.stop");
  state_.enter_step(method_);
  step_length_ = state_.step_end() - step_start_;
  if (locates_) state_.dense_output();
  if (!nonlocal_.begin_step()) {
    leave_step();
    return take_step(limit);
  }
  switches_.search_all();
  sliding_.search_all();
  if (!(switches_.is_overwhelmed() || nonlocal_.is_overwhelmed()) || std::exchange(told_of_wild_guard_, true)) return;
  observer_.on_warning("unresolved", "at t = " + rounded_text(step_start_) +
                                         " a condition changes too wildly to bound over a step, so a crossing may be "
                                         "missed; set integrator.max_step");
}

void RangeEvents::leave_step() {
  if (!state_.is_in_step()) return;
  const double used = state_.now() - step_start_;
  next_step_ = method_.step_size();
  if (state_.now() != state_.step_end())
    next_step_ = std::min(next_step_, used > 0 ? std::max(4 * used, step_length_ / 2) : step_length_);
  needs_restart_ = state_.leave_step();
  renewals_ = {};
  switches_.clear_queue();
  sliding_.clear_queue();
}

void RangeEvents::begin_instant() {
  followed_nonlocally_ = 0;
  has_left_breakpoints_ = false;
  agenda_.begin_instant();
  mode_.begin_instant(resolution(), step_length_);
}

void RangeEvents::clip_at_zero() {
  if (!clips_ || state_.is_in_step()) return;
  for (const LoopSystem::Array& array : system_.arrays) {
    for (std::size_t i = array.start; array.has_nonnegative() && i < array.start + array.size(); ++i) {
      if (!(state_.values()[i] < 0) || !array.is_nonnegative_at(i)) continue;
      if (recorder_ != nullptr) recorder_->on_obstacle("the times at which states reach 0 are not located");
      mode_.clip_state(i);
    }
  }
}

/// The conditions are read on the breakpoints, and then on the sides that the switches go to. A crossing may be where
/// the equations end, if roots have had to be clamped.
void RangeEvents::cross_switches(bool signals_may_switch) {
  mode_.arrive(system_.clamp_flag && rhs_.tables()[*system_.clamp_flag] != 0);
  if (signals_may_switch) {
    state_.forget_nonlocal_inputs();
    for (const auto& [number, before] : switches_.follow_signals()) mode_.follow_jump(number, before);
  }
  if (!state_.is_in_step() && (signals_may_switch || !system_.earlier.empty())) {
    for (const std::uint32_t number : nonlocal_.jumping()) mode_.follow_jump(number, 0);
  }
  follow_nonlocal_changes();
  if (state_.now() == span_.stop) return;  // what would happen just after is no part of the run
  mode_.choose_sides();
  follow_nonlocal_changes(true);
}

/// Lists the events whose conditions read what has changed since the last call.
void RangeEvents::find_readers() {
  to_read_.clear();
  for (const std::uint32_t slot : mode_.take_changes())
    std::ranges::copy(code_.condition_readers.of(slot), std::back_inserter(to_read_));
  sort_and_drop_repeats(to_read_);
}

void RangeEvents::follow_changes(bool by_sides) {
  find_readers();
  for (const std::uint32_t event : to_read_) agenda_.read_condition(event, by_sides);
}

/// The same, also for the conditions that read a change through a long sum. That may cost a pass over all the states,
/// so it waits until no event is due.
void RangeEvents::follow_nonlocal_changes(bool by_sides) {
  follow_changes(by_sides);
  while (nonlocal_.follow(
      std::span(mode_.changed()).subspan(std::exchange(followed_nonlocally_, mode_.changed().size())))) {
    for (const std::uint32_t number : nonlocal_.numbers()) mode_.follow_jump(number, 0);
    follow_changes(by_sides);
  }
}

/// A set acts at the instant itself, so what it changes is read on the breakpoints, unless the solution has left them.
void RangeEvents::follow_set() {
  if (has_left_breakpoints_ || !mode_.has_arrivals()) return follow_changes();
  find_readers();
  for (const std::uint32_t event : to_read_) {
    const double signal = mode_.on_breakpoints(event, [&] { return agenda_.condition(event); });
    if (!agenda_.note_breakpoints(event, signal)) unread_sides_.push_back(event);
  }
}

void RangeEvents::fire(const RangeAgenda::Firing& firing) {
  observer_.before_firing(is_quiet_);
  if (recorder_ != nullptr) recorder_->on_firing(firing.event, firing.serial);
  changes_.clear();
  for (std::size_t k = 0; k < agenda_.resets_of(firing).size(); ++k) {
    const std::span<const NewValue> values = agenda_.new_values(firing, k);
    if (recorder_ != nullptr) recorder_->before_reset(values);
    for (const NewValue& each : values) {
      changes_.push_back({each.state, state_[each.state]});
      if (mode_.has_arrivals()) set_states_.emplace_back(firing.event, each.state);
      mode_.set_state(each.state, each.value);
    }
    if (recorder_ != nullptr) recorder_->after_reset(values);
  }
  has_left_breakpoints_ = has_left_breakpoints_ || firing.by_sides;
  follow_set();
  observer_.after_firing(firing.event + (firing.is_at_limit ? system_.event_count() : 0), changes_);
  const LoopSystem::EventRange& range = system_.range_of(firing.event);
  if (range.shared.stops && stop_reason_.empty()) stop_reason_ = range.members.name_of(firing.event);
}

void RangeEvents::turn_back() {
  for (const auto& [event, state] : set_states_) mode_.turn_back(event, state);
  set_states_.clear();
  mode_.reopen_surfaces();
  follow_changes(true);
  sort_and_drop_repeats(unread_sides_);
  for (const std::uint32_t event : unread_sides_) agenda_.read_condition(event, true);
  unread_sides_.clear();
  follow_nonlocal_changes();
  if (!locates_ && !state_.is_in_step() && has_nonlocal_triggers(system_)) agenda_.read_conditions(false);
}

void RangeEvents::fire_all() {
  for (bool is_first = true; agenda_.any_due();) {
    const RangeAgenda::Firing firing = agenda_.take_due();
    if (mode_.is_stalled(firing.event)) {
      agenda_.note_stall(firing.event);
    } else {
      agenda_.count(firing);
      if (!agenda_.resets_of(firing).empty() && std::exchange(is_first, false)) mode_.snap(false);
      fire(firing);
    }
    if (!agenda_.any_due()) turn_back();
  }
}

/// An `on_zeno` is applied at the last firing that was followed, which is all but at the limit.
void RangeEvents::end_pile_up(std::size_t event, double limit) {
  if (recorder_ != nullptr) recorder_->on_obstacle("events pile up");
  const LoopSystem::EventRange& range = system_.range_of(event);
  const std::string what = fmt::format("the times of the event {} pile up at t = {}",
                                       quote(range.members.name_of(event)), rounded_text(limit, 10));
  if (range.on_zeno.empty()) {
    stop_reason_ = "zeno";
    return observer_.on_warning("zeno", what + ", so the run ends there; to go on, give the event an on_zeno");
  }
  const auto [last, is_first] = last_limits_.try_emplace(event, limit);
  if (!is_first && std::abs(limit - std::exchange(last->second, limit)) <= 1e-4 * (limit - span_.start))
    fail_run(what + " even after its on_zeno, which must also take away what drives them, such as gravity");
  mode_.snap(false);
  fire({.event = event, .is_at_limit = true});
  turn_back();
  fire_all();
}

void RangeEvents::settle() {
  const bool has_action = agenda_.next_time() <= state_.now() + resolution();
  agenda_.note_time(state_.now() + resolution());
  fire_all();
  while (const auto pile_up = stop_reason_.empty() ? agenda_.take_pile_up() : std::nullopt)
    end_pile_up(pile_up->first, pile_up->second);
  agenda_.end_instant();
  is_settled_ = true;
  if (!stop_reason_.empty()) throw StoppedByEvent();
  const bool was_in_step = state_.is_in_step();
  follow_disturbance();
  if (has_action && was_in_step) acts_on_all_ = !state_.is_in_step();
}

void RangeEvents::follow_disturbance() {
  const auto steers = [&](std::uint32_t slot) {
    return slot < system_.size || switches_.declaration(slot - system_.size).steers;
  };
  changed_ = mode_.changed();
  for (const std::uint32_t row : sliding_.take_changed_rows()) changed_.push_back(row);
  const bool is_disturbed = std::ranges::any_of(changed_, steers);
  if (!state_.is_in_step()) {
    needs_restart_ = needs_restart_ || is_disturbed;
    return;
  }
  std::vector<LocalIntegrator::Renewal> due;
  for (; !renewals_.empty() && renewals_.top().time <= state_.now() + resolution(); renewals_.pop()) {
    if (renewals_.top().time == state_.horizon(renewals_.top().state)) due.push_back(renewals_.top());
  }
  std::vector<LocalIntegrator::Renewal> renewals;
  moved_ = changed_;
  const bool must_be_whole = !locates_ || !system_.earlier.empty() || sliding_.reaches_sums();
  const bool is_followed =
      !(is_disturbed && must_be_whole) && !nonlocal_.is_search_void() && local_.follow(changed_, due, moved_, renewals);
  if (is_followed) nonlocal_.follow(moved_);
  if (!is_followed || nonlocal_.is_search_void()) {
    leave_step();
    needs_restart_ = true;
    return;
  }
  for (const LocalIntegrator::Renewal& renewal : renewals) renewals_.push(renewal);
  to_search_ = mode_.to_search();
  for (const std::uint32_t slot : moved_)
    std::ranges::copy(code_.switch_readers.of(slot), std::back_inserter(to_search_));
  sort_and_drop_repeats(to_search_);
  for (const std::uint32_t number : to_search_) switches_.search(number);
  sliding_.search_readers(moved_);
}

}  // namespace simrun::ode
