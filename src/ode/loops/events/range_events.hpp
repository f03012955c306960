#pragma once

#include "ode/loops/events/local_integrator.hpp"
#include "ode/loops/events/range_agenda.hpp"
#include "ode/loops/events/range_mode.hpp"
#include "ode/loops/nonlocal_switches.hpp"

namespace simrun::ode {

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
  /// `method` integrates `rhs`. `pulses` may be null. All the arguments must outlive this.
  RangeEvents(const ProjectedSystem& system, const StepperSetup& small, LoopRhs& rhs, Stepper& method,
              PulseSearch* pulses, std::vector<double> initial, FiringObserver& observer);

  /// Call it before the run begins.
  void record_with(ChangeObserver& recorder) { recorder_ = mode_.recorder = agenda_.recorder = &recorder; }
  /// Begins the run, or goes on from a time within the last segment, where the signals may have switched.
  void start(double t);
  /// Works out all that happens now, and returns the time of the next instant, which is no later than `limit`.
  double prepare_segment(double limit, bool is_quiet);
  void end_segment(double t);

  const CompiledRanges& code() const { return code_; }
  PiecewiseState& state() { return state_; }
  SlidingMotion& sliding() { return sliding_; }
  RangeSwitches& switches() { return switches_; }
  const Stepper& method() const { return method_; }
  /// True if a table of every step has a row now.
  bool is_at_row();
  const std::vector<EventRecord>& records() const { return agenda_.records(); }
  /// The name of the event that ended the run, "zeno", or nothing.
  const std::string& stop_reason() const { return stop_reason_; }

 private:
  struct Later {
    bool operator()(const LocalIntegrator::Renewal& a, const LocalIntegrator::Renewal& b) const {
      return std::pair(a.time, a.state) > std::pair(b.time, b.state);
    }
  };

  double resolution() const { return 64 * epsilon * (std::abs(state_.now()) + step_length_); }
  double next_crossing() { return std::min(switches_.next_time(), sliding_.next_time()); }
  double next_instant();
  void take_step(double limit);
  void leave_step();
  void begin_instant();
  void clip_at_zero();
  void cross_switches(bool signals_may_switch);
  void find_readers();
  void follow_changes(bool by_sides = false);
  void follow_nonlocal_changes(bool by_sides = false);
  void follow_set();
  void fire(const RangeAgenda::Firing& firing);
  void turn_back();
  void fire_all();
  void end_pile_up(std::size_t event, double limit);
  void settle();
  void follow_disturbance();

  const LoopSystem& system_;
  const CompiledRanges& code_;
  LoopRhs& rhs_;
  Stepper& method_;
  FiringObserver& observer_;
  ChangeObserver* recorder_ = nullptr;
  TimeSpan span_;
  bool locates_;
  bool clips_;  ///< nonnegative states are put back to 0 after each step
  PiecewiseState state_;
  RangeSwitches switches_;
  NonlocalSwitches nonlocal_;
  SlidingMotion sliding_;
  RangeMode mode_;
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
  std::map<std::size_t, double> last_limits_;  ///< of the events that have piled up

  // Of the present instant.
  std::size_t followed_nonlocally_ = 0;      ///< how many of the changed slots
  bool has_left_breakpoints_ = false;        ///< an event has fired for the side that a switch took
  std::vector<std::uint32_t> to_read_;       ///< events
  std::vector<std::uint32_t> unread_sides_;  ///< events that a set has left read only on the breakpoints
  std::vector<std::uint32_t> changed_;       ///< slots
  std::vector<std::uint32_t> moved_;         ///< those, and the states that have new curves
  std::vector<std::uint32_t> to_search_;
  std::vector<FiringObserver::Change> changes_;
  std::vector<std::pair<std::size_t, std::uint32_t>> set_states_;  ///< by which event, since none was last due
};

}  // namespace simrun::ode
