#include "ode/loops/events/range_events.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "ode/events/zero_crossing_detector.hpp"
#include "ode/methods.hpp"

namespace simrun::ode {
namespace {

void sort_and_drop_repeats(std::vector<std::uint32_t>& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
}

}  // namespace

RangeEvents::RangeEvents(const ProjectedSystem& system, const StepperSetup& small, LoopRhs& rhs, Stepper& method,
                         std::vector<double> initial, FiringObserver& observer)
    : system_(system.loops),
      code_(CompiledRanges::of(system, small)),
      rhs_(rhs),
      method_(method),
      observer_(observer),
      span_(small.span),
      locates_(small.settings.locate_events),
      clips_(std::ranges::none_of(system_.switches, &LoopSystem::Switches::is_zero_bound)),
      state_(rhs, small.span.start, std::move(initial)),
      derivatives_(code_.derivatives, state_, small),
      switches_(code_, small, rhs, state_, method),
      agenda_(code_, small, rhs, state_),
      local_(system_, code_, small, state_, derivatives_, method),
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
  }
  clip_at_zero();
  cross_switches();
  for (const std::uint32_t number : switches_.follow_signals()) reread(number);
  follow_changes();
  agenda_.read_conditions(is_start);
  settle();
}

double RangeEvents::next_instant() {
  while (!renewals_.empty() && renewals_.top().time != state_.horizon(renewals_.top().state)) renewals_.pop();
  const double clock = agenda_.next_time();
  const double time = std::min({switches_.next_time(), clock, renewals_.empty() ? infinity : renewals_.top().time});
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
      cross_switches();
      if (!locates_) agenda_.read_conditions(false);
      settle();
    }
    if (!state_.is_in_step()) take_step(limit);
    const double next = next_instant();
    if (next > state_.now() + resolution() || next == state_.step_end()) return std::min(next, limit);
    is_settled_ = false;
  }
}

void RangeEvents::end_segment(double t) {
  state_.move_to(t);
  is_settled_ = false;
}

bool RangeEvents::is_at_row() {
  return std::min(switches_.next_time(), agenda_.next_time()) <= state_.now() + resolution() ||
         (state_.now() == state_.step_end() && method_.on_grid());
}

void RangeEvents::take_step(double limit) {
  step_start_ = state_.now();
  if (std::exchange(needs_restart_, false)) method_.start(step_start_, state_.values().data(), next_step_);
  const double action = agenda_.next_time();
  step_or_fail(method_, rhs_, acts_on_all_ && action < limit && !same_instant(action, limit) ? action : limit);
  state_.enter_step(method_);
  step_length_ = state_.step_end() - step_start_;
  if (locates_) state_.dense_output();
  switches_.clear_queue();
  switches_.search_all();
  if (!switches_.is_overwhelmed() || std::exchange(told_of_wild_guard_, true)) return;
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
}

void RangeEvents::begin_instant() {
  agenda_.begin_instant();
  arrivals_.clear();
  stalled_events_.clear();
  changed_.clear();
  followed_ = 0;
  to_search_.clear();
  if (state_.now() - counted_since_ > 1e4 * resolution()) {
    crossing_counts_.clear();
    counted_since_ = state_.now();
  }
  while (switches_.next_time() <= state_.now() + resolution()) {
    const RangeSwitches::Crossing crossing = switches_.take_next();
    arrivals_[crossing.number] = {crossing.breakpoint, crossing.heading,
                                  std::abs(switches_.argument(crossing.number) - crossing.breakpoint)};
    judge_rebound(crossing);
  }
}

/// A switch that an event has turned back, and that soon crosses again from no further than rounding, is a pile-up.
void RangeEvents::judge_rebound(const RangeSwitches::Crossing& crossing) {
  const auto found = reversals_.find(crossing.number);
  if (found == reversals_.end()) return;
  const Reversal reversal = found->second;
  reversals_.erase(found);
  const double gap = state_.now() - reversal.time;
  double size = 0;
  for (const std::size_t i : switches_.states_of(crossing.number)) size = std::max(size, std::abs(state_[i]));
  const bool is_soon = gap <= 1e-3 * (std::abs(state_.now()) + step_length_);
  if (crossing.heading == reversal.heading && is_soon && std::abs(reversal.rate) * gap <= 64 * epsilon * size)
    stalled_events_.insert(reversal.event);
}

void RangeEvents::clip_at_zero() {
  if (!clips_ || state_.is_in_step()) return;
  for (const LoopSystem::Array& array : system_.arrays) {
    for (std::size_t i = array.start; array.is_nonnegative && i < array.start + array.size(); ++i) {
      if (state_.values()[i] < 0) set_state(i, 0);
    }
  }
}

