#include "ode/methods/implicit/newton_algebra.hpp"

#include <utility>

#include "ode/methods/implicit/iteration_solver.hpp"

namespace simrun::ode {
namespace {

/// In operations of a compiled loop: a multiplication that follows indices, and GMRES's own work for each state.
constexpr double sparse_operations = 12;
constexpr double krylov_operations = 130;

bool is_for_krylov(const Rhs& rhs) {
  constexpr std::size_t min_large = 10'000;
  const CallbackRhs* const code = rhs.code();
  if (code != nullptr && (code->is_second_order() || !code->has_whole_jacobian())) return !code->is_second_order();
  return rhs.size() >= min_large && rhs.jacobian().pattern.columns.size() > 4 * rhs.size();
}

}  // namespace

NewtonAlgebra::NewtonAlgebra(const StepperSetup& setup)
    : rhs_(setup.rhs),
      evaluator_(setup.rhs, setup.parameters, setup.branches),
      stats_(setup.stats),
      needs_krylov_(is_for_krylov(rhs_)),
      jacobian_(rhs_.jacobian().entry_count()),
      solver_(needs_krylov_ ? make_incomplete_lu(rhs_.jacobian().pattern) : make_direct_solver(rhs_)),
      is_incomplete_(needs_krylov_) {}

bool NewtonAlgebra::prepare(double t, const double* state, double scale) {
  evaluator_.jacobian(t, state, jacobian_.data());
  ++stats_.jacobians;
  shift_ = 1 / scale;
  return factor();
}

bool NewtonAlgebra::factor() {
  work_ += sparse_operations * (solver_->factor_work() + static_cast<double>(jacobian_.size()));
  return solver_->factor(shift_, jacobian_.data());
}

void NewtonAlgebra::solve(const double* right_side, double* x) {
  std::transform(right_side, right_side + rhs_.size(), x, [shift = shift_](double b) { return shift * b; });
  solver_->solve(x);
  work_ += sparse_operations * solver_->solve_work();
  if (needs_krylov_) work_ += krylov_operations * static_cast<double>(rhs_.size());
}

void NewtonAlgebra::review() {
  constexpr std::size_t window = 8;
  constexpr double solves_per_step = 4;
  constexpr double largest_factors = 3e8;
  if (!is_incomplete_ || ++steps_ % window != 0 || !has_pivoting_lu()) return;
  const auto n = static_cast<double>(rhs_.size());
  const double per_step = (work_ - std::exchange(reviewed_work_, work_)) / window;
  // Working out the fill takes as long as some dozens of iterations.
  if (!candidate_ && (per_step < 20 * krylov_operations * n || n > 2e6)) return;
  if (!candidate_) candidate_ = make_direct_solver(rhs_);
  const double direct =
      sparse_operations * (candidate_->factor_work() / window + solves_per_step * candidate_->solve_work()) +
      solves_per_step * krylov_operations * n;
  if (direct > per_step || candidate_->solve_work() > largest_factors) return;
  solver_.swap(candidate_);
  is_incomplete_ = !factor();
  is_incomplete_ ? solver_.swap(candidate_) : candidate_.reset();
}

}  // namespace simrun::ode
