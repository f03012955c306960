#include "linalg/linear_solver.hpp"

namespace simrun::linalg {

bool has_pivoting_lu() { return false; }

template <class Number>
std::unique_ptr<LinearSolver<Number>> make_pivoting_lu(const SparsePattern& /*jacobian*/) {
  return nullptr;
}

template std::unique_ptr<LinearSolver<double>> make_pivoting_lu(const SparsePattern&);
template std::unique_ptr<LinearSolver<std::complex<double>>> make_pivoting_lu(const SparsePattern&);

}  // namespace simrun::linalg
