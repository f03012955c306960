#pragma once

#include <string>
#include <vector>

#include "core/time_grid.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

/// Keeps a method's steps on the grid start + k*step. A step that an event or the stop time cuts short is followed by
/// one to the next point of the grid.
class FixedStepper : public Stepper {
 public:
  void start(double t, const double* state, double step_size) override;
  void step(double limit) final;
  const Interpolant& interpolant() final;
  double step_size() const final { return std::abs(clock_.step()); }
  bool on_grid() const final { return on_grid_; }

 protected:
  /// A method of order 1 is interpolated by a straight line, since a cubic would overshoot on a stiff problem.
  FixedStepper(const StepperSetup& setup, const std::string& name, int order);

  /// Moves `state()` on by h from time t, and leaves what it was in `previous()`.
  virtual void advance(double t, double h, bool whole_step) = 0;
  /// Of the state after `advance`.
  virtual bool is_finite() { return all_finite(state_, n_); }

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
};

}  // namespace simrun::ode
