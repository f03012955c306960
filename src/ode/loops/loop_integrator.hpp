#pragma once

#include <functional>

#include "ode/loops/loop_rhs.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

/// A `LoopSystem`, and what ties it to the small `System` that a `Solver` runs in its place.
///
/// The small system has a state for each element that an event, a measure or a column names, and one for each signal,
/// whose derivative is that signal. So the solver finds the events and the signals' switches, and the rest of a run
/// pays only for the elements that it looks at.
struct ProjectedSystem {
  static constexpr std::uint32_t no_element = UINT32_MAX;

  LoopSystem loops;
  std::vector<std::uint32_t> elements;       ///< of each small state, its place in the large one, or `no_element`
  std::vector<std::uint32_t> signal_states;  ///< the small state of each signal
  std::vector<std::uint32_t> steered;        ///< the small states that the solver may change: events read or set them
};

/// The large state of one run, and the method that advances it.
class LoopIntegrator {
 public:
  /// `settings` are those of the small system, with one absolute tolerance for all.
  LoopIntegrator(const ProjectedSystem& system, IntegratorSettings settings, std::span<const double> parameters);

  /// Of the small system.
  std::vector<double> initial_state() const;
  /// A stepper of the small system, which takes the large one's steps and shows its own part of each.
  std::unique_ptr<Stepper> make_stepper(const StepperSetup& small);

 private:
  class Projection;

  void create_method(const StepperSetup& small);
  void restart(double t, const double* small_state, double step_size, const std::function<void()>& change_mode);
  void step(double limit);

  const ProjectedSystem& system_;
  IntegratorSettings settings_;
  LoopRhs loop_rhs_;
  Graph own_graph_;  ///< only a lock for the caches of `rhs_`
  Rhs rhs_;
  TimeSpan span_;
  std::vector<double> initial_;  ///< empty once the run has begun
  std::unique_ptr<Stepper> method_;
  bool has_step_ = false;  ///< whose interpolant can be asked for
};

}  // namespace simrun::ode
