#pragma once

// Sensitivities of loops x' = f(t, x, p), for probes y = h(x(T), p) and y = the integral of g(t, x, p).
//
//   forward:  s' = f_x s + f_p,  s(t0) = dx0/dp;   dy = h_x s(T) + h_p,  or the integral of g_x s + g_p
//   adjoint:  lambda' = -f_x^T lambda - g_x^T, with a jump of h_x^T at T;
//             dy = h_p + (dx0/dp)^T lambda(t0) + the integral of f_p^T lambda + g_p
//
// s and lambda have an error control of their own, and the integrals are adaptive quadratures over their steps. So the
// adjoint method has as many unknowns as there are states, however many parameters there are. A recurrence, or a fixed
// Runge-Kutta step, is differentiated as the map that it is. For the instants, see loop_history.hpp.

#include <map>

#include "ode/loops/sensitivity/loop_linearization.hpp"

namespace simrun::ode::sensitivity {

/// Each function takes one pass over the run. They throw `NotDifferentiable` and `StepFailure`.
class LoopPasses {
 public:
  virtual ~LoopPasses() = default;

  /// Of every probe, by one parameter.
  virtual std::vector<double> forward(std::size_t parameter, const std::vector<LoopProbe>& probes) = 0;
  /// Of the sum of the probes, by every parameter.
  virtual std::vector<double> adjoint(const std::vector<LoopProbe>& probes) = 0;
};

/// `small` is that of the run. All the arguments must outlive the result.
std::unique_ptr<LoopPasses> make_flow_passes(LoopTangents& tangents, LoopReplay& replay, const StepperSetup& small,
                                             const std::function<void()>& poll);
/// For probes at the ends of steps. `tableau` is null for a recurrence.
std::unique_ptr<LoopPasses> make_map_passes(LoopTangents& tangents, LoopReplay& replay, const ButcherTableau* tableau,
                                            const std::function<void()>& poll);

/// The probes that are values, by their times, with the two things that a pass does at such a time.
class ProbedValues {
 public:
  ProbedValues(LoopTangents& tangents, const std::vector<LoopProbe>& probes);

  void read_changes(double t, const double* state, const double* change, std::vector<double>& changes);
  /// True if there is a probe at this time.
  bool add_adjoints(double t, const double* state, double* adjoint);

 private:
  LoopTangents& tangents_;
  const std::vector<LoopProbe>& probes_;
  std::multimap<double, std::size_t> by_time_;
};

}  // namespace simrun::ode::sensitivity
