#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/time_span.hpp"
#include "ode/interpolant.hpp"
#include "ode/rhs.hpp"

namespace simrun::ode {

struct EnsembleBatch;
struct LaneRequest;
class LaneStepper;
struct Method;
class Stepper;

/// The absolute tolerance of a state whose scale is 1 or more, unless the user gives one.
constexpr double default_atol = 1e-12;

struct IntegratorSettings {
  const Method* method = nullptr;
  double step = 0;
  double rtol = 0;
  std::vector<double> atol;  ///< one for each state
  /// For each state, true if the user gave no `atol`, so that it follows the state's scale. Empty for none.
  std::vector<bool> scales_atol;
  double max_step = infinity;
  double max_steps = infinity;
  bool locate_events = true;
  bool check_defect = false;
  int order = 0;
  std::string solve;
};

/// The work of a run. Evaluations that only serve rows and measures are not counted.
struct Stats {
  std::uint64_t steps = 0;
  std::uint64_t rejected = 0;
  std::uint64_t evaluations = 0;
  std::uint64_t jacobians = 0;
  std::map<std::string, std::uint64_t> steps_by_method;
  /// For a study: how many of the steps were taken in SIMD lanes, and a constant text that says why some run could not
  /// use them. They depend on the threads, so no file holds them.
  std::uint64_t lane_steps = 0;
  std::string_view lane_obstacle{};
};

/// All that a stepper works with. Everything here outlives it.
struct StepperSetup {
  const System& system;
  const Rhs& rhs;
  std::span<const double> parameters;
  const double* branches;
  const IntegratorSettings& settings;
  TimeSpan span;
  Stats& stats;
  RandomKey key{};
  /// Near this time, if there is one, an adaptive method counts time from it, so that its steps can be shorter than a
  /// rounding of the time itself. The run may move it before any `start`.
  const double* time_origin = nullptr;
  /// The stepper that the run has used so far, if any, whose scales of the states this one takes over.
  const Stepper* predecessor = nullptr;

  /// The relative distance within which `time_origin` applies.
  static constexpr double origin_reach = 1e8 * epsilon;
  /// What to count time from, in a step that starts at t.
  double origin_at(double t) const {
    return time_origin != nullptr && std::abs(t - *time_origin) <= origin_reach * std::abs(t) ? *time_origin : 0;
  }
};

/// Thrown by a stepper that cannot get past the end of its last good step.
struct StepFailure : std::exception {
  enum class Cause : std::uint8_t { not_finite, vanishing_step, no_convergence };

  StepFailure(Cause why, double tried) : cause(why), step(tried) {}

  Cause cause;
  double step;
};

/// Provides the dense output (continuous extension) of the last step.
class DenseOutputSource {
 public:
  virtual ~DenseOutputSource() = default;

  /// The times and states at the ends. The dense-output coefficients are not there until `interpolant` is called.
  const Interpolant& last_step() const { return step_; }
  /// Asking for it never changes the steps that follow.
  virtual const Interpolant& interpolant() { return step_; }

 protected:
  Interpolant step_;
};

/// Integrates one smooth right-hand side. Once it has taken a step and given an interpolant, it allocates only to
/// compile more code.
class Stepper : public DenseOutputSource {
 public:
  /// Begins afresh, as after an event. `step_size` is the length to try next, or 0 if none is known.
  virtual void start(double t, const double* state, double step_size) = 0;
  /// Takes one step, which ends no later than `limit`. Throws `StepFailure`.
  virtual void step(double limit) = 0;
  /// Takes up to `max` whole steps that end no later than `limit`, if it can do so faster than one by one, and returns
  /// how many. There is no interpolant for them.
  virtual std::size_t step_many(double /*limit*/, std::size_t /*most*/) { return 0; }
  /// The same, but calls `after_step` as each becomes the `last_step`.
  virtual std::size_t step_each(double /*limit*/, std::size_t /*most*/, const std::function<void()>& /*after_step*/) {
    return 0;
  }

  /// Generous bounds on one state over the last step, if they can be had for much less than the interpolant.
  virtual Interval rough_bounds(std::size_t /*i*/) const { return {-infinity, infinity}; }

  /// The length of the next step.
  virtual double step_size() const = 0;
  /// The absolute error that the last step was allowed in one state, or 0 for a method with no tolerance.
  virtual double absolute_tolerance(std::size_t /*i*/) const { return 0; }
  /// True if the last step ended at a time that the user's `step` names.
  virtual bool on_grid() const { return true; }
  /// True while it is stability, and not accuracy, that keeps the steps short.
  virtual bool is_held_back_by_stiffness() const { return false; }

  /// True if `integrate_batch` can integrate other runs of the same system in SIMD lanes.
  virtual bool supports_batches() const { return false; }
  virtual void integrate_batch(EnsembleBatch& /*batch*/) {}

  /// True if it can take the uneventful steps of one run in a SIMD lane.
  virtual bool has_lanes() const { return false; }
  /// The method that is to take the next steps in a SIMD lane, or null if `step` must. It may lower what is requested.
  virtual LaneStepper* prepare_lane(LaneRequest& /*request*/) { return nullptr; }
  /// That method has left its lane, after some uneventful steps.
  virtual void note_lane_steps() {}
  /// Makes it as new, for a run whose parameters have new values. False if it cannot be.
  virtual bool reinitialize() { return false; }
};

inline bool all_finite(const double* values, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    if (!std::isfinite(values[i])) return false;
  }
  return true;
}

}  // namespace simrun::ode
