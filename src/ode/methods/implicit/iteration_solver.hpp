#pragma once

#include "linalg/linear_solver.hpp"
#include "ode/methods/implicit/iteration_matrix.hpp"

namespace simrun::ode {

/// One stepper's way to solve with shift*I - J. It is used as a `SymbolicLu` is, on numbers or on expressions.
///
/// A large system gets KLU. The static LU is quicker for a small one and for a chain, and can be traced; outside a
/// trace, KLU takes over any factoring in which it meets a weak pivot. A complex matrix follows the real one before it.
class IterationSolver {
 public:
  explicit IterationSolver(const Rhs& rhs);

  /// How many numbers the caller provides for the factors.
  std::size_t storage() const { return matrix_ != nullptr ? matrix_->entry_count() : 0; }
  /// The multiplications of a solve, and of a factoring.
  std::size_t entry_count() const;
  std::size_t work() const;

  void factor(Expr shift, const Expr* jacobian, Expr* lu, Expr* scratch) {
    matrix_->factor(shift, jacobian, lu, scratch);
  }
  void factor(double shift, const double* jacobian, double* lu, double* scratch);
  void factor(std::complex<double> shift, const double* jacobian, std::complex<double>* lu,
              std::complex<double>* scratch);

  /// With pivoting, it is 0, or infinite for a singular matrix.
  Expr max_inverse_pivot(const Expr* lu) const { return matrix_->max_inverse_pivot(lu); }
  double max_inverse_pivot(const double* /*lu*/) const { return max_inverse_pivot_; }

  void solve(const Expr* lu, Expr* x) const { matrix_->solve(lu, x); }
  void solve(const double* lu, double* x) const { pivots_ ? real_->solve(x) : matrix_->solve(lu, x); }
  void solve(const std::complex<double>* lu, std::complex<double>* x) const {
    pivots_ ? complex_->solve(x) : matrix_->solve(lu, x);
  }

 private:
  const SparsePattern& pattern_;
  bool may_pivot_;
  const IterationMatrix* matrix_ = nullptr;  ///< null where KLU does it all
  std::unique_ptr<LinearSolver<double>> real_;
  std::unique_ptr<LinearSolver<std::complex<double>>> complex_;
  bool pivots_ = false;  ///< in the last factoring
  double max_inverse_pivot_ = 0;
};

/// A solver that holds its own factors: an `IterationSolver`, or a quicker one for a large tridiagonal matrix.
std::unique_ptr<LinearSolver<double>> make_direct_solver(const Rhs& rhs);

}  // namespace simrun::ode
