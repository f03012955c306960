#pragma once

#include <cstdint>
#include <vector>

#include "expr/passes/switches.hpp"
#include "ode/monitors/step_count_forecast.hpp"
#include "ode/observer.hpp"

namespace simrun::ode {

/// Ends a run that is getting nowhere, with the likely cause, long before it would use up its steps.
class ProgressMonitor {
 public:
  ProgressMonitor(const System& system, const IntegratorSettings& settings, TimeSpan span, SolverObserver& observer);

  /// For another run.
  void reinitialize();

  /// Notes that a switch crossed, and returns how often it has already done so while time stood still.
  std::size_t note_crossing(const Switch& crossed, double time, double step_length);
  /// For a switch that has done so too often to be judged by its rates: a time for which to freeze it, longer each
  /// time.
  double dwell_time();
  void note_cut_step() { ++cuts_; }

  bool is_due(std::uint64_t steps) const { return steps >= next_check_; }
  std::uint64_t next_check() const { return next_check_; }
  /// Call it when due. It may warn, or fail the run.
  void check(std::uint64_t steps, double time, const Stepper& stepper);

 private:
  void schedule_check(std::uint64_t steps);
  /// How many steps the run will need, once there is enough to go on; otherwise 0.
  double forecast(std::uint64_t steps, double time);
  bool chatters(std::uint64_t steps) const { return cuts_ > steps / 4; }

  const IntegratorSettings& settings_;
  TimeSpan span_;
  SolverObserver& observer_;
  bool may_end_sooner_;
  bool told_of_stiffness_ = false;
  std::uint64_t cuts_ = 0;
  std::uint64_t next_check_ = 0;

  double instant_ = not_a_number;
  double first_step_ = 0;  ///< the length of the step that led to it
  double dwell_ = 0;
  std::vector<const Switch*> crossed_at_instant_;

  StepCountForecast step_forecast_;
};

}  // namespace simrun::ode
