#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "expr/eval/ball_arithmetic.hpp"
#include "ode/methods/state_coupling.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

/// With no absolute tolerance at all, a state that stays at 0 would make the error 0/0.
constexpr double min_atol = 1e-140;

/// The absolute tolerance of each state, during one run.
///
/// Where the user gave none, it is the setting times the state's scale, if that is below 1. The scale is the largest
/// magnitude that the state has had, or its nominal value. Control relative to that alone would fail in two cases,
/// which reviews look for:
/// - A state that grows from 0 as a high power of time has the same relative error however short the step is, and
///   one on the foot of a pulse would be followed through hundreds of orders. It is given the scale that its forcing
///   and the other states are about to give it.
/// - A state whose derivative is rounding noise is given a tolerance that covers that noise.
class AbsoluteTolerances {
 public:
  /// An attempt at a step that is about to be made.
  struct StepAttempt {
    bool is_near_time_resolution() const { return std::abs(h) < 1e4 * epsilon * std::abs(t); }

    double t;
    double h;
    int rejections;  ///< of this step so far
    bool is_implicit;
  };

  explicit AbsoluteTolerances(const StepperSetup& setup);
  AbsoluteTolerances(AbsoluteTolerances&&) = default;

  /// Forgets everything, to serve another run of the same right-hand side.
  void reset(std::span<const double> parameters);

  bool are_constant() const { return peaks_.empty(); }
  std::span<const double> values() const { return values_; }

  /// Call with the state at the start of each step. True if the values changed.
  template <class State>
  bool observe(const State& state) {
    bool has_changed = false;
    for (std::size_t i = 0; i < peaks_.size(); ++i) {
      if (!(std::abs(state[i]) > peaks_[i])) continue;
      if (std::exchange(peaks_[i], std::abs(state[i])) >= 1) continue;
      if (peaks_[i] < 1 && is_graph() && peaks_[i] > surge_growth * marks_[i]) note_surge(i);
      has_changed = refresh(i) || has_changed;
    }
    return has_changed;
  }

  /// Call before each attempt.
  bool is_review_due(const StepAttempt& trial) {
    const double length = std::abs(trial.h);
    if (trial.rejections == 0) first_length_ = length;
    // Steps that creep up to a jump of rounding noise have too few rejections each to be suspect.
    longest_length_ = std::max(longest_length_, length);
    return --countdown_ <= 0 || length < 1e-7 * longest_length_ || has_new_surge_ ||
           trial.rejections >= suspect_rejections || length < min_length_ || length > max_length_ ||
           direction_ * trial.t >= forecast_end_ || trial.is_near_time_resolution();
  }
  /// `end` is that of the attempt that was rejected, if one was.
  void review(const StepAttempt& trial, const double* start, const double* end);
  /// For a method that hides its attempts: forecasts each state that has been 0 so far, and reviews the others.
  void review_at_rest(double t, double h, const double* state, bool has_failed = false);
  /// Call it once in a step, with an attempt that passed. True if an array of a callback has left 0 at a scale far
  /// below the one that was assumed, so that the attempt must be made again.
  bool revises_scales(const StepAttempt& trial, const double* start, const double* end) {
    return has_zero_arrays_ && forecast_arrays(trial, start, end);
  }
  /// If it still cannot start: until the next review, each state at 0 goes by its expected scale, even above 1.
  void loosen_at_rest();

 private:
  /// Of an array of a callback.
  struct ArrayScale {
    double tolerance = 0;
    double noise = 0;     ///< of its derivative
    double forecast = 0;  ///< the scale that it is about to have, or 0
    bool is_zero = false;
  };

  static constexpr int suspect_rejections = 3;
  static constexpr int usual_review_interval = 128;
  /// A state that grows by this factor in a step has not yet shown its scale.
  static constexpr double steep_growth = 1e3;
  /// A tolerance covers the noise of this many steps, because error estimates amplify it.
  static constexpr double noise_margin = 16;
  /// A state that has grown by this factor may be on the foot of a pulse or a front.
  static constexpr double surge_growth = 1e6;

  bool is_graph() const { return rhs_.code() == nullptr; }
  bool is_scaled(std::size_t i) const { return i < settings_.scales_atol.size() && settings_.scales_atol[i]; }
  double scaled_tolerance(std::size_t i) const;
  bool refresh(std::size_t i);
  int rejections_before_estimates(const StepAttempt& trial) const;
  void raise_negligible_peaks();
  bool expire_forecasts(double t);
  void note_surge(std::size_t i);
  bool forecast_pulses(const StepAttempt& trial, const double* state);
  RhsEvaluator& numeric();
  StateCoupling& linearize(const StepAttempt& trial, double t, const double* state);
  template <class Pick>
  void estimate_scales(const StepAttempt& trial, const double* state, const Pick& is_rising);
  bool cover_noise(const StepAttempt& trial, const double* state);
  void finish_review(const StepAttempt& trial, const double* state);

  // These are in shared_tolerances.cpp.
  void share_scales(const StepAttempt& trial, const double* state);
  std::vector<double> largest_of_zero_arrays(const double* values) const;
  std::vector<double> forcings_after(double t, double h, const double* state, const double* rates);
  std::vector<double> steady_forcings(double t, double length, const double* state);
  bool forecast_arrays(const StepAttempt& trial, const double* start, const double* end);
  void estimate_array_noise(double t, const double* state);
  void loosen_arrays();
  void share_among_bodies(double length);

  const System& system_;
  const Rhs& rhs_;
  const IntegratorSettings& settings_;
  const double* branches_;
  TimeSpan span_;
  double direction_;
  std::span<const double> parameters_;

  std::vector<double> values_;
  std::vector<double> peaks_;  ///< empty if no tolerance is scaled
  std::vector<double> storage_;
  /// Parts of the storage. `expected_` holds the scales that coupling and forecasts give, and
  /// `marks_` the peaks from which surges are counted.
  std::span<double> expected_, forecasts_, marks_, noise_floors_, probe_, rates_;
  std::vector<ArrayScale> arrays_;
  std::optional<Evaluator> nominal_;  ///< if any state has a nominal value
  std::optional<BallEvaluator> noise_;
  std::optional<StateCoupling> coupling_;
  std::optional<RhsEvaluator> numeric_;

  bool is_noise_stale_ = false;  ///< `noise_` has the parameters of an earlier run
  bool has_zero_arrays_ = false;
  bool has_expectations_ = false;
  int surges_ = 0;  ///< since scales were last estimated
  bool has_new_surge_ = false;
  int interval_ = 0;  ///< attempts between reviews
  int countdown_ = 0;
  double first_length_ = 0;    ///< of the attempts at this step
  double longest_length_ = 0;  ///< of the attempts since the last review
  double min_length_ = 0;      ///< the noise floors suit steps between these lengths
  double max_length_ = infinity;
  double forecast_end_ = infinity;  ///< times the direction
};

}  // namespace simrun::ode
