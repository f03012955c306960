#include "ode/methods/implicit/iteration_solver.hpp"

#include "core/constants.hpp"

namespace simrun::ode {
namespace {

constexpr std::size_t min_large_system = 500;
/// From this ratio of the shift to a fixed pivot, the pivot is weak.
constexpr double weak_pivot = 1e4;

class DirectSolver final : public LinearSolver<double> {
 public:
  explicit DirectSolver(const Rhs& rhs) : solver_(rhs), lu_(solver_.storage()), scratch_(rhs.size()) {}

  bool factor(double shift, const double* jacobian) override {
    solver_.factor(shift, jacobian, lu_.data(), scratch_.data());
    return solver_.max_inverse_pivot(lu_.data()) * std::abs(shift) < SymbolicLu::inverse_pivot_limit;
  }
  void solve(double* x) override { solver_.solve(lu_.data(), x); }
  double factor_work() const override { return static_cast<double>(solver_.work()); }
  double solve_work() const override { return static_cast<double>(solver_.entry_count()); }

 private:
  IterationSolver solver_;
  std::vector<double> lu_;
  std::vector<double> scratch_;
};

/// ILU(0) is exact for a tridiagonal matrix, and needs no ordering. A `DirectSolver` takes over where a pivot is weak.
class TridiagonalSolver final : public LinearSolver<double> {
 public:
  explicit TridiagonalSolver(const Rhs& rhs)
      : rhs_(rhs), band_(make_incomplete_lu(rhs.jacobian().pattern, weak_pivot)) {}

  bool factor(double shift, const double* jacobian) override {
    is_weak_ = !band_->factor(shift, jacobian);
    if (is_weak_ && !general_) general_ = std::make_unique<DirectSolver>(rhs_);
    return !is_weak_ || general_->factor(shift, jacobian);
  }
  void solve(double* x) override { is_weak_ ? general_->solve(x) : band_->solve(x); }
  double factor_work() const override { return band_->factor_work(); }
  double solve_work() const override { return band_->solve_work(); }

 private:
  const Rhs& rhs_;
  std::unique_ptr<LinearSolver<double>> band_;
  std::unique_ptr<DirectSolver> general_;
  bool is_weak_ = false;  ///< in the last factoring
};

}  // namespace

IterationSolver::IterationSolver(const Rhs& rhs)
    : pattern_(rhs.jacobian().pattern),
      may_pivot_(has_pivoting_lu() && (rhs.code() == nullptr || !rhs.code()->is_second_order())) {
  if (may_pivot_ && rhs.size() >= min_large_system && !SymbolicLu::is_forest(pattern_)) {
    real_ = make_pivoting_lu<double>(pattern_);
  } else {
    matrix_ = &IterationMatrix::of(rhs);
  }
}

std::size_t IterationSolver::entry_count() const {
  return matrix_ != nullptr ? matrix_->entry_count() : static_cast<std::size_t>(real_->solve_work());
}

std::size_t IterationSolver::work() const {
  return matrix_ != nullptr ? matrix_->work() : static_cast<std::size_t>(real_->factor_work());
}

void IterationSolver::factor(double shift, const double* jacobian, double* lu, double* scratch) {
  pivots_ = matrix_ == nullptr;
  if (matrix_ != nullptr) {
    matrix_->factor(shift, jacobian, lu, scratch);
    max_inverse_pivot_ = matrix_->max_inverse_pivot(lu);
    pivots_ = may_pivot_ && !(max_inverse_pivot_ * std::abs(shift) < weak_pivot);
  }
  if (!pivots_) return;
  if (!real_) real_ = make_pivoting_lu<double>(pattern_);
  max_inverse_pivot_ = real_->factor(shift, jacobian) ? 0 : infinity;
}

void IterationSolver::factor(std::complex<double> shift, const double* jacobian, std::complex<double>* lu,
                             std::complex<double>* scratch) {
  if (!pivots_) return matrix_->factor(shift, jacobian, lu, scratch);
  if (!complex_) complex_ = make_pivoting_lu<std::complex<double>>(pattern_);
  if (!complex_->factor(shift, jacobian)) max_inverse_pivot_ = infinity;
}

std::unique_ptr<LinearSolver<double>> make_direct_solver(const Rhs& rhs) {
  if (rhs.size() >= min_large_system && is_tridiagonal(rhs.jacobian().pattern))
    return std::make_unique<TridiagonalSolver>(rhs);
  return std::make_unique<DirectSolver>(rhs);
}

}  // namespace simrun::ode
