#pragma once

/// A step is uneventful if the solver would do nothing for it but move on. Affine arithmetic over its interpolant must
/// show that
///
///     the argument of each watched switch stays strictly inside its branch, or does not move at all;
///     no nonnegative state ends below 0, and no sharp term can hide a pulse;
///     where events are not located, their signals are the same at both ends;
///     the observers can do without the step.
///
/// A run takes such steps inside its SIMD lane. Any other step is left to its solver, so a test that is too strict
/// costs only time.

#include <span>

#include "ode/batch/simd_lanes.hpp"
#include "ode/batch/traced_step.hpp"
#include "ode/events/compiled_mode.hpp"

namespace simrun::ode {

Exprs watched_arguments(const CompiledMode& mode);
/// Writes the lower and the upper edge of each watched switch's branch.
void write_edges(const CompiledMode& mode, const double* branches, LaneView edges);
/// The condition that each of those switches' arguments stays strictly between its edges, or does not move at all.
Expr stay_between(std::span<const AffineForm> forms, std::span<const Expr> edges, Graph& graph);

/// The observers of a run, as lanes see them. They keep what they need in slots of the lane's work array.
class LaneObserver {
 public:
  virtual ~LaneObserver() = default;

  virtual std::size_t slot_count() const = 0;
  /// The condition that they can do without a step. `slots` are changed to what they would be after it. It must be the
  /// same for all the runs of a model.
  virtual Expr trace_step(const ExprContext& view, const TracedStep& step, std::span<Expr> slots) const = 0;
  /// They must see the step that reaches this time, which is the first such from `now`.
  virtual double next_fixed_time(double now) const = 0;
  virtual void save(double now, LaneView slots) const = 0;
  virtual void restore(LaneView slots) = 0;
  /// The solver is to follow a step that the lane has tested. `slots` are as that test has left them.
  virtual void take_hints(LaneView slots, double end_time) = 0;
};

/// A stepper that chooses among methods, and so follows the steps that one of them takes in a lane.
class MethodSelector {
 public:
  virtual ~MethodSelector() = default;

  /// False if it may change the method after the step in hand, which must then be left to the solver.
  virtual bool keeps_method() const = 0;
  virtual void count_lane_step(double length) = 0;
};

/// What a run asks of its stepper in a lane.
struct LaneRequest {
  /// The slots hold whether the last step kept the switches' branches, the edges of those, and the observers' own.
  std::size_t first_observer_slot() const { return 1 + 2 * mode.watched().size(); }
  std::size_t slot_count() const { return first_observer_slot() + observer.slot_count(); }
  /// The condition that a step is uneventful. `slots` are changed to what they would be after it.
  Expr trace_test(const TracedStep& step, std::span<Expr> slots) const;
  /// False if that needs no dense output.
  bool reads_dense_output() const;
  void save(double now, const double* branches, LaneView slots) const;
  void restore(LaneView slots) const { observer.restore(slots.from(first_observer_slot())); }
  /// Passes the observers their hints. True if no switch can change in that step.
  bool pass_hints(LaneView slots, double end_time) const {
    observer.take_hints(slots.from(first_observer_slot()), end_time);
    return slots[0] != 0;
  }

  const System& system;
  const IntegratorSettings& settings;
  const CompiledMode& mode;
  LaneObserver& observer;
  double limit = 0;           ///< as in `Stepper::step`
  double until = 0;           ///< uneventful steps end before this time
  std::size_t max_steps = 0;  ///< that may be uneventful
  MethodSelector* selector = nullptr;
};

/// What a run has done in a lane.
struct LaneOutcome {
  std::size_t steps = 0;
  /// The end of an attempt at the next step, if one was made and no switch can change in it.
  double end_of_clear_attempt = not_a_number;
};

/// A method that can take its steps in a lane.
class LaneStepper {
 public:
  virtual ~LaneStepper() = default;

  virtual const LaneCode& lane_code(const LaneRequest& request) = 0;
  virtual void enter_lane(LaneView work, const LaneRequest& request) = 0;
  /// Call it after each round. False if the next step is for the solver, and the run must leave the lane.
  virtual bool stays_in_lane(LaneView work) = 0;
  /// An adaptive method has also made an attempt at the next step, which `step` then concludes.
  virtual LaneOutcome leave_lane(LaneView work, const LaneRequest& request) = 0;
};

/// A run in a lane.
struct LaneAssignment {
  LaneStepper* stepper = nullptr;  ///< null if the lane is vacant
  LaneView work;
};

}  // namespace simrun::ode
