#pragma once

#include <map>
#include <set>

#include "ode/loops/events/local_integrator.hpp"
#include "ode/loops/events/range_agenda.hpp"
#include "ode/loops/events/range_switches.hpp"

namespace simrun::ode {

class FiringObserver {
 public:
  struct Change {
    std::uint32_t state;
    double before;
  };

  virtual ~FiringObserver() = default;

  /// `is_quiet` is true if no row and no measure looks at this time.
  virtual void before_firing(bool is_quiet) = 0;
  /// A state that is set again is listed again.
  virtual void after_firing(std::size_t event, std::span<const Change> changes) = 0;
  virtual void on_warning(const std::string& code, const std::string& message) = 0;
};

/// Thrown out of a step once an event has ended the run. It passes through the small system's solver, which has none.
struct StoppedByEvent : std::exception {};

/// Advances a large state from instant to instant, where an instant has crossings of switches or firings of events.
///
///   take a step of the whole state, with the switches frozen; queue the first crossing of each switch
///   for each instant within the step, in order:
///     move the switches that cross; fire the events that are due, until none is
///     if few states depend on what changed: integrate those again, and search again the switches that read them
///     else: give up the rest of the step
///
/// So where elements are coupled through events alone, a firing costs what it touches. Time runs forward.
class RangeEvents {
 public:
  /// `method` integrates `rhs`. All the arguments must outlive this.
  RangeEvents(const ProjectedSystem& system, const StepperSetup& small, LoopRhs& rhs, Stepper& method,
              std::vector<double> initial, FiringObserver& observer);

  /// Begins the run, or goes on from a time within the last segment, where the signals may have switched.
  void start(double t);
  /// Works out all that happens now, and returns the time of the next instant, which is no later than `limit`.
  double prepare_segment(double limit, bool is_quiet);
  void end_segment(double t);

  PiecewiseState& state() { return state_; }
  const Stepper& method() const { return method_; }
  /// True if a table of every step has a row now.
  bool is_at_row();
  const std::vector<EventRecord>& records() const { return agenda_.records(); }
  /// The name of the event that ended the run, "zeno", or nothing.
  const std::string& stop_reason() const { return stop_reason_; }

 private:
  /// A switch that has come to a breakpoint at this instant.
  struct Arrival {
    double breakpoint;
    double heading;
    double miss;  ///< how far rounding has left the argument from it; negative once that has moved away
    bool is_exact = false;
    bool is_from_side = false;  ///< and not from the breakpoint itself
  };
  /// An event has turned a switch back from a breakpoint that it was passing.
  struct Reversal {
    std::size_t event;
    double time;
    double heading;
    double rate;  ///< of the argument, after the event
  };
  struct Later {
    bool operator()(const LocalIntegrator::Renewal& a, const LocalIntegrator::Renewal& b) const {
      return std::pair(a.time, a.state) > std::pair(b.time, b.state);
    }
  };

  double resolution() const { return 64 * epsilon * (std::abs(state_.now()) + step_length_); }
  double next_instant();
  void take_step(double limit);
  void leave_step();
  void settle();
  void begin_instant();
  void clip_at_zero();
  void cross_switches();
  void move_switch(std::uint32_t number, const Arrival& arrival, double side);
  void take_side(std::uint32_t number, Arrival& arrival);
  void count_crossing(std::uint32_t number, Arrival& arrival);
  void make_exact(bool only_steering);
  void set_state(std::size_t i, double value);
  void set_branch(std::size_t number, double branch);
  void reread(std::size_t number);
  void follow_changes();
  void fire(std::size_t event);
  void turn_back();
  void judge_rebound(const RangeSwitches::Crossing& crossing);
  void follow_disturbance();

  const LoopSystem& system_;
  const CompiledRanges& code_;
  LoopRhs& rhs_;
  Stepper& method_;
  FiringObserver& observer_;
  TimeSpan span_;
  bool locates_;
  bool clips_;  ///< nonnegative states are put back to 0 after each step
  PiecewiseState state_;
  PointEvaluator derivatives_;
  RangeSwitches switches_;
  RangeAgenda agenda_;
  LocalIntegrator local_;
  std::priority_queue<LocalIntegrator::Renewal, std::vector<LocalIntegrator::Renewal>, Later> renewals_;

  bool has_begun_ = false;
  bool is_settled_ = false;
  bool is_quiet_ = false;
  bool needs_restart_ = true;
  bool acts_on_all_;  ///< the last action reached too far, so the next is expected to
  bool told_of_wild_guard_ = false;
  double step_start_ = 0;
  double step_length_ = 0;
  double next_step_ = 0;
  std::string stop_reason_;
  std::map<std::uint32_t, Reversal> reversals_;

  // Of the present instant.
  std::map<std::uint32_t, Arrival> arrivals_;
  std::vector<std::uint32_t> changed_;  ///< slots
  std::size_t followed_ = 0;            ///< how many of those the switches and conditions have seen
  std::vector<std::uint32_t> to_search_;
  std::vector<std::uint32_t> to_read_;  ///< events
  std::vector<FiringObserver::Change> changes_;
  std::vector<std::pair<std::size_t, std::uint32_t>> set_states_;  ///< by which event, since the last `turn_back`
  std::set<std::size_t> stalled_events_;
  /// How often each switch has crossed since a time that is all but now.
  std::map<std::uint32_t, int> crossing_counts_;
  double counted_since_ = -infinity;
};

}  // namespace simrun::ode
