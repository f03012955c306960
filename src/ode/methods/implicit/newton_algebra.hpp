#pragma once

#include "linalg/linear_solver.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

/// The linear algebra of bdf's Newton iteration, and a count of its work.
///
/// A small system, or one whose rows are as short as a chain's, is factored. For any other, fill-in may rule that out,
/// so it goes to GMRES, and this is the preconditioner: ILU(0) at first, and the whole factors from the time when the
/// iterations have come to cost more than those would.
class NewtonAlgebra {
 public:
  explicit NewtonAlgebra(const StepperSetup& setup);

  bool needs_krylov() const { return needs_krylov_; }
  /// Evaluates the Jacobian, and factors I - scale*J. False if that fails.
  bool prepare(double t, const double* state, double scale);
  void solve(const double* right_side, double* x);
  /// Call after each step.
  void review();
  double work() const { return work_; }

 private:
  bool factor();

  const Rhs& rhs_;
  RhsEvaluator evaluator_;
  Stats& stats_;
  bool needs_krylov_;
  std::vector<double> jacobian_;
  std::unique_ptr<LinearSolver<double>> solver_;
  bool is_incomplete_;
  std::unique_ptr<LinearSolver<double>> candidate_;  ///< for the whole factors, once their cost has been worked out
  double shift_ = 0;
  double work_ = 0;
  double reviewed_work_ = 0;
  std::size_t steps_ = 0;
};

}  // namespace simrun::ode
