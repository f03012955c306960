#pragma once

#include <string>
#include <vector>

#include "ode/batch/uneventful_steps.hpp"
#include "ode/methods/absolute_tolerances.hpp"
#include "ode/methods/step_control.hpp"
#include "ode/methods/step_kernel.hpp"

namespace simrun::ode {

/// The offsets that every adaptive method has in its work array. A method's own come after them.
struct AdaptiveLayout {
  std::size_t n;
  WorkLayout layout{};
  std::size_t t = layout.take(), h = layout.take(), squared_error = layout.take();
  std::size_t rtol = layout.take(), atol = layout.take(n), weights = layout.take(n);
  std::size_t start = layout.take(n), end = layout.take(n);
};

/// The squared error of a traced attempt, or NaN if that is not sound or its end is not finite.
Expr checked_error_of(const AdaptiveLayout& offsets, std::span<const Expr> w, Expr is_sound);

/// `auto` tries its stiff method after this many explicit steps, whatever the estimates of stiffness say.
constexpr std::uint64_t unprompted_stiff_trial = 1U << 17U;

/// Tries steps until one is accurate enough.
class AdaptiveStepper : public Stepper, private LaneStepper {
 public:
  void start(double t, const double* state, double step_size) final;
  void step(double limit) final;
  LaneStepper* prepare_lane(LaneRequest& request) final;
  bool reinitialize() override;
  double step_size() const final { return sizer_.size(); }
  double absolute_tolerance(std::size_t i) const final { return tolerances_->values()[i]; }

  /// The size of the largest eigenvalue during the last step, roughly.
  virtual double spectral_radius() = 0;
  /// True while the steps are much shorter than the curvature of the solution calls for.
  virtual bool takes_short_steps() const { return false; }
  /// The work of one attempt, in operations of compiled code.
  double attempt_cost() const { return attempt_cost_; }
  std::uint64_t attempts() const { return attempts_; }
  /// For methods that take turns at one run. It takes effect at the next `start`.
  void share_tolerances(const AdaptiveStepper& other) { tolerances_ = other.tolerances_; }

 protected:
  AdaptiveStepper(const StepperSetup& setup, const std::string& name, int error_order, bool is_implicit);

  /// Call once the method's layout is known. An attempt takes `evaluations` of the right-hand side, and `operations`
  /// besides.
  void allocate(const AdaptiveLayout& offsets, std::size_t evaluations, std::size_t operations);
  double* work(std::size_t offset = 0) { return work_.data() + offset; }
  const double* work(std::size_t offset) const { return work_.data() + offset; }

  /// Called before the first attempt at each step, with `t` and `start` in place. `fresh` is true after `start`.
  virtual void begin_step(bool /*fresh*/) {}
  /// Fills `end`, `weights` and `squared_error`. The last is NaN or infinite if the attempt broke down.
  virtual void attempt() = 0;

  // These are for a method that has lanes. Its `attempt` is one call of machine code, and then `conclude_attempt`.
  virtual void conclude_attempt() {}
  /// Names the code for lanes.
  virtual CodeCache::Key lane_key() const { return {}; }
  /// Does `begin_step`, given whether it `follows` a step, and that call, on expressions. It gives `step` its dense
  /// output, unless that is null. Returns the condition that `conclude_attempt` keeps the error.
  virtual Expr trace_attempt(Expr* /*w*/, Expr follows, TracedStep* /*step*/) const { return follows; }
  /// The rest of `begin_step`, after a step in a lane.
  virtual void note_lane_step(LaneView /*w*/, double /*length*/) {}
  /// The lane has judged so many attempts, and has made one more, perhaps with its dense output.
  virtual void note_lane_attempts(std::uint64_t /*count*/, bool /*has_dense*/) {}

  /// By power iteration, with the states in units of their tolerance.
  double power_iteration(const SparsePattern& pattern, const double* jacobian);

  StepperSetup setup_;
  std::size_t n_;
  RhsEvaluator rhs_;
  StepSizeController sizer_;

 private:
  /// Of the lane that the run is in, or was in last.
  struct LaneState {
    const LaneCode* code = nullptr;
    bool has_dense = false;
    /// These are as in `LaneRequest`.
    double limit = 0;
    double until = 0;
    std::size_t max_steps = 0;
    MethodSelector* selector = nullptr;
    std::size_t steps = 0;
    std::size_t rejections = 0;
  };

  // These are in batch/adaptive_steps_in_lanes.cpp.
  Program trace_for_lanes(const LaneRequest& request) const;
  const LaneCode& lane_code(const LaneRequest& request) final;
  void enter_lane(LaneView w, const LaneRequest& request) final;
  bool stays_in_lane(LaneView w) final;
  LaneOutcome leave_lane(LaneView w, const LaneRequest& request) final;

  double first_step_size(double t);
  void open_step(double limit);
  void open_attempt();
  AbsoluteTolerances::StepAttempt trial() const { return {step_.end_time, to_ - from_, rejections_, is_implicit_}; }
  bool is_review_due() { return !tolerances_->are_constant() && tolerances_->is_review_due(trial()); }
  void review_tolerances() { tolerances_->review(trial(), step_.start, step_.end); }
  void load_tolerances() { std::ranges::copy(tolerances_->values(), work(offsets_.atol)); }

  AdaptiveLayout offsets_;
  int error_order_;
  bool is_implicit_;
  std::shared_ptr<AbsoluteTolerances> tolerances_;
  double attempt_cost_ = 0;
  std::uint64_t attempts_ = 0;
  bool fresh_ = true;
  /// The attempt in hand, in times counted from an origin.
  double origin_ = 0;
  double from_ = 0;
  double to_ = 0;
  int rejections_ = 0;                    ///< of this step
  std::optional<double> prepared_limit_;  ///< of a step whose attempt in hand is made in a lane
  LaneState lane_;
  std::size_t kept_ = 0;  ///< the part of the work array that is not scratch
  std::uint64_t& steps_;
  std::vector<double> work_;
  std::vector<double> probe_;  ///< three states
};

}  // namespace simrun::ode
