#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/time_grid.hpp"
#include "ode/observer.hpp"
#include "ode/system.hpp"

namespace simrun::ode {

struct EventRecord {
  std::uint64_t count = 0;
  double first = not_a_number;
  double last = not_a_number;

  void add(double time) {
    if (count++ == 0) first = time;
    last = time;
  }
};

/// When an event fires by the clock, under one run's parameters.
class EventSchedule {
 public:
  /// `view` keeps the compiled times.
  EventSchedule(const Event& event, const ExprContext& view, std::span<const double> parameters, TimeSpan span);

  /// The time of firing k, counted from 0, or never.
  double time_of(std::uint64_t k) const;
  /// The position in `times` of firing k of an `at` event.
  std::size_t row_of(std::uint64_t k) const { return clock_ ? 0 : in_run_order_[k]; }
  /// The values of the event's `times`.
  const std::vector<double>& values() const { return values_; }

 private:
  TimeSpan span_;
  std::vector<double> values_;
  std::vector<std::size_t> in_run_order_;  ///< the rows of `at`
  std::optional<TimeGrid> clock_;          ///< of `every`
  double max_firings_;
};

struct EventTrigger {
  std::size_t event = 0;
  std::size_t row = 0;
  bool by_sides = false;  ///< it was the sides, and not the breakpoints, that turned the signal
};

/// Knows which events are triggered: by the clock, or because their signal has just turned.
class EventScheduler {
 public:
  EventScheduler(const std::vector<Event>& events, const ExprContext& view, std::span<const double> parameters,
                 TimeSpan span);

  /// Makes it as new, for a run with these parameters.
  void reinitialize(const ExprContext& view, std::span<const double> parameters);

  /// Takes the signals as they are, so that a condition that is true at the start does not fire there unless it is
  /// meant to.
  void begin(std::span<const double> signals);
  void begin_instant();
  /// An instant is read with its switches on their breakpoints, as the expressions are written, and then on the sides
  /// that they go to. An event is triggered if its signal turns at either reading, but not again for the same turn.
  void note_breakpoints(std::span<const double> signals);
  void note_sides(std::span<const double> signals);
  void note_time(double time);

  /// Those that were noted since the last `clear_triggers`.
  const std::vector<EventTrigger>& triggers() const { return triggers_; }
  void clear_triggers() { triggers_.clear(); }
  /// When the next timed event is due, or never.
  double next_time() const { return clock_queue_.empty() ? span_.never() : entries_[clock_queue_.front()].next_time; }

 private:
  struct Entry {
    EventSchedule schedule;
    std::uint64_t fired = 0;  ///< by the clock
    double next_time = 0;
    double signal = 0;
    double signal_on_breakpoints = 0;
    bool at_zero = false;  ///< at some stage of this instant
  };

  void note_signal(std::size_t event, double signal, bool by_sides);
  bool is_due_later(std::size_t a, std::size_t b) const {
    return span_.before(entries_[b].next_time, entries_[a].next_time);
  }
  void schedule(std::size_t event);

  const std::vector<Event>& events_;
  TimeSpan span_;
  std::vector<Entry> entries_;
  std::vector<std::size_t> guarded_;      ///< the events that have a signal
  std::vector<std::size_t> clock_queue_;  ///< a heap of those that have times
  std::vector<std::size_t> due_;
  std::vector<EventTrigger> triggers_;
};

}  // namespace simrun::ode
