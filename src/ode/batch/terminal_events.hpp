#pragma once

#include <span>
#include <vector>

#include "expr/passes/affine_forms.hpp"
#include "ode/batch/simd_lanes.hpp"
#include "ode/events/event_scheduler.hpp"
#include "ode/events/mode_state.hpp"

namespace simrun::ode {

/// Finds where events end the runs of a batch, for smooth equations whose events do nothing else.
///
/// It makes the calls that a `Solver` and its `EventIteration` would, in the plain case: no event is triggered at the
/// start, and the first crossing lies well inside a step and triggers one event. Any other run needs a solver.
/// One object serves all the lanes, and keeps what it must remember of each run in slots of that run's lane.
class TerminalEvents : private StateAccuracy {
 public:
  enum class Verdict : std::uint8_t { goes_on, ends, needs_solver };

  static bool are_all_events_of(const System& system);

  TerminalEvents(const HybridSystem& dynamics, TimeSpan span);

  std::size_t slot_count() const { return first_edge_ + 2 * mode_.compiled_mode().watched().size(); }
  /// The condition that no switch changes while the time and the states are within these bounds.
  Expr trace_keeps_branches(const AffineForm& time, std::span<const AffineForm> states,
                            std::span<const Expr> slots) const;

  /// False if the run needs a solver.
  bool begin(std::span<const double> parameters, std::span<const double> state, LaneView slots);
  Verdict search(std::span<const double> parameters, const Interpolant& step, LaneView slots);

  /// Of the run that has just ended.
  std::size_t event() const { return scheduler_.triggers().front().event; }
  double time() const { return time_; }
  std::span<const double> state() const { return state_; }

 private:
  double error_bound(std::size_t i, double value) const override;
  double delayed_error_bound(double /*handle*/, double /*value*/) const override { return 0; }
  void load(std::span<const double> parameters, double time, std::span<const double> state);
  /// Returns the signals on the sides that the switches go to.
  std::span<const double> read_instant();

  TimeSpan span_;
  std::vector<double> parameters_;
  double time_;
  std::vector<double> state_;
  ModeState mode_;
  EventScheduler scheduler_;
  std::vector<double> signals_;
  std::vector<Crossing> crossings_;
  /// The slots hold the branches, the signals, and the edges of the watched switches' branches.
  std::size_t first_signal_;
  std::size_t first_edge_;
  mutable bool needs_tolerances_ = false;  ///< a guard has had no value, and only a solver knows the states' errors
};

}  // namespace simrun::ode
