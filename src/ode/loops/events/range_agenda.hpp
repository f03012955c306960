#pragma once

#include <map>
#include <queue>
#include <set>
#include <unordered_map>

#include "ode/events/event_scheduler.hpp"
#include "ode/events/zeno_detector.hpp"
#include "ode/loops/events/compiled_ranges.hpp"
#include "ode/loops/events/piecewise_state.hpp"

namespace simrun::ode {

/// The triggers of ranges of events, their actions that are due or pending, and what those do. The order is that of
/// `EventAgenda` for events with no priority.
class RangeAgenda {
 public:
  struct NewValue {
    std::uint32_t state;
    double value;
  };

  RangeAgenda(const CompiledRanges& code, const StepperSetup& small, LoopRhs& rhs, PiecewiseState& state);

  /// Reads all the conditions, as a loop, between steps. At the start, only those with `at_start` are triggered.
  void read_conditions(bool is_start);
  void read_condition(std::size_t event) { note_signal(event, conditions_(event)); }
  void begin_instant();
  /// Makes due all that waits for no later than `time`.
  void note_time(double time);
  /// When something is next due by the clock, or never.
  double next_time() const;

  bool any_due() const { return !due_.empty(); }
  std::size_t next_due() const { return due_.top(); }
  /// Takes that one away unfired, as a pile-up.
  void drop_stalled();
  /// It is counted as fired, and the run fails if the instant seems to have no end.
  std::size_t take_due();
  std::size_t reset_count(std::size_t event) const { return system_.range_of(event).resets.size(); }
  /// What reset k of an event does now. Valid until the next call.
  std::span<const NewValue> new_values(std::size_t event, std::size_t k);

  const std::vector<EventRecord>& records() const { return records_; }
  /// An event whose times have been found to pile up, and their limit.
  const std::optional<std::pair<std::size_t, double>>& pile_up() const { return pile_up_; }

 private:
  struct Range {
    EventSchedule schedule;
    std::uint64_t ticks;
    PointEvaluator delays;
    std::vector<std::vector<PointEvaluator>> resets;
  };
  struct Action {
    auto operator<=>(const Action&) const = default;

    double time;
    std::size_t event;
    bool is_trigger;  ///< of an event with a time of its own
  };
  template <class Item>
  using LeastFirst = std::priority_queue<Item, std::vector<Item>, std::greater<>>;

  std::size_t position_of(const LoopSystem::EventRange& range) const {
    return static_cast<std::size_t>(&range - system_.events.data());
  }
  std::string name_of(std::size_t event) const { return system_.range_of(event).members.name_of(event); }
  void note_signal(std::size_t event, double signal);
  void trigger(std::size_t event);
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
  std::set<std::size_t> triggered_now_;  ///< events with `crosses`
  LeastFirst<Action> pending_;
  LeastFirst<std::size_t> due_;
  std::size_t cascade_ = 0;
  std::vector<NewValue> new_values_;
  std::map<std::array<std::size_t, 3>, RandomStream> streams_;  ///< by the draw, the event and the state
  std::vector<EventRecord> records_;
  std::vector<double> gaps_;  ///< between the last two firings of each event
  std::vector<std::uint64_t> last_instants_;
  std::uint64_t instant_ = 0;
  std::unordered_map<std::size_t, ZenoDetector> closing_in_;  ///< only the events whose gaps are shrinking
  std::optional<std::pair<std::size_t, double>> pile_up_;
};

}  // namespace simrun::ode
