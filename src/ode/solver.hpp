#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ode/constraints/consistency.hpp"
#include "ode/delays/delay_lines.hpp"
#include "ode/events/event_iteration.hpp"
#include "ode/monitors/defect_monitor.hpp"
#include "ode/monitors/progress_monitor.hpp"

namespace simrun::ode {

class LaneObserver;
struct LaneAssignment;
class SimdLanes;

/// Of run-constant expressions. The view's cache keeps it.
const Kernel& initial_kernel(const System& system, const ExprContext& view);
std::vector<double> initial_state(const System& system, const ExprContext& view, std::span<const double> parameters);

/// For a system that stands in for a larger one, which has a start and a method of its own.
struct ExternalIntegration {
  std::vector<double> initial_state;
  std::function<std::unique_ptr<Stepper>(const StepperSetup&)> make_stepper;
};

/// One run of a system: it takes steps, finds the crossings inside them, and tells an observer.
class Solver : private StateAccuracy {
 public:
  /// All the arguments must outlive the solver. With delays, `parameters` must come from the run's `DelayLines`.
  Solver(const HybridSystem& dynamics, const IntegratorSettings& settings, TimeSpan span,
         std::span<const double> parameters, RandomKey key, SolverObserver& observer,
         ExternalIntegration external = {});
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;

  /// Takes up to `max` steps. False once the run is over. On failure it throws `Error`, and stays at the last good
  /// state.
  bool advance(std::size_t max);

  /// Makes it as new, for a run whose parameters have new values in the same memory. It is for a system with no delays
  /// or constraints, and with no `ExternalIntegration` or `check_defect`.
  void reinitialize(RandomKey key);

  /// These two are in batch/solver_in_lanes.cpp. Puts the run in a vacant lane, unless its next step is for `advance`.
  LaneAssignment enter_lane(SimdLanes& lanes, std::size_t lane, LaneObserver& observer);
  /// Returns how many steps it took there. The next is for `advance`.
  std::size_t leave_lane(const LaneAssignment& assignment, LaneObserver& observer);

  StateView now();
  /// "stop_time", "zeno" or an event's name. Empty until the run is over.
  std::string stop_reason() const;
  const Stats& stats() const { return stats_; }
  const std::vector<EventRecord>& records() const { return event_iteration_.records(); }

 private:
  bool is_over() const { return started_ && (time_ == span_.stop || !event_iteration_.stop_reason().empty()); }
  double error_bound(std::size_t i, double value) const override;
  double delayed_error_bound(double handle, double value) const override;
  void begin();
  std::unique_ptr<Stepper> make_stepper(const Rhs& rhs);
  void restart(double step_size);
  void check_sliding();
  std::size_t take_steps(std::size_t max);
  std::size_t step_many(std::size_t max);
  std::size_t step_with_rows(std::size_t max);
  bool is_short(const Interpolant& step) const;
  void follow_part(double from, double to, const std::vector<Crossing>& crossings);
  void follow_step();
  std::optional<double> search(double from);
  void deliver(double from, double to, double end_time);
  bool handle_instant(double theta, double step_length, const Interpolant* step);
  void hold_nonnegative_states();
  void add_timed_crossings();
  void settle_instant(bool at_limit);
  void fetch_state();
  StateView at_state(const double* state) const;

  // These are in solver_recovery.cpp.
  bool recover(const StepFailure& failure);
  bool may_have_corner_after(double theta);
  bool has_defect_before(double theta);
  bool has_derivatives_at(const StateView& at);
  bool is_fast_transient();
  bool extrapolate_to_crossing(const StepFailure& failure);
  void run_to_limit(std::size_t event, double limit);

  const System& system_;
  const IntegratorSettings& settings_;
  TimeSpan span_;
  std::span<const double> parameters_;
  RandomKey key_;
  std::unique_ptr<DefectMonitor> monitor_;  ///< null unless it is asked for
  SolverObserver& observer_;
  ExternalIntegration external_;
  DelayLines* delays_;  ///< null if there are none

  double time_;
  std::vector<double> state_;
  bool state_is_stale_ = false;  ///< the stepper has a newer one
  ModeState mode_;
  EventIteration event_iteration_;
  std::optional<ConsistencyKeeper> consistency_;
  ProgressMonitor progress_;
  std::map<const Rhs*, std::unique_ptr<Stepper>> steppers_;
  Stepper* stepper_ = nullptr;
  /// The right-hand side of a stepper that can serve another run: it does not slide, and has inherited nothing.
  const Rhs* reusable_ = nullptr;
  std::optional<Evaluator> initial_values_;  ///< once the solver has been reinitialized
  double time_origin_ = not_a_number;        ///< see `StepperSetup`
  /// The failure that made the run go on with `CompiledMode::clamped_rhs`, and its time.
  std::optional<std::pair<StepFailure, double>> domain_failure_;
  std::map<const CompiledMode*, RhsEvaluator> unclamped_evaluators_;
  std::vector<double> rates_;
  double limit_ = 0;  ///< the next time at which something is known to happen
  std::vector<std::uint32_t> nonnegative_;
  std::vector<Crossing> crossings_;

  bool started_ = false;
  bool starts_row_ = true;
  bool looks_after_each_step_;
  bool is_smooth_ = false;  ///< nothing can happen before the limit
  bool skips_search_ = false;
  double dwell_ = infinity;                  ///< the longest that the next step may be
  double end_of_clear_step_ = not_a_number;  ///< a lane has shown that no switch changes in the step that ends there
  bool told_of_wild_guard_ = false;
  bool told_of_degeneracy_ = false;
  bool told_of_empty_past_ = false;
  Stats stats_;
};

}  // namespace simrun::ode
