// Where nonnegative states in loops are at 0, by their inflow and not only by their computed values.

#include <algorithm>

#include "ode/loops/events/range_mode.hpp"

namespace simrun::ode {

void RangeMode::clip_state(std::size_t i) {
  note_levels(i);
  change_state(i, 0);
}

bool RangeMode::is_emptied(std::uint32_t i) {
  return system_.is_nonnegative(i) && state_[i] <= std::abs(sliding_.derivative(i)) * resolution_;
}

/// A nonnegative state that has come to 0 falls no further, though it may not yet be held. The rate of a trigger that
/// reads it then says nothing.
bool RangeMode::reads_emptied_state(std::uint32_t number) {
  return switches_.reads_clamped(number) &&
         std::ranges::any_of(switches_.states_of(number), [this](std::uint32_t i) { return is_emptied(i); });
}

/// True if a trigger's switch has come to its breakpoint only by the method's error, which has taken a state to 0
/// while its inflow is positive. The end of a local inflow is located, and the switch arrives then.
bool RangeMode::is_dip(std::uint32_t number) {
  const LoopSystem::Switches& declaration = switches_.declaration(number);
  if (!system_.has_sharp_zero_bounds || has_set_states_ || declaration.steers ||
      declaration.identity.kind != Switch::Kind::sign)
    return false;
  const std::vector<std::uint32_t> states = switches_.states_of(number);
  return states.size() == 1 && is_emptied(states.front()) &&
         code_.derivatives[code_.derivatives.find(states.front()).function].is_local &&
         sliding_.derivative(states.front()) > 0 && switches_.branch(number) * rate(number) > 0;
}

/// A state counts as held until it is some tolerances above 0. If its inflow ends before that, it is put back on 0, or
/// it would stay where it is.
void RangeMode::empty_held_states() {
  if (std::ranges::none_of(system_.switches, &LoopSystem::Switches::is_zero_bound)) return;
  for (const std::uint32_t changed : std::vector(changed_)) {  // a copy, as each snap adds to them
    if (changed < system_.size) continue;
    const std::size_t number = changed - system_.size;
    if (!switches_.declaration(number).steers || switches_.branch(number) > 0) continue;
    for (const std::uint32_t slot : switches_.slots_of(number)) {
      const std::size_t bound = slot - system_.size;
      if (slot < system_.size || !switches_.declaration(bound).is_zero_bound || switches_.branch(bound) > 0) continue;
      const std::uint32_t i = switches_.states_of(bound).front();
      if (state_[i] != 0 && sliding_.derivative(i) == 0) snap_state(i, 0);
    }
  }
}

}  // namespace simrun::ode
