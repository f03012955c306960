#pragma once

#include "ode/loops/loop_integrator.hpp"
#include "ode/observer.hpp"

namespace simrun::ode {

/// Gives the whole large state at a view of the small one, so that rows of all the elements cost nothing between rows.
///
/// The small state `ProjectedSystem::fraction_state` goes from 0 to 1 in each step. So a view carries the very fraction
/// that it was interpolated at, and the large step gives the bits that it would have given to a small state.
class LargeStateReader {
 public:
  LargeStateReader(const ProjectedSystem& system, LoopIntegrator& integrator)
      : system_(system), integrator_(integrator) {}

  /// Adds the fraction, if the system has one, to a stepper of the integrator. This must outlive it.
  std::unique_ptr<Stepper> follow(std::unique_ptr<Stepper> projection);
  /// Makes a small state that no step gave stand for the present.
  void mark_present(double* small) const;
  /// `at` is within the last step.
  void fill(const StateView& at, std::span<double> state);

 private:
  class FractionStepper;

  void fill_from_method(double theta, double time, std::span<double> state);
  void fill_from_events(double theta, std::span<double> state);

  const ProjectedSystem& system_;
  LoopIntegrator& integrator_;
  std::optional<double> step_start_;  ///< nothing unless the last step can be interpolated
};

}  // namespace simrun::ode
