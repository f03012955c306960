#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ode/delays/delay_lines.hpp"
#include "ode/events/event_agenda.hpp"
#include "ode/events/mode_state.hpp"
#include "ode/events/zeno_detector.hpp"

namespace simrun::ode {

/// Event iteration: works out all that happens at one instant.
///
///   put the switches that cross on their breakpoints; read the triggers; choose their sides; read the triggers
///   while an event is due: fire the agenda's choice; read the triggers on the breakpoints; choose the sides again;
///                          and if none is due now, read the triggers on those sides
///
/// The sides are read last because an event that is still due may change where the solution goes. The start of a run
/// has no arrival, so its events come before any side. An event that stops the run lets the rest of the instant finish.
class EventIteration {
 public:
  EventIteration(const System& system, TimeSpan span, std::span<const double> parameters, RandomKey key,
                 ModeState& mode, SolverObserver& observer);

  /// Makes it as new, for a run with these parameters, once its mode has been reinitialized.
  void reinitialize(std::span<const double> parameters, RandomKey key);

  void at_start();
  /// `jump`, if there is one, changes delayed values. It comes before any event.
  void at_crossings(std::span<const Crossing> crossings, const std::function<void()>& jump = {});
  /// Applies an event's `on_zeno` at the limit of its times. Without one, the run ends.
  void at_limit_of(std::size_t event);

  /// True if an event fired at the last instant.
  bool any_fired() const { return !fired_.empty(); }
  /// An event of the last instant whose times are piling up, and their limit.
  std::optional<std::pair<std::size_t, double>> zeno_limit() const;
  const ZenoDetector& history(std::size_t event) const { return zeno_detectors_[event]; }

  double next_time() const { return span_.earlier(scheduler_.next_time(), agenda_.next_time()); }
  const std::vector<EventRecord>& records() const { return agenda_.records(); }
  /// The name of the event that ended the run, "zeno", or nothing.
  const std::string& stop_reason() const { return stop_reason_; }

 private:
  void choose_sides();
  void read_sides();
  void settle();
  StateView remember_state();
  void admit_triggers();
  void cancel_lapsed(bool instant_is_over);
  void fire(const Firing& firing);
  void apply(const std::vector<Reset>& resets, const Firing& firing);

  const System& system_;
  TimeSpan span_;
  ModeState& mode_;
  SolverObserver& observer_;
  DelayLines* delays_;  ///< null if there are none
  EventScheduler scheduler_;
  EventAgenda agenda_;
  std::vector<ZenoDetector> zeno_detectors_;
  std::vector<double> last_limits_;
  std::vector<std::size_t> fired_;
  std::vector<double> before_;
  std::string stop_reason_;
  bool sides_are_unread_ = false;
  bool has_left_breakpoints_ = false;  ///< an event has fired for the side that a switch took
};

}  // namespace simrun::ode
