#pragma once

#include <string>
#include <vector>

#include "ode/methods/routine.hpp"
#include "ode/methods/step_control.hpp"

namespace simrun {

/// The places that every adaptive method has in its work array. A method's own come after them.
struct AdaptiveLayout {
  std::size_t n;
  WorkLayout layout{};
  std::size_t t = layout.take(), h = layout.take(), squared_error = layout.take();
  std::size_t rtol = layout.take(), atol = layout.take(n), weights = layout.take(n);
  std::size_t start = layout.take(n), end = layout.take(n);
};

/// With no absolute tolerance at all, a state that stays at 0 would make the error 0/0.
inline double usable_atol(double atol) { return std::max(atol, 1e-140); }

/// Tries steps until one is accurate enough.
class AdaptiveStepper : public Stepper {
 public:
  void start(double t, const double* state, double step_size) final;
  void step(double limit) final;
  double step_size() const final { return sizer_.size(); }

  /// The last step times the size of the largest eigenvalue, roughly.
  virtual double stiffness() = 0;

 protected:
  AdaptiveStepper(const StepperSetup& setup, const std::string& name, int error_order);

  /// Call once the method's layout is known.
  void allocate(const AdaptiveLayout& places);
  double* work(std::size_t place = 0) { return work_.data() + place; }
  const double* work(std::size_t place) const { return work_.data() + place; }

  /// Called before the first attempt at each step, with `t` and `start` in place. `fresh` is true after `start`.
  virtual void begin_step(bool /*fresh*/) {}
  /// Fills `end`, `weights` and `squared_error`. The last is NaN or infinite if the attempt broke down.
  virtual void attempt() = 0;
  /// From the sizes of a state and of its first two derivatives. It takes two evaluations.
  double first_step_size(NumericFlow& flow, double t, const double* x);

  /// By power iteration, with the states in units of their tolerance.
  double spectral_radius(const SparsePattern& pattern, const double* jacobian);

  StepperSetup setup_;
  std::size_t n_;
  NumericFlow flow_;
  StepSizer sizer_;

 private:
  AdaptiveLayout places_;
  int error_order_;
  bool fresh_ = true;
  std::uint64_t& steps_;
  std::vector<double> work_;
  std::vector<double> probe_;  ///< three states
};

}  // namespace simrun
