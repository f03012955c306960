#pragma once

#include <array>
#include <vector>

#include "ode/methods/adaptive_stepper.hpp"

/// Sizes of the Jacobian's eigenvalues, from the equations. A step's stages cannot give them: there a fast mode that is
/// not yet large is hidden by the truncation error of the slow ones.
namespace simrun::ode {

/// The diagonal of J^2. Entry i is the sum over the modes of lambda^2 times the participation of state i, so it does
/// not depend on the states' units. It is run-constant for linear equations.
///
/// A nonlinear pair of states with no damping is left out, which spares orbits their Jacobian. Its mode does not die
/// away, and so stays in sight of the method's own estimate unless it is all but absent from the start.
Exprs squared_eigenvalues_by_state(const Rhs& rhs, Expr t, const Expr* x);

/// The size of the largest eigenvalue, by power iteration on differences of the right-hand side.
class PowerIteration {
 public:
  /// How far to move each state. One that has 0 is left out.
  std::vector<double> nudges;

  /// `rates` is the right-hand side at x. Each round is one evaluation, and there must be at least three.
  double spectral_radius(RhsEvaluator& rhs, double t, const double* x, const double* rates, int rounds);

 private:
  std::array<std::vector<double>, 3> iterates_;  ///< the last three, each with a mean square of 1
  std::vector<double> moved_;
};

/// The spectral radius of a system that is too large to trace. It is found again now and then, and sooner after a
/// change that it is told of, when the steps have grown, or when a state begins to move.
class SpectralRadiusTracker {
 public:
  void note_change() { is_stale_ = true; }
  /// Call before each attempt, with the derivative at its start.
  double update(RhsEvaluator& rhs, const AdaptiveLayout& offsets, const double* w, const double* rates,
                std::uint64_t& evaluations);

 private:
  PowerIteration iteration_;
  std::vector<std::size_t> at_rest_;  ///< the states that the last estimate left out
  double radius_ = 0;
  bool is_stale_ = true;
  double shortest_step_ = 0;  ///< since the last estimate
  std::uint64_t attempts_ = 0;
  std::uint64_t estimates_ = 0;
};

}  // namespace simrun::ode
