// An event that stops or turns the solution on its own bound, as a bounce does; and whether the rebound then shows.

#include <algorithm>

#include "ode/events/mode_state.hpp"

namespace simrun::ode {

/// NaN unless it is this rate alone that has taken a switch to a side: the solution has not come to it by moving.
double ModeState::push_on_breakpoint(const ActiveSwitch& active) {
  if (active.heading != 0 || !compiled_mode().steers_rhs(active.index)) return not_a_number;
  try_on_breakpoint(active);
  const double push = rate(active.index);
  end_trial();
  return push;
}

/// A switch whose argument an event left alone is still on its breakpoint, but may now be leaving it another way.
void ModeState::reconsider(ActiveSwitch& active, const Reset& reset, std::size_t event) {
  const double new_rate = rate(active.index);
  const auto& read = compiled_mode().rate(active.index).states;
  const auto& own = compiled_mode().switches()[active.index].code.states;
  const auto is_speed = [&](std::uint32_t k) {
    return std::ranges::binary_search(read, k) && !std::ranges::binary_search(own, k);
  };
  const bool holds_still = new_rate == 0 && std::ranges::any_of(reset.states, is_speed);
  if (same_value(new_rate, active.rate) && !holds_still && same_value(push_on_breakpoint(active), active.push)) return;
  const double heading = active.heading;
  // In a flight too short for the method, a ball can land while its velocity still points up. Reversing that must not
  // send it through the floor.
  const bool misled = heading * active.rate < 0 && heading * new_rate > 0;
  const bool could_turn = compiled_mode().is_read_by_trigger(active.index, event);  // no other event can pile up here
  const bool turned = could_turn && heading != 0 && (heading * new_rate <= 0 || misled);
  if (turned) turns_.push_back({active.surface.identity, heading, event, time_});
  active = active.reopened();
  active.heading = misled ? -heading : 0;
  active.seen_through = misled;
  active.was_turned = turned;
}

/// True if a crossing would trigger an event now.
bool ModeState::decides(std::size_t event, const Crossing& crossing) {
  const std::size_t i = crossing.index;
  const Switch& identity = compiled_mode().switches()[i].identity;
  const auto signal_on = [&](double side) {
    try_branch(i, identity.branch_beside(identity.nearest_breakpoint(argument(i)), side));
    const double signal = signals()[event];
    end_trial();
    return signal;
  };
  const double heading = crossing.exit.heading;
  if (dynamics_.system().events[event].trigger != Event::Trigger::when) return signal_on(1) != signal_on(-1);
  return signal_on(-heading) == 0 && (signal_on(heading) == 1 || signal_on(0) == 1);
}

std::optional<std::size_t> ModeState::failed_to_turn_back(std::span<const Crossing> crossings, double step_start) {
  std::erase_if(turns_, [&](const Reversal& turn) {
    // Forward Euler takes a whole step to move a body off the breakpoint where it was stopped.
    const auto i = compiled_mode().switches().find(turn.identity);
    const bool still_rests =
        turn.time == last_instant_ && i && turn.identity.kind == Switch::Kind::sign && detector().branch(*i) == 0;
    return !same_instant(turn.time, step_start) && !still_rests;
  });
  for (const Reversal& turn : turns_) {
    for (const Crossing& crossing : crossings) {
      const bool same_again =
          turn.identity == compiled_mode().switches()[crossing.index].identity && turn.heading == crossing.exit.heading;
      if (same_again && detector().stays_on_breakpoint(crossing) && decides(turn.event, crossing)) return turn.event;
    }
  }
  return std::nullopt;
}

}  // namespace simrun::ode
