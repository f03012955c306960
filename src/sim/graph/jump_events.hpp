#pragma once

#include <optional>
#include <string>
#include <vector>

#include "expr/eval/interval.hpp"
#include "ode/events/event_agenda.hpp"
#include "sim/graph/process.hpp"

namespace simrun::sim {

/// A system's events in a process whose state is constant between jumps. A trigger can turn only at a jump, or as the
/// time passes, and then it is found by bisection on intervals, to the last bit.
class JumpEvents {
 public:
  /// `state` is the process's own. Each state that `is_count` marks must stay whole and not negative.
  JumpEvents(const ProcessSetup& setup, std::vector<double>& state, const std::vector<bool>& is_count);

  /// When the next event is known to be due, or infinity. The start of the run counts as one.
  double next_scheduled_time() const;
  /// The first time after `from`, and up to `to`, at which a trigger turns while the state stays as it is; or infinity.
  double next_turn(double from, double to);
  /// Reads the triggers, and fires events until none is due.
  void settle(double time);

  const std::vector<EventRecord>& records() const { return agenda_.records(); }
  /// The name of the event that ended the run, or nothing.
  const std::string& stop_reason() const { return stop_reason_; }

 private:
  StateView at(double time) const { return {&setup_.view, time, state_.data()}; }
  void read_triggers(double time);
  void fire(const Firing& firing, double time);

  const ProcessSetup& setup_;
  std::vector<double>& state_;
  const std::vector<bool>& is_count_;
  Evaluator find_signals_;
  std::optional<IntervalEvaluator> bound_signals_;  ///< if any reads the time
  EventScheduler scheduler_;
  EventAgenda agenda_;
  std::vector<double> signals_;
  std::vector<double> before_;
  std::vector<Interval> state_bounds_;
  std::string stop_reason_;
  bool has_started_ = false;
};

}  // namespace simrun::sim
