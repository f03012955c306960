#pragma once

#include <string>
#include <vector>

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

/// `auto` tries its stiff method after this many explicit steps, whatever the estimates of stiffness say.
constexpr std::uint64_t unprompted_stiff_trial = 1U << 17U;

/// Tries steps until one is accurate enough.
class AdaptiveStepper : public Stepper {
 public:
  void start(double t, const double* state, double step_size) final;
  void step(double limit) final;
  bool prepare_step(double limit, KernelCall& call) final;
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
  /// For a method whose `attempt` is one call of a kernel and then `conclude_attempt`: that kernel.
  virtual StepKernel* attempt_kernel() { return nullptr; }
  virtual void conclude_attempt() {}
  /// From the sizes of a state and of its first two derivatives. It takes two evaluations.
  double first_step_size(RhsEvaluator& rhs, double t, const double* x, const double* atol);

  /// By power iteration, with the states in units of their tolerance.
  double power_iteration(const SparsePattern& pattern, const double* jacobian);

  StepperSetup setup_;
  std::size_t n_;
  RhsEvaluator rhs_;
  StepSizeController sizer_;

 private:
  void open_step(double limit);
  void open_attempt(int rejections);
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
  std::optional<double> prepared_limit_;  ///< of a step whose first attempt has been left to the caller
  std::uint64_t& steps_;
  std::vector<double> work_;
  std::vector<double> probe_;  ///< three states
};

}  // namespace simrun::ode