/// A switch that goes to and fro at one time is tried once on the breakpoint's own branch, where sign(v) is 0.
void RangeEvents::count_crossing(std::uint32_t number, Arrival& arrival) {
  constexpr int before_resting = 4;
  constexpr int max_crossings = 40;
  const int count = ++crossing_counts_[number];
  const LoopSystem::Switches& declaration = switches_.declaration(number);
  if (count > before_resting && declaration.steers && arrival.heading == 0 && !std::isnan(arrival.breakpoint)) {
    arrival.heading = not_a_number;  // it rests on a side, and could not on the breakpoint
  } else if (count == before_resting && declaration.steers && !declaration.is_zero_bound) {
    arrival.heading = 0;
  }
  if (count <= max_crossings) return;
  const std::vector<std::size_t> states = switches_.states_of(number);
  fail_run(fmt::format(R"(at t = {} the solution slides along a switch{}, which loops cannot follow; smooth it, as )"
                       R"(tanh(v/0.001) does for sign(v), or set "ranges": "unrolled" in the model)",
                       rounded_text(state_.now(), 10),
                       states.empty() ? "" : " that reads " + system_.name_of(states.front())));
}

/// The conditions are read on the breakpoints, and then on the sides that the switches go to.
void RangeEvents::cross_switches() {
  for (auto& [number, arrival] : arrivals_) count_crossing(number, arrival);
  std::erase_if(arrivals_, [](const auto& each) { return std::isnan(each.second.heading); });
  for (const auto& each : arrivals_) to_search_.push_back(each.first);
  make_exact(true);
  for (auto& [number, arrival] : arrivals_) {
    const double before = switches_.branch(number);
    move_switch(number, arrival, 0);
    arrival.is_from_side = switches_.branch(number) != before;
  }
  follow_changes();
  if (state_.now() == span_.stop) return;  // what would happen just after is no part of the run
  // Where a condition goes next depends on the equations, and a switch on those inside it, which have lower numbers.
  for (const bool steers : {true, false}) {
    for (auto& [number, arrival] : arrivals_) {
      if (switches_.declaration(number).steers == steers) take_side(number, arrival);
    }
  }
  follow_changes();
}

void RangeEvents::move_switch(std::uint32_t number, const Arrival& arrival, double side) {
  const LoopSystem::Switches& declaration = switches_.declaration(number);
  if (arrival.miss < 0) return;
  if (std::isnan(arrival.breakpoint)) return reread(number);
  if (!declaration.is_zero_bound)
    return set_branch(number, declaration.identity.branch_beside(arrival.breakpoint, side));
  set_branch(number, arrival.breakpoint > 0 ? 1 : -1);
  if (arrival.breakpoint < 0) set_state(switches_.states_of(number).front(), 0);
}

/// A switch stays on its breakpoint if the solution stops there, or is pushed back. The next search shows if it leaves.
void RangeEvents::take_side(std::uint32_t number, Arrival& arrival) {
  move_switch(number, arrival, arrival.heading);
  const LoopSystem::Switches& declaration = switches_.declaration(number);
  if (!arrival.is_from_side || arrival.heading == 0 || declaration.is_zero_bound) return;
  if (!declaration.steers && arrivals_.size() == 1) return;
  const double onward = arrival.heading * switches_.rate(number, derivatives_);
  if (onward < 0 || (onward == 0 && !declaration.steers)) move_switch(number, arrival, arrival.heading = 0);
}

/// Takes the rounding of a crossing out of its state. A crossing that changes nothing else is left as it is.
void RangeEvents::make_exact(bool only_steering) {
  for (auto& [number, arrival] : arrivals_) {
    const LoopSystem::Switches& declaration = switches_.declaration(number);
    if (arrival.is_exact || std::isnan(arrival.breakpoint) || declaration.is_zero_bound) continue;
    if (only_steering && !declaration.steers) continue;
    arrival.is_exact = true;
    if (const auto exact = switches_.exact_state(number, arrival.breakpoint)) set_state(exact->first, exact->second);
  }
}

void RangeEvents::set_state(std::size_t i, double value) {
  if (state_[i] == value) return;
  state_.set(i, value);
  changed_.push_back(static_cast<std::uint32_t>(i));
}

void RangeEvents::set_branch(std::size_t number, double branch) {
  if (same_value(std::exchange(switches_.branch(number), branch), branch)) return;
  changed_.push_back(static_cast<std::uint32_t>(system_.size + number));
  to_search_.push_back(static_cast<std::uint32_t>(number));
}

