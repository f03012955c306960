#pragma once

#include "ode/loops/events/range_observers.hpp"
#include "ode/loops/events/range_switches.hpp"
#include "ode/loops/events/sliding_motion.hpp"

namespace simrun::ode {

/// What `ModeState` is to an unrolled system: at an instant, it decides on which side of its breakpoint each switch
/// goes on, or that the solution slides. It touches only what reads a slot that has changed.
///
/// Where rates cannot tell, a switch stays on its breakpoint. The next search then shows at once if it leaves.
class RangeMode {
 public:
  RangeMode(const CompiledRanges& code, const LoopSystem& system, PiecewiseState& state, RangeSwitches& switches,
            SlidingMotion& sliding, FiringObserver& observer)
      : system_(system), code_(code), state_(state), switches_(switches), sliding_(sliding), observer_(observer) {}

  /// Takes the crossings and the releases that are due within the `resolution` of the time.
  void begin_instant(double resolution, double step_length);
  /// Puts the crossing switches on their breakpoints. With `snaps_all`, even one that steers nothing is made exact.
  void arrive(bool snaps_all);
  void choose_sides();
  /// Takes the rounding of the crossings out of their states.
  void snap(bool only_steering);
  void set_state(std::size_t i, double value);
  /// Puts on 0 a nonnegative state that a step has taken below it.
  void clip_state(std::size_t i);
  /// For a switch whose argument may have jumped, by more than a rounding.
  void follow_jump(std::uint32_t number, double before) {
    levels_.try_emplace(number, before);
    moved_first_.push_back(number);
    reread(number, true);
  }
  /// Brings the switches up to date. Returns the slots that have changed since the last call.
  std::span<const std::uint32_t> take_changes();
  /// A firing that reverses the motion through a breakpoint, as a bounce does, puts the switch back on the side that it
  /// came from. So a rebound too small to see fires again, and is found to pile up.
  void turn_back(std::size_t event, std::uint32_t set);
  /// A switch that has come to rest on its breakpoint during a slide may lie on the same surface, and then changes the
  /// equations beside it. So the two are decided again together.
  void reopen_surfaces();

  /// What `read` gives while the switches in an event's condition are back on the breakpoints that they have reached.
  double on_breakpoints(std::size_t event, const std::function<double()>& read);

  bool has_arrivals() const { return !arrivals_.empty(); }
  /// True if the event's last rebound was too small to see.
  bool is_stalled(std::size_t event) const { return stalled_events_.contains(event); }
  /// The slots that have changed at this instant, and the switches that must be searched again.
  const std::vector<std::uint32_t>& changed() const { return changed_; }
  const std::vector<std::uint32_t>& to_search() const { return to_search_; }

  ChangeObserver* recorder = nullptr;

 private:
  /// A switch that is on a breakpoint at this instant.
  struct Arrival {
    double breakpoint;  ///< NaN if it has jumped, or has since been moved away
    double heading;
    double miss;           ///< how far rounding has left the argument from it
    bool departs = false;  ///< it was resting on the breakpoint
    bool insists = false;  ///< it departs, or has been left there once and the search has found it leaving
    bool is_exact = false;
    bool is_decided = false;
  };
  /// An event has turned a switch back from a breakpoint that it was passing.
  struct Reversal {
    std::size_t event;
    double time;
    double heading;
    double rate;  ///< of the argument, after the event
  };
  /// Of a switch's argument, under the equations below its surface, on it and above it.
  struct SideRates {
    double below;
    double on;
    double above;
  };

  double rate(std::uint32_t number);
  bool waits_for_inner_switch(const RangeSwitches::Crossing& crossing) const;
  void judge_rebound(const RangeSwitches::Crossing& crossing, double step_length);
  int count_crossing(std::uint32_t number);
  void note_levels(std::size_t slot);
  void change_state(std::size_t i, double value);
  void snap_state(std::uint32_t i, double value);
  double exchange_branch(std::uint32_t number, double branch);
  void set_branch(std::uint32_t number, double branch);
  void move(std::uint32_t number, const Arrival& arrival, double side);
  std::optional<double> breakpoint_near(std::uint32_t number, double value);
  void reread(std::uint32_t number, bool is_by_inner_switch);
  bool is_still_on_breakpoint(std::uint32_t number, const Arrival& arrival, double value);
  bool stays_on_surface(std::uint32_t number);
  SlidingSurface leave_surface(std::uint32_t number);
  void propagate();

  // These are in range_zero_bounds.cpp.
  bool is_emptied(std::uint32_t i);
  bool reads_emptied_state(std::uint32_t number);
  bool is_dip(std::uint32_t number);
  void empty_held_states();

  // These are in range_sides.cpp.
  void release(const SlidingMotion::Release& due);
  void release_overdue();
  void leave_along_tangents(bool is_stale);
  void decide_all(bool steers);
  void decide(std::uint32_t number, Arrival& arrival);
  void decide_in_flow(std::uint32_t number, Arrival& arrival);
  std::set<std::uint32_t> neighbours_of(std::uint32_t number) const;
  std::optional<double> orientation(std::uint32_t number, std::uint32_t other);
  double rate_on_side(SlidingSurface& surface, const std::set<std::uint32_t>& neighbours, double side);
  std::optional<double> side_in_flow(const Arrival& arrival, SlidingSurface& surface, const SideRates& rates) const;
  void take_side(const SlidingSurface& surface, double side);
  void slide(SlidingSurface surface, const SideRates& rates);

  const LoopSystem& system_;
  const CompiledRanges& code_;
  PiecewiseState& state_;
  RangeSwitches& switches_;
  SlidingMotion& sliding_;
  FiringObserver& observer_;
  std::map<std::uint32_t, Reversal> reversals_;
  /// How often each switch has crossed since a time that is all but now.
  std::map<std::uint32_t, int> crossing_counts_;
  double counted_since_ = -infinity;

  // Of the present instant.
  double resolution_ = 0;
  bool has_set_states_ = false;
  std::map<std::uint32_t, Arrival> arrivals_;
  std::map<std::uint32_t, double> levels_;  ///< the arguments of sliding switches, before what they read changed
  std::vector<SlidingMotion::Release> releases_;
  std::vector<std::uint32_t> moved_first_;  ///< the switches that cross or jump, and do not only follow others
  std::vector<std::uint32_t> tangents_;     ///< departures that no rate bears out
  std::vector<std::uint32_t> changed_;
  std::size_t propagated_ = 0;  ///< how many of those the switches have seen
  std::size_t taken_ = 0;
  std::vector<std::uint32_t> to_search_;
  std::set<std::size_t> stalled_events_;
};

}  // namespace simrun::ode
