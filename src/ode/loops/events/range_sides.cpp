// How a solution in loops leaves a switching surface. The rules are those of ode/events/side_selection.cpp, except that
// a tie of the rates is left to the next search, and not to higher rates.

#include <algorithm>

#include "core/sorted_set.hpp"
#include "ode/events/zero_crossing_detector.hpp"
#include "ode/loops/events/range_mode.hpp"

namespace simrun::ode {
namespace {

double side_led_to(double rate) { return static_cast<int>(rate > 0) - static_cast<int>(rate < 0); }

}  // namespace

/// Where a condition goes next depends on the equations, so the switches that steer them come first. A departure along
/// a tangent was seen under the old equations, so it waits for the next search if those have changed.
void RangeMode::choose_sides() {
  for (const SlidingMotion::Release& due : releases_) release(due);
  for (const auto& [number, arrival] : arrivals_) {
    if (!arrival.departs && !arrival.is_decided && switches_.declaration(number).steers)
      move(number, arrival, arrival.heading);
  }
  // Only what cannot recur without end counts as a change, and so not the trial of a departure that is then put off.
  const auto changes_equations = [&](std::uint32_t number) {
    return switches_.declaration(number).steers && !std::ranges::binary_search(tangents_, number);
  };
  const auto is_sliding = [&](const auto& each) { return sliding_.surface_of(each.first) != nullptr; };
  for (const bool is_steering : {true, false}) {
    decide_all(is_steering);
    if (is_steering) release_overdue();
    if (is_steering) reopen_surfaces();
    if (tangents_.empty()) continue;
    std::ranges::sort(tangents_);
    const bool is_stale = !releases_.empty() || std::ranges::any_of(moved_first_, changes_equations) ||
                          std::ranges::any_of(arrivals_, is_sliding);
    leave_along_tangents(is_stale);
    decide_all(is_steering);
  }
  empty_held_states();
}

/// The departure of a switch that holds another was also seen with that one still on its breakpoint.
void RangeMode::leave_along_tangents(bool is_stale) {
  std::set<std::size_t> moved;
  const auto has_moved = [&](std::uint32_t slot) { return moved.contains(slot); };
  for (const std::uint32_t number : std::exchange(tangents_, {})) {
    Arrival& arrival = arrivals_.at(number);
    const bool holds_another = std::ranges::any_of(switches_.slots_of(number), has_moved);
    if (is_stale || holds_another) {
      switches_.allow_dip(number, 0);  // or its departure would be found late
      --crossing_counts_[number];
      arrival.heading = 0;
      continue;
    }
    move(number, arrival, arrival.heading);
    if (arrival.heading != 0) moved.insert(system_.size + number);
  }
}

void RangeMode::release(const SlidingMotion::Release& due) {
  if (sliding_.surface_of(due.number) == nullptr) return;
  const SlidingSurface surface = leave_surface(due.number);
  const int count = count_crossing(due.number);
  for (const SlidingSurface::Member& member : surface.members)
    switches_.allow_dip(member.number, std::ldexp(4.0, count));
  take_side(surface, due.heading);
}

/// A choice of side may be more than a surface can hold against. Those made on its states must then be made again.
void RangeMode::release_overdue() {
  constexpr int max_rounds = 3;  // the next search finds any more
  for (int round = 0; round < max_rounds && !sliding_.empty(); ++round) {
    const std::vector<SlidingMotion::Release> overdue = sliding_.overdue_releases(changed_);
    if (overdue.empty()) return;
    for (const SlidingMotion::Release& due : overdue) {
      for (const std::uint32_t number : neighbours_of(due.number)) {
        const auto found = arrivals_.find(number);
        if (found != arrivals_.end()) found->second = {found->second.breakpoint, 0, found->second.miss};
      }
      release(releases_.emplace_back(due));
    }
    decide_all(true);
  }
}

void RangeMode::reopen_surfaces() {
  for (std::size_t k = 0; k < changed_.size() && !sliding_.empty(); ++k) {
    if (changed_[k] < system_.size) continue;
    const auto number = static_cast<std::uint32_t>(changed_[k] - system_.size);
    const LoopSystem::Switches& declaration = switches_.declaration(number);
    if (!declaration.steers || declaration.identity.kind != Switch::Kind::sign || switches_.branch(number) != 0 ||
        sliding_.surface_of(number) != nullptr)
      continue;
    std::vector<std::uint32_t> states = switches_.states_of(number);
    if (states.empty()) continue;
    sort_and_drop_repeats(states);
    const auto readers = code_.switch_readers.of(states.front());
    const auto met = std::ranges::find_if(readers, [&](std::uint32_t other) {
      // A slide that began at this instant has taken the switch into account.
      const SlidingSurface* const surface = sliding_.surface_of(other);
      return surface != nullptr && !arrivals_.contains(other) && std::ranges::equal(surface->held, states);
    });
    if (met == readers.end()) continue;
    const SlidingSurface surface = leave_surface(*met);
    take_side(surface, 0);
    for (const SlidingSurface::Member& member : surface.members) {
      if (const auto found = arrivals_.find(member.number); found != arrivals_.end()) found->second.is_decided = false;
    }
    arrivals_[number] = {0, 0, std::abs(switches_.argument(number))};
    decide_all(true);
  }
}

/// A choice may put an outer switch on a breakpoint, and that one has a higher number.
void RangeMode::decide_all(bool steers) {
  propagate();
  for (auto& [number, arrival] : arrivals_) {
    const LoopSystem::Switches& declaration = switches_.declaration(number);
    if (arrival.is_decided || declaration.steers != steers) continue;
    arrival.is_decided = true;
    if (!std::isnan(arrival.breakpoint) && !declaration.is_zero_bound) decide(number, arrival);
    propagate();
  }
}

void RangeMode::decide(std::uint32_t number, Arrival& arrival) {
  const LoopSystem::Switches& declaration = switches_.declaration(number);
  const bool is_alone = arrivals_.size() == 1 && releases_.empty() && !arrival.is_exact;
  // A long sum or a delayed value has no rate to ask, but only its curve. A departure may wait on a switch inside it.
  const bool has_only_curves = !switches_.is_local(number) && !arrival.departs;
  if (!declaration.steers && (is_alone || has_only_curves) && arrival.heading != 0)
    return move(number, arrival, arrival.heading);
  if (!declaration.steers && has_only_curves && !arrival.insists)
    return move(number, arrival, arrival.heading = side_led_to(switches_.trend(number)));
  const double side = arrival.heading == 0 && reads_emptied_state(number) ? 0 : side_led_to(rate(number));
  const bool carries_on = side * arrival.heading > 0;
  if (declaration.steers && !switches_.states_of(number).empty()) {
    if (!carries_on || arrival.departs || declaration.is_tested_for_equality) decide_in_flow(number, arrival);
    return;
  }
  if (!carries_on && arrival.insists) {
    move(number, arrival, 0);
    return tangents_.push_back(number);
  }
  if (!carries_on) arrival.heading = arrival.heading == 0 ? side : 0;
  move(number, arrival, arrival.heading);
}

/// The switches that may change on the same surface, and those that hold any of them.
std::set<std::uint32_t> RangeMode::neighbours_of(std::uint32_t number) const {
  const auto reader_count = [&](std::uint32_t i) { return code_.switch_readers.of(i).size(); };
  std::vector<std::uint32_t> slots{std::ranges::min(switches_.states_of(number), {}, reader_count)};
  std::set<std::uint32_t> neighbours;
  for (std::size_t next = 0; next < slots.size(); ++next) {
    for (const std::uint32_t other : code_.switch_readers.of(slots[next])) {
      if (sliding_.surface_of(other) == nullptr && neighbours.insert(other).second)
        slots.push_back(static_cast<std::uint32_t>(system_.size + other));
    }
  }
  neighbours.erase(number);
  // Those inside it have chosen their sides, as `abs` has in ceil(abs(x)).
  for (const std::uint32_t slot : switches_.slots_of(number)) {
    if (slot >= system_.size) neighbours.erase(static_cast<std::uint32_t>(slot - system_.size));
  }
  return neighbours;
}

/// 1 or -1 if the other switch has the same surface, facing the same way or not; 0 if its argument is flat here.
std::optional<double> RangeMode::orientation(std::uint32_t number, std::uint32_t other) {
  const RangeSwitches::Normal own = switches_.normal(number);
  const RangeSwitches::Normal others = switches_.normal(other);
  if (others.empty()) return 0;
  if (own.empty()) return std::nullopt;
  const double factor = others.begin()->second / own.begin()->second;
  const auto in_proportion = [&](const auto& a, const auto& b) {
    return a.first == b.first && std::abs(factor * a.second - b.second) <= 1e-9 * std::abs(b.second);
  };
  return std::ranges::equal(own, others, in_proportion) ? std::optional(side_led_to(factor)) : std::nullopt;
}

/// The switches that change on the surface become its members.
double RangeMode::rate_on_side(SlidingSurface& surface, const std::set<std::uint32_t>& neighbours, double side) {
  const std::uint32_t number = surface.number();
  std::map<std::uint32_t, double> kept{{number, exchange_branch(number, surface.members.front().branch(side))}};
  const auto is_tried = [&](std::uint32_t slot) { return slot >= system_.size && kept.contains(slot - system_.size); };
  for (const std::uint32_t other : neighbours) {
    const double value = switches_.argument(other);
    const bool is_outer = std::ranges::any_of(switches_.slots_of(other), is_tried);
    std::optional<double> breakpoint = breakpoint_near(other, value);
    if (const auto found = arrivals_.find(other); found != arrivals_.end() &&
                                                  !switches_.declaration(other).is_zero_bound &&
                                                  std::abs(value - found->second.breakpoint) <= found->second.miss)
      breakpoint = found->second.breakpoint;
    const std::optional<double> facing = breakpoint ? orientation(number, other) : std::nullopt;
    if (!breakpoint || !facing || (*facing == 0 && !is_outer)) {
      if (is_outer) kept[other] = exchange_branch(other, switches_.branch_at(other, breakpoint.value_or(value)));
      continue;
    }
    const double branch = switches_.declaration(other).identity.branch_beside(*breakpoint, *facing * side);
    kept[other] = exchange_branch(other, branch);
    if (*facing == 0) continue;
    auto member = std::ranges::find(surface.members, other, &SlidingSurface::Member::number);
    if (member == surface.members.end())
      member = surface.members.insert(member, {other, *breakpoint, {not_a_number, not_a_number, not_a_number}});
    member->branches[static_cast<std::size_t>(side + 1)] = branch;
  }
  const double result = rate(number);
  for (const auto& [tried, branch] : kept) exchange_branch(tried, branch);
  return result;
}

/// 1 or -1 for a side, 0 to stay on the breakpoint, or nothing to slide along it.
std::optional<double> RangeMode::side_in_flow(const Arrival& arrival, SlidingSurface& surface,
                                              const SideRates& rates) const {
  const auto any_member = [&](bool LoopSystem::Switches::* property) {
    return std::ranges::any_of(surface.members, [&](const SlidingSurface::Member& member) {
      return switches_.declaration(member.number).*property;
    });
  };
  const double heading = arrival.heading;
  const bool carries_on = heading * (heading > 0 ? rates.above : rates.below) > 0;
  // A side whose rate is 0 holds the solution too, if it has come from that side, or from neither.
  const auto holds = [&](double side, double inward) {
    return inward > 0 || (inward == 0 && (heading == 0 || (heading == -side && !arrival.departs)));
  };
  const bool may_slide = any_member(&LoopSystem::Switches::may_slide);
  if (rates.on == 0 && !arrival.insists) {
    // The user's own formula for the breakpoint, as in if(v == 0, ...), comes first.
    if (any_member(&LoopSystem::Switches::is_tested_for_equality)) return 0;
    if (!carries_on && !(rates.above < 0 && rates.below > 0 && rates.above != -rates.below)) return 0;
  }
  if (may_slide && holds(1, -rates.above) && holds(-1, rates.below) && rates.above < rates.below) return std::nullopt;
  if (may_slide && !arrival.departs && !carries_on && heading * (heading > 0 ? rates.below : rates.above) > 0 &&
      rates.on != 0 && rates.above * rates.below == 0) {
    surface.resting_side = heading;
    return std::nullopt;
  }
  if (heading != 0) return carries_on ? heading : 0;
  if ((rates.above > 0) != (rates.below < 0)) return rates.above > 0 ? 1 : -1;
  return side_led_to(rates.on);
}

void RangeMode::decide_in_flow(std::uint32_t number, Arrival& arrival) {
  const Switch& identity = switches_.declaration(number).identity;
  const auto beside = [&](double side) { return identity.branch_beside(arrival.breakpoint, side); };
  SlidingSurface surface{{{number, arrival.breakpoint, {beside(-1), beside(0), beside(1)}}}};
  const std::set<std::uint32_t> neighbours = neighbours_of(number);
  const SideRates rates{rate_on_side(surface, neighbours, -1), rate_on_side(surface, neighbours, 0),
                        rate_on_side(surface, neighbours, 1)};
  const std::optional<double> side = side_in_flow(arrival, surface, rates);
  if (!side) return slide(std::move(surface), rates);
  if (*side == 0 && arrival.insists) {
    move(number, arrival, 0);
    return tangents_.push_back(number);
  }
  take_side(surface, arrival.heading = *side);
}

void RangeMode::take_side(const SlidingSurface& surface, double side) {
  for (const SlidingSurface::Member& member : surface.members) {
    const double branch = member.branch(side);
    if (std::isnan(branch)) continue;  // it is on its breakpoint only on another side
    const double value = switches_.argument(member.number);
    Arrival& arrival = arrivals_.try_emplace(member.number, Arrival{member.breakpoint, 0, 0}).first->second;
    if (arrival.breakpoint != member.breakpoint) arrival = {member.breakpoint, 0, 0};
    arrival.miss = std::max(arrival.miss, std::abs(value - member.breakpoint));
    arrival.is_decided = true;
    if (side == 0) arrival.heading = 0;
    set_branch(member.number, branch);
  }
}

/// The branches are left as conditions are to read them.
void RangeMode::slide(SlidingSurface surface, const SideRates& rates) {
  if (recorder != nullptr && surface.resting_side == 0) recorder->on_obstacle("the loops slide along a switch");
  const double jump = rates.below - rates.above;
  surface.is_held_by_sign = std::abs(rates.above + rates.below - 2 * rates.on) <= 1e-9 * jump;
  const RangeSwitches::Normal normal = switches_.normal(surface.number());
  for (const std::uint32_t i : switches_.states_of(surface.number())) {
    surface.held.insert(i);
    if (normal.contains(i + 1)) observer_.on_sliding(i, surface.is_held_by_sign && normal.size() == 1);
  }
  take_side(surface, surface.resting_side);
  propagate();
  for (const SlidingSurface::Member& member : surface.members) switches_.set_sliding(member.number, true);
  sliding_.add(std::move(surface));
}

}  // namespace simrun::ode
