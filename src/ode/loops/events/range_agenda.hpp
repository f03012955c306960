#pragma once

#include <map>
#include <queue>
#include <set>
#include <unordered_map>

#include "ode/events/event_scheduler.hpp"
#include "ode/events/zeno_detector.hpp"
#include "ode/loops/events/compiled_ranges.hpp"
#include "ode/loops/events/piecewise_state.hpp"
#include "ode/loops/events/range_observers.hpp"

namespace simrun::ode {

/// The triggers of ranges of events, their actions that are due or pending, and what those do. The order is that of
/// `EventAgenda`.
class RangeAgenda {
 public:
  struct Firing {
    bool operator<(const Firing& other) const {
      return std::pair(event, serial) < std::pair(other.event, other.serial);
    }

    std::size_t event = 0;
    std::uint64_t serial = 0;  ///< of its trigger
    bool is_at_limit = false;  ///< it is the event's `on_zeno`
    bool by_sides = false;     ///< it was the sides, and not the breakpoints, that triggered it
  };

  RangeAgenda(const CompiledRanges& code, const StepperSetup& small, LoopRhs& rhs, PiecewiseState& state);

  /// Reads all the conditions, as a loop, between steps. At the start, only those with `at_start` are triggered.
  void read_conditions(bool is_start);
  /// `by_sides` is true if only the sides that switches go on to have changed.
  void read_condition(std::size_t event, bool by_sides);
  double condition(std::size_t event) { return conditions_(event); }
  /// After a set, `signal` is the condition with its switches back on their breakpoints. Returns false if the sides
  /// give another, which is to be read once no event is due.
  bool note_breakpoints(std::size_t event, double signal);
  void begin_instant();
  void end_instant() { cancel_lapsed(); }
  /// Makes due all that waits for no later than `time`.
  void note_time(double time);
  /// When something is next due by the clock, or never.
  double next_time();

  bool any_due();
  /// One must be due.
  Firing take_due();
  /// The run fails if the instant seems to have no end.
  void count(const Firing& firing);
  /// For a firing that is dropped, because the rebound from the last was too small to see.
  void note_stall(std::size_t event) { pile_ups_.try_emplace(event, state_.now()); }
  const LoopSystem::EventRange::Resets& resets_of(const Firing& firing) const {
    const LoopSystem::EventRange& range = system_.range_of(firing.event);
    return firing.is_at_limit ? range.on_zeno : range.resets;
  }
  /// What reset k of a firing does now. Valid until the next call.
  std::span<const NewValue> new_values(const Firing& firing, std::size_t k);

  const std::vector<EventRecord>& records() const { return records_; }
  /// An event whose times have been found to pile up, and their limit.
  std::optional<std::pair<std::size_t, double>> take_pile_up();

  ChangeObserver* recorder = nullptr;

 private:
  using ResetEvaluators = std::vector<std::vector<PointEvaluator>>;
  struct Range {
    EventSchedule schedule;
    std::uint64_t ticks;
    PointEvaluator times;
    PointEvaluator delays;
    PointEvaluator priorities;
    ResetEvaluators resets;
    ResetEvaluators on_zeno;
  };
  /// An action that waits, or else the next trigger of an event that has times of its own.
  struct Pending {
    auto operator<=>(const Pending&) const = default;

    double time;
    std::size_t event;
    std::uint64_t serial;  ///< 0 for a trigger
    std::size_t tick;
  };

  Range& own_range(std::size_t event) {
    return ranges_[static_cast<std::size_t>(&system_.range_of(event) - system_.events.data())];
  }
  std::string name_of(std::size_t event) const { return system_.range_of(event).members.name_of(event); }
  std::vector<double> times_of(std::size_t event);
  void schedule_times(std::size_t event);
  void schedule_tick(std::size_t event, std::size_t tick);
  void note_signal(std::size_t event, double signal, bool by_sides);
  void trigger(std::size_t event, ChangeObserver::Tick tick, bool by_sides = false);
  void make_due(const Firing& firing);
  void cancel_lapsed();
  bool is_cancelled(std::size_t event, std::uint64_t serial) const;
  double priority_of(std::size_t event);
  double draw_for_tie();
  void rank_fixed_priorities();
  std::set<Firing>::iterator most_urgent();
  void draw(const LoopSystem::EventRange::Assignments& assignments, std::size_t event, std::size_t state);
  void watch_for_pile_up(std::size_t event);

  const LoopSystem& system_;
  TimeSpan span_;
  RandomKey key_;
  LoopRhs& rhs_;
  PiecewiseState& state_;
  LoopRunner all_conditions_;
  PointEvaluator conditions_;
  std::vector<Range> ranges_;
  std::vector<double> signals_;
  std::vector<double> new_signals_;
  std::vector<bool> is_due_;
  std::set<std::size_t> at_zero_;                 ///< events with `crosses` that have gone on from 0 at this instant
  std::map<std::size_t, double> on_breakpoints_;  ///< the signals there, of events that have since read the sides
  std::priority_queue<Pending, std::vector<Pending>, std::greater<>> pending_;
  std::set<Firing> due_;                                 ///< those with no priority
  std::set<Firing> prioritized_;                         ///< the others
  std::set<std::tuple<double, double, Firing>> ranked_;  ///< or by minus a fixed priority, and a draw
  std::uint64_t triggers_ = 0;
  std::optional<RandomStream> ties_;
  std::vector<std::size_t> lapsed_;  ///< events that are not persistent, and whose conditions have turned false
  bool is_firing_ = false;           ///< an event has fired at this instant
  std::unordered_map<std::size_t, std::uint64_t> cancelled_;       ///< the last serial number that is void
  std::unordered_map<std::uint64_t, std::vector<NewValue>> held_;  ///< values from the trigger, by serial number
  std::size_t cascade_ = 0;
  std::vector<NewValue> new_values_;
  std::map<std::array<std::size_t, 3>, RandomStream> streams_;  ///< by the draw, the event and the state
  std::vector<EventRecord> records_;
  std::vector<double> gaps_;  ///< between the last two firings of each event
  std::vector<std::uint64_t> last_instants_;
  std::uint64_t instant_ = 0;
  std::unordered_map<std::size_t, ZenoDetector> closing_in_;  ///< only the events whose gaps are shrinking
  std::map<std::size_t, double> pile_ups_;
};

}  // namespace simrun::ode
