#pragma once

#include <complex>
#include <memory>

#include "linalg/sparse_lu.hpp"

namespace simrun::linalg {

/// Solves (shift*I - J) x = b, for a real J whose pattern is fixed. It holds the factors, so it belongs to one run.
template <class Number>
class LinearSolver {
 public:
  virtual ~LinearSolver() = default;

  /// False if the matrix is singular, or too nearly so for this solver.
  virtual bool factor(Number shift, const double* jacobian) = 0;
  /// Replaces the right-hand side `x` by the solution.
  virtual void solve(Number* x) = 0;

  /// Roughly how many multiplications the two take. These are known before the first factoring.
  virtual double factor_work() const = 0;
  virtual double solve_work() const = 0;
};

/// False in a build without KLU.
bool has_pivoting_lu();

/// KLU, which pivots. Null if the build has none; the run fails if the library cannot be loaded.
/// `Number` is real or complex.
template <class Number>
std::unique_ptr<LinearSolver<Number>> make_pivoting_lu(const SparsePattern& jacobian);

/// ILU(0), which is exact only for a band without gaps, and otherwise a preconditioner. Each row's columns are sorted,
/// and the pattern must outlive the solver. A factoring fails unless the shift over each pivot is below the limit.
std::unique_ptr<LinearSolver<double>> make_incomplete_lu(const SparsePattern& jacobian,
                                                         double inverse_pivot_limit = SymbolicLu::inverse_pivot_limit);

bool is_tridiagonal(const SparsePattern& jacobian);

}  // namespace simrun::linalg
