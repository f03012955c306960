#pragma once

#include <array>
#include <vector>

#include "ode/loops/events/point_functions.hpp"
#include "ode/loops/loop_reductions.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

/// One state between two times, in the form of an `Interpolant`.
struct StateCurve {
  static constexpr std::size_t max_dense_count = 8;

  static StateCurve of(const Interpolant& step, std::size_t i);
  Interpolant view() const { return {from, to, 1, &start, &end, dense.data(), dense_count}; }
  double at(double t) const { return t == to ? end : view().at(0, (t - from) / (to - from)); }
  /// The same polynomial, as one on a part of its interval.
  StateCurve between(double first, double last) const;

  double from = 0;
  double to = 0;
  double start = 0;
  double end = 0;
  std::size_t dense_count = 0;
  std::array<double, max_dense_count> dense{};
};

/// Curves on one interval, gathered into an `Interpolant`.
class CurveBundle {
 public:
  void reset(std::size_t size, double from, double to);
  void set(std::size_t k, const StateCurve& curve);
  void set(std::size_t k, double constant) { values_[k] = values_[step_.size + k] = constant; }
  const Interpolant& interpolant() const { return step_; }

 private:
  std::vector<double> values_;
  Interpolant step_;
};

/// A loop's input at a whole state. A nonlocal one is as the last evaluation of the loops left it.
inline double read_input(LoopRhs& rhs, const Access& access, const AxisNumbers& point, const double* state) {
  if (access.buffer == index_array) return static_cast<double>(access.position(point));
  const std::size_t address = address_of(access, point);
  if (access.buffer == state_array) return state[address];
  return access.buffer == table_array ? rhs.tables()[address] : rhs.sums()[address];
}

/// The long sums and the delayed values along a step.
class NonlocalCurves {
 public:
  explicit NonlocalCurves(LoopRhs& rhs) : rhs_(rhs) {}

  /// The result has the sums, and then the table buffer from `first_delayed`. It costs an evaluation of the sums for
  /// each coefficient.
  const Interpolant& fit(const Interpolant& step);
  const Interpolant& interpolant() const { return curves_.interpolant(); }
  std::size_t index_of(const Access& access, const AxisNumbers& point) const;
  StateCurve of(const Access& access, const AxisNumbers& point) const {
    return StateCurve::of(interpolant(), index_of(access, point));
  }
  std::size_t first_delayed() const { return rhs_.system().branch_start - rhs_.system().extra_size; }

 private:
  LoopRhs& rhs_;
  SampledCurves curves_;
};

/// The large state from the present on. Between steps it is a plain vector. During a step it is the method's dense
/// output, except for the states that an event has touched, each of which has a curve of its own.
class PiecewiseState {
 public:
  PiecewiseState(LoopRhs& rhs, double start, std::vector<double> initial)
      : rhs_(rhs), now_(start), values_(std::move(initial)) {}

  double now() const { return now_; }
  void move_to(double t) {
    now_ = t;
    forget_nonlocal_inputs();
  }
  bool is_in_step() const { return method_ != nullptr; }
  double step_end() const { return method_ != nullptr ? step_.end_time : now_; }

  /// Follows the step that a method has just taken from the present.
  void enter_step(Stepper& method);
  /// Gives up the rest of the step. True if the method must start afresh.
  bool leave_step();
  /// Between steps.
  std::vector<double>& values() { return values_; }
  /// Call it before the equations change, since a method may evaluate them for it.
  const Interpolant& dense_output();

  double at(std::size_t i, double t);
  double operator[](std::size_t i) { return at(i, now_); }
  StateCurve curve(std::size_t i);
  /// How far ahead a state is known.
  double horizon(std::size_t i) const { return has_own_curve(i) ? curves_[positions_[i] - 1].second.to : step_end(); }
  /// During a step, the state then holds that value until it is given another curve.
  void set(std::size_t i, double value);
  void replace(std::size_t i, const StateCurve& curve);

  /// All of it, now. Good until it next changes.
  const double* whole();

  /// What a loop's input is now. The first nonlocal one after a change costs an evaluation of the sums.
  double input(const Access& access, const AxisNumbers& point);
  void gather(std::span<const Access> accesses, const AxisNumbers& point, std::vector<double>& inputs);
  /// Call it when a branch that a sum reads has changed, or the loops have been evaluated elsewhere.
  void forget_nonlocal_inputs() { has_nonlocal_inputs_ = false; }
  /// Along the last step, as the method took it.
  const NonlocalCurves& nonlocal_curves();
  /// True if they have been fitted to this step, or between steps to the last.
  bool has_nonlocal_curves() const { return has_nonlocal_curves_; }
  /// Some inputs from now to as far as they are all known, but no further than `limit`. `spare` constants follow them.
  const Interpolant& along(std::span<const Access> accesses, const AxisNumbers& point, CurveBundle& bundle,
                           double limit = infinity, std::size_t spare = 0);

 private:
  bool has_own_curve(std::size_t i) const { return !curves_.empty() && positions_[i] != 0; }

  LoopRhs& rhs_;
  double now_;
  std::vector<double> values_;
  Stepper* method_ = nullptr;
  Interpolant step_;
  bool has_dense_ = false;
  std::vector<std::uint32_t> positions_;  ///< of each state, 1 more than that of its curve, or 0
  std::vector<std::pair<std::uint32_t, StateCurve>> curves_;
  std::vector<double> whole_;
  bool has_nonlocal_inputs_ = false;
  NonlocalCurves nonlocal_curves_{rhs_};
  bool has_nonlocal_curves_ = false;
};

/// One run's use of some point functions, at the present state.
class PointEvaluator {
 public:
  /// `branches` is the small system's mode vector.
  PointEvaluator(const PointFunctions& functions, PiecewiseState& state, const StepperSetup& small);

  const PointFunctions& functions() const { return functions_; }
  Evaluator& evaluator(std::size_t function) { return evaluators_[function]; }
  double operator()(std::size_t address);
  double operator()(std::size_t function, double t, const double* inputs) {
    double value = 0;
    evaluators_[function](&t, inputs, branches_, &value);
    return value;
  }

 private:
  const PointFunctions& functions_;
  PiecewiseState& state_;
  const double* branches_;
  std::vector<Evaluator> evaluators_;
  std::vector<double> inputs_;
};

}  // namespace simrun::ode