/// A switch that has just crossed keeps its side, unless its argument has moved by more than the rounding.
void RangeEvents::reread(std::size_t number) {
  const double value = switches_.argument(number);
  if (const auto found = arrivals_.find(static_cast<std::uint32_t>(number)); found != arrivals_.end()) {
    if (std::abs(value - found->second.breakpoint) <= found->second.miss) return;
    if (!std::isnan(found->second.breakpoint)) found->second = {found->second.breakpoint, 0, -1, true};
  }
  set_branch(number, switches_.branch_at(number, value));
}

void RangeEvents::follow_changes() {
  to_read_.clear();
  for (; followed_ < changed_.size(); ++followed_) {
    const std::uint32_t slot = changed_[followed_];
    for (const std::uint32_t number : code_.switch_readers.of(slot)) reread(number);
    std::ranges::copy(code_.condition_readers.of(slot), std::back_inserter(to_read_));
  }
  sort_and_drop_repeats(to_read_);
  for (const std::uint32_t event : to_read_) agenda_.read_condition(event);
}

void RangeEvents::fire(std::size_t event) {
  observer_.before_firing(is_quiet_);
  changes_.clear();
  for (std::size_t k = 0; k < agenda_.reset_count(event); ++k) {
    for (const auto& [i, value] : agenda_.new_values(event, k)) {
      changes_.push_back({i, state_[i]});
      if (!arrivals_.empty()) set_states_.emplace_back(event, i);
      set_state(i, value);
    }
  }
  follow_changes();
  observer_.after_firing(event, changes_);
  const LoopSystem::EventRange& range = system_.range_of(event);
  if (range.shared.stops && stop_reason_.empty()) stop_reason_ = range.members.name_of(event);
}

/// A firing that reverses the motion through a breakpoint, as a bounce does, puts the switch back on the side that it
/// came from. So a rebound too small to see fires again, and is found to pile up.
void RangeEvents::turn_back() {
  for (const auto& [event, set] : set_states_) {
    for (const std::uint32_t state : code_.derivative_readers.of(set)) {
      for (const std::uint32_t number : code_.switch_readers.of(state)) {
        const auto found = arrivals_.find(number);
        if (found == arrivals_.end() || found->second.heading == 0 || switches_.declaration(number).is_zero_bound)
          continue;
        Arrival& arrival = found->second;
        const double rate = switches_.rate(number, derivatives_);
        if (!(rate * arrival.heading <= 0)) continue;
        reversals_[number] = {event, state_.now(), arrival.heading, rate};
        arrival.heading = rate == 0 ? 0 : -arrival.heading;
        set_branch(number, switches_.declaration(number).identity.branch_beside(arrival.breakpoint, arrival.heading));
      }
    }
  }
  set_states_.clear();
  follow_changes();
}

void RangeEvents::settle() {
  const bool has_action = agenda_.next_time() <= state_.now() + resolution();
  agenda_.note_time(state_.now() + resolution());
  for (bool is_first = true; agenda_.any_due();) {
    if (stalled_events_.contains(agenda_.next_due())) {
      agenda_.drop_stalled();
      continue;
    }
    const std::size_t event = agenda_.take_due();
    if (agenda_.reset_count(event) > 0 && std::exchange(is_first, false)) make_exact(false);
    fire(event);
    if (!agenda_.any_due()) turn_back();
  }
  set_states_.clear();
  is_settled_ = true;
  if (const auto& pile_up = agenda_.pile_up(); pile_up && stop_reason_.empty()) {
    stop_reason_ = "zeno";
    observer_.on_warning(
        "zeno",
        fmt::format(
            "the times of the event {} pile up at t = {}, so the run ends there; to go on, give the event an on_zeno",
            quote(system_.range_of(pile_up->first).members.name_of(pile_up->first)),
            rounded_text(pile_up->second, 10)));
  }
  if (!stop_reason_.empty()) throw StoppedByEvent();
  const bool was_in_step = state_.is_in_step();
  follow_disturbance();
  if (has_action && was_in_step) acts_on_all_ = !state_.is_in_step();
}

void RangeEvents::follow_disturbance() {
  const auto steers = [&](std::uint32_t slot) {
    return slot < system_.size || switches_.declaration(slot - system_.size).steers;
  };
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
  std::vector<std::uint32_t> moved = changed_;
  const bool must_be_whole = !locates_ || !system_.earlier.empty();
  if ((is_disturbed && must_be_whole) || !local_.follow(changed_, due, moved, renewals)) {
    leave_step();
    needs_restart_ = true;
    return;
  }
  for (const LocalIntegrator::Renewal& renewal : renewals) renewals_.push(renewal);
  for (const std::uint32_t slot : moved)
    std::ranges::copy(code_.switch_readers.of(slot), std::back_inserter(to_search_));
  sort_and_drop_repeats(to_search_);
  for (const std::uint32_t number : to_search_) switches_.search(number);
}

}  // namespace simrun::ode
