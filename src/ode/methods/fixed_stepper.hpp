#pragma once

#include <string>
#include <vector>

#include "core/time_grid.hpp"
#include "ode/batch/uneventful_steps.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

/// Keeps a method's steps on the grid start + k*step. A step that an event or the stop time cuts short is followed by
/// one to the next point of the grid.
class FixedStepper : public Stepper, private LaneStepper {
 public:
  void start(double t, const double* state, double step_size) override;
  void step(double limit) final;
  const Interpolant& interpolant() final;
  double step_size() const final { return std::abs(clock_.step()); }
  bool on_grid() const final { return on_grid_; }
  LaneStepper* prepare_lane(LaneRequest& request) final;

 protected:
  /// A method of order 1 is interpolated by a straight line, since a cubic would overshoot on a stiff problem.
  FixedStepper(const StepperSetup& setup, const std::string& name, int order);

  /// Moves `state()` on by h from time t, and leaves what it was in `previous()`.
  virtual void advance(double t, double h, bool whole_step) = 0;
  /// Of the state after `advance`.
  virtual bool is_finite();

  // These are for a method that has lanes. It keeps nothing from one step to the next but the state.
  /// The state after a whole step. The step's draws are the variables of `LaneCode::input_buffer`.
  virtual Exprs trace_step(const RhsTracer& /*rhs*/, Expr /*t*/, Expr /*h*/, const Exprs& start) const { return start; }
  virtual std::size_t draw_count() const { return 0; }
  /// Writes the draws of the next steps, one step after another, without using them up.
  virtual void write_draws(LaneView /*draws*/, std::size_t /*steps*/) {}
  /// A lane has taken so many steps.
  virtual void count_lane_steps(std::size_t /*count*/) {}

  /// For a method that keeps the two states in memory of its own.
  void use_memory(double* previous, double* state);
  double* previous() { return previous_; }
  double* state() { return state_; }
  /// Records that `count` whole steps were taken.
  void skip_ticks(std::size_t count);

  const TimeGrid& clock() const { return clock_; }
  double tick() const { return tick_; }

  std::size_t n_;
  RhsEvaluator rhs_;
  Stats& stats_;

 private:
  // These are in batch/fixed_steps_in_lanes.cpp.
  Program trace_for_lanes(const LaneRequest& request) const;
  const LaneCode& lane_code(const LaneRequest& request) final;
  void enter_lane(LaneView work, const LaneRequest& request) final;
  bool stays_in_lane(LaneView work) final;
  LaneOutcome leave_lane(LaneView work, const LaneRequest& request) final;

  void keep_rising_states_nonnegative(const double* rates, double* dense) const;

  const System& system_;
  TimeGrid clock_;
  double direction_;
  double tick_ = 0;  ///< the last one reached
  bool on_grid_ = true;
  bool cubic_;
  bool has_dense_ = false;
  std::uint64_t& steps_;
  std::vector<double> states_;  ///< two, unless the method has its own
  std::vector<double> cubics_;  ///< two derivatives and two dense-output coefficients, once they are asked for
  double* previous_ = nullptr;
  double* state_ = nullptr;
  const LaneCode* lane_code_ = nullptr;
  double tick_of_entry_ = 0;  ///< into the lane
};

}  // namespace simrun::ode
