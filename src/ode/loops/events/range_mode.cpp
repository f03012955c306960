#include "ode/loops/events/range_mode.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "ode/events/zero_crossing_detector.hpp"

namespace simrun::ode {

double RangeMode::rate(std::uint32_t number) {
  return switches_.rate(number, [this](std::size_t i) { return sliding_.derivative(i); });
}

/// True for a switch that has just left its breakpoint, and seems to rest there only by the branch of one that crosses
/// now.
bool RangeMode::waits_for_inner_switch(const RangeSwitches::Crossing& crossing) const {
  if (!crossing.is_at_rest || !crossing_counts_.contains(crossing.number)) return false;
  return std::ranges::any_of(switches_.slots_of(crossing.number), [&](std::uint32_t slot) {
    return slot >= system_.size && arrivals_.contains(static_cast<std::uint32_t>(slot - system_.size));
  });
}

void RangeMode::begin_instant(double resolution, double step_length) {
  resolution_ = resolution;
  has_set_states_ = false;
  arrivals_.clear();
  levels_.clear();
  releases_.clear();
  moved_first_.clear();
  stalled_events_.clear();
  changed_.clear();
  propagated_ = taken_ = 0;
  to_search_.clear();
  if (state_.now() - counted_since_ > 1e4 * resolution) {
    crossing_counts_.clear();
    counted_since_ = state_.now();
  }
  while (sliding_.next_time() <= state_.now() + resolution) releases_.push_back(sliding_.take_next());
  while (switches_.next_time() <= state_.now() + resolution) {
    const RangeSwitches::Crossing crossing = switches_.take_next();
    const std::uint32_t number = crossing.number;
    // A rate can lead off a breakpoint too slowly for the step to show it. The rate has then had its say.
    const auto earlier = crossing_counts_.find(number);
    if (crossing.is_at_rest && earlier != crossing_counts_.end() && earlier->second > 2) continue;
    if (is_dip(number)) continue;
    to_search_.push_back(number);
    if (waits_for_inner_switch(crossing)) continue;
    const bool departs = switches_.declaration(number).identity.kind == Switch::Kind::sign &&
                         switches_.branch(number) == 0 && crossing.heading != 0;
    const bool is_repeated = count_crossing(number) > 1 && crossing.heading != 0;
    arrivals_[number] = {crossing.breakpoint, crossing.heading,
                         std::abs(switches_.argument(number) - crossing.breakpoint), departs, departs || is_repeated};
    moved_first_.push_back(number);
    if (departs && !is_repeated) switches_.allow_dip(number, 4);
    judge_rebound(crossing, step_length);
    if (recorder != nullptr) recorder->on_crossing(number, departs || is_repeated);
  }
}

/// A switch that an event has turned back, and that soon crosses again from no further than rounding, is a pile-up.
void RangeMode::judge_rebound(const RangeSwitches::Crossing& crossing, double step_length) {
  const auto found = reversals_.find(crossing.number);
  if (found == reversals_.end()) return;
  const Reversal reversal = found->second;
  reversals_.erase(found);
  const double gap = state_.now() - reversal.time;
  double size = 0;
  for (const std::size_t i : switches_.states_of(crossing.number)) size = std::max(size, std::abs(state_[i]));
  const bool is_soon = gap <= 1e-3 * (std::abs(state_.now()) + step_length);
  if (crossing.heading == reversal.heading && is_soon && std::abs(reversal.rate) * gap <= 64 * epsilon * size)
    stalled_events_.insert(reversal.event);
}

/// A switch that goes to and fro at one time may stray from its branch by more and more of the step's error.
int RangeMode::count_crossing(std::uint32_t number) {
  constexpr int max_exact = 3;
  constexpr int max_crossings = 40;
  const int count = ++crossing_counts_[number];
  if (count > max_exact && (switches_.declaration(number).steers || !switches_.is_local(number)))
    switches_.allow_dip(number, std::ldexp(1.0, count - max_exact));
  if (count <= max_crossings) return count;
  const std::vector<std::uint32_t> states = switches_.states_of(number);
  fail_run(fmt::format(
      "at t = {} a switch{} changes back and forth without end, and sliding along it is not possible; "
      "smooth it, as tanh(v/0.001) does for sign(v)",
      rounded_text(state_.now(), 10), states.empty() ? "" : " that reads " + system_.name_of(states.front())));
}

void RangeMode::arrive(bool snaps_all) {
  snap(!snaps_all);
  for (const auto& [number, arrival] : arrivals_)
    std::isnan(arrival.breakpoint) ? reread(number, false) : move(number, arrival, 0);
}

void RangeMode::move(std::uint32_t number, const Arrival& arrival, double side) {
  const LoopSystem::Switches& declaration = switches_.declaration(number);
  if (std::isnan(arrival.breakpoint)) return;
  if (!declaration.is_zero_bound)
    return set_branch(number, declaration.identity.branch_beside(arrival.breakpoint, side));
  set_branch(number, arrival.breakpoint > 0 ? 1 : -1);
  if (arrival.breakpoint <= 0) snap_state(switches_.states_of(number).front(), 0);
}

void RangeMode::snap(bool only_steering) {
  for (auto& [number, arrival] : arrivals_) {
    const LoopSystem::Switches& declaration = switches_.declaration(number);
    if (arrival.is_exact || std::isnan(arrival.breakpoint) || declaration.is_zero_bound) continue;
    if (only_steering && !declaration.steers) continue;
    arrival.is_exact = true;
    if (const auto exact = switches_.exact_state(number, arrival.breakpoint))
      snap_state(static_cast<std::uint32_t>(exact->first), exact->second);
  }
}

void RangeMode::snap_state(std::uint32_t i, double value) {
  change_state(i, value);
  if (recorder != nullptr) recorder->on_snap(i);
}

void RangeMode::set_state(std::size_t i, double value) {
  has_set_states_ = true;
  note_levels(i);
  change_state(i, value);
}

/// The solution drifts off a curved surface by its error, so a jump is measured from where it was.
void RangeMode::note_levels(std::size_t slot) {
  if (sliding_.empty()) return;
  for (const std::uint32_t number : code_.switch_readers.of(slot)) {
    if (sliding_.surface_of(number) != nullptr) levels_.try_emplace(number, switches_.argument(number));
  }
}

void RangeMode::change_state(std::size_t i, double value) {
  if (state_[i] == value) return;
  state_.set(i, value);
  changed_.push_back(static_cast<std::uint32_t>(i));
}

double RangeMode::exchange_branch(std::uint32_t number, double branch) {
  if (code_.is_summed[system_.size + number]) state_.forget_nonlocal_inputs();
  return std::exchange(switches_.branch(number), branch);
}

void RangeMode::set_branch(std::uint32_t number, double branch) {
  if (same_value(switches_.branch(number), branch)) return;
  note_levels(system_.size + number);
  if (recorder != nullptr) recorder->before_branch(number);
  exchange_branch(number, branch);
  if (recorder != nullptr) recorder->after_branch(number);
  changed_.push_back(static_cast<std::uint32_t>(system_.size + number));
  to_search_.push_back(number);
}

/// The instant itself is placed only to a few roundings of the time, and the argument moves meanwhile.
std::optional<double> RangeMode::breakpoint_near(std::uint32_t number, double value) {
  const LoopSystem::Switches& declaration = switches_.declaration(number);
  const double breakpoint = declaration.identity.nearest_breakpoint(value);
  const double miss = std::abs(value - breakpoint);
  if (declaration.is_zero_bound || std::isnan(miss)) return std::nullopt;
  const auto motion = [&] {
    return switches_.is_local(number) ? std::abs(rate(number)) * resolution_
                                      : switches_.search_error(number, resolution_);
  };
  const bool is_near = miss == 0 || miss <= 8 * switches_.noise(number) + motion();
  return is_near ? std::optional(breakpoint) : std::nullopt;
}

/// A set can multiply the rounding of a crossing, as one of y does in x*y.
bool RangeMode::is_still_on_breakpoint(std::uint32_t number, const Arrival& arrival, double value) {
  const double miss = std::abs(value - arrival.breakpoint);
  return miss <= arrival.miss ||
         (arrival.heading != 0 && miss <= 1e6 * arrival.miss && breakpoint_near(number, value) == arrival.breakpoint);
}

/// A jump of more than a rounding ends the slide.
bool RangeMode::stays_on_surface(std::uint32_t number) {
  const auto level = levels_.find(number);
  if (level == levels_.end()) return true;
  const double jump = std::abs(switches_.argument(number) - level->second);
  return jump <= 1e3 * switches_.noise(number) + std::abs(rate(number)) * resolution_;
}

SlidingSurface RangeMode::leave_surface(std::uint32_t number) {
  SlidingSurface surface = sliding_.remove(number);
  for (const SlidingSurface::Member& member : surface.members) {
    switches_.set_sliding(member.number, false);
    to_search_.push_back(member.number);
  }
  return surface;
}

/// A switch that has just crossed keeps its side, unless its argument has moved by more than the rounding. Where an
/// inner switch is continuous, its rounding must not carry the outer one across a breakpoint.
void RangeMode::reread(std::uint32_t number, bool is_by_inner_switch) {
  if (sliding_.surface_of(number) != nullptr) {
    if (stays_on_surface(number)) return;
    for (const SlidingSurface::Member& member : leave_surface(number).members) reread(member.number, true);
    return;
  }
  const double value = switches_.argument(number);
  const auto found = arrivals_.find(number);
  if (value == 0 && !is_by_inner_switch && found == arrivals_.end() && is_dip(number)) return;
  // The step says nothing of where a switch goes once one inside it has changed.
  if (found != arrivals_.end() && is_by_inner_switch && !found->second.is_decided)
    found->second = {.breakpoint = found->second.breakpoint,
                     .heading = 0,
                     .miss = found->second.miss,
                     .is_exact = found->second.is_exact};
  if (found != arrivals_.end() && is_still_on_breakpoint(number, found->second, value)) return;
  if (const auto breakpoint = is_by_inner_switch ? breakpoint_near(number, value) : std::nullopt) {
    if (found != arrivals_.end() && found->second.breakpoint == *breakpoint) return;
    to_search_.push_back(number);
    const bool was_on_another = found != arrivals_.end() && !std::isnan(found->second.breakpoint);
    const Arrival& arrival = arrivals_[number] = {*breakpoint, 0, std::abs(value - *breakpoint)};
    // One that has left this breakpoint at an earlier round of the same instant is not read on it again.
    const bool is_again = !crossing_counts_.try_emplace(number, 0).second && !has_set_states_ && !was_on_another;
    const Interval band = switches_.declaration(number).identity.extent(switches_.branch(number));
    if (!is_again || !band.contains(*breakpoint)) move(number, arrival, 0);
    return;
  }
  if (found != arrivals_.end()) {
    // Conditions have read it on its breakpoint, so this is a change even if it had been heading for the same branch.
    if (!std::isnan(found->second.breakpoint)) changed_.push_back(static_cast<std::uint32_t>(system_.size + number));
    found->second = {not_a_number, 0, 0};
  }
  set_branch(number, switches_.branch_at(number, value));
}

/// A switch that is inside another has the lower number, and so is read first.
void RangeMode::propagate() {
  if (propagated_ == changed_.size()) return;
  for (std::map<std::uint32_t, bool> pending;;) {
    for (; propagated_ < changed_.size(); ++propagated_) {
      const std::uint32_t slot = changed_[propagated_];
      for (const std::uint32_t number : code_.switch_readers.of(slot)) pending[number] |= slot >= system_.size;
    }
    if (pending.empty()) return;
    const auto [number, is_by_inner_switch] = *pending.begin();
    pending.erase(pending.begin());
    reread(number, is_by_inner_switch);
  }
}

std::span<const std::uint32_t> RangeMode::take_changes() {
  propagate();
  return std::span(changed_).subspan(std::exchange(taken_, changed_.size()));
}

double RangeMode::on_breakpoints(std::size_t event, const std::function<double()>& read) {
  const LoopPoint point = code_.conditions.find(event);
  std::vector<std::uint32_t> slots;
  for (const Access& input : code_.conditions[point.function].inputs) {
    if (const auto slot = slot_of(system_, input, point.at)) slots.push_back(static_cast<std::uint32_t>(*slot));
  }
  std::map<std::uint32_t, std::vector<std::uint32_t>> inputs;  // of the switches that it holds, at any depth
  for (std::size_t next = 0; next < slots.size(); ++next) {
    const auto number = static_cast<std::uint32_t>(slots[next] - system_.size);
    if (slots[next] >= system_.size && !inputs.contains(number))
      std::ranges::copy(inputs[number] = switches_.slots_of(number), std::back_inserter(slots));
  }
  std::map<std::uint32_t, double> kept;
  const auto is_tried = [&](std::uint32_t slot) { return slot >= system_.size && kept.contains(slot - system_.size); };
  for (const auto& [number, its_slots] : inputs) {
    if (sliding_.surface_of(number) != nullptr || switches_.declaration(number).is_zero_bound) continue;
    const auto found = arrivals_.find(number);
    double at = found != arrivals_.end() ? found->second.breakpoint : not_a_number;
    if (std::ranges::any_of(its_slots, is_tried)) {
      const double value = switches_.argument(number);
      if (std::isnan(at) || std::abs(value - at) > found->second.miss)
        at = breakpoint_near(number, value).value_or(value);
    }
    const double branch = switches_.branch_at(number, at);
    if (!std::isnan(at) && branch != switches_.branch(number)) kept[number] = exchange_branch(number, branch);
  }
  const double result = read();
  for (const auto& [number, branch] : kept) exchange_branch(number, branch);
  return result;
}

void RangeMode::turn_back(std::size_t event, std::uint32_t set) {
  bool has_reopened = false;
  for (const std::uint32_t state : code_.derivative_readers.of(set)) {
    for (const std::uint32_t number : code_.switch_readers.of(state)) {
      const auto found = arrivals_.find(number);
      if (found == arrivals_.end() || found->second.heading == 0 || switches_.declaration(number).is_zero_bound ||
          sliding_.surface_of(number) != nullptr)
        continue;
      Arrival& arrival = found->second;
      const double new_rate = rate(number);
      if (!(new_rate * arrival.heading <= 0)) continue;
      reversals_[number] = {event, state_.now(), arrival.heading, new_rate};
      arrival.heading = new_rate == 0 ? 0 : -arrival.heading;
      move(number, arrival, arrival.heading);
      // The equations on that side may push it back.
      if (switches_.declaration(number).may_slide) arrival = {arrival.breakpoint, 0, arrival.miss};
      has_reopened = has_reopened || !arrival.is_decided;
    }
  }
  if (has_reopened) decide_all(true);
}

}  // namespace simrun::ode
