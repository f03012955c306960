#include "linalg/linear_solver.hpp"

namespace simrun::linalg {
namespace {

class IncompleteLu final : public LinearSolver<double> {
 public:
  explicit IncompleteLu(const SparsePattern& jacobian)
      : symbolic_(SymbolicLu::incomplete(jacobian)), lu_(symbolic_.entry_count()), scratch_(symbolic_.size()) {}

  bool factor(double shift, const double* jacobian) override {
    symbolic_.factor(shift, jacobian, lu_.data(), scratch_.data());
    return symbolic_.max_inverse_pivot(lu_.data()) * std::abs(shift) < SymbolicLu::inverse_pivot_limit;
  }
  void solve(double* x) override { symbolic_.solve(lu_.data(), x); }
  double factor_work() const override { return static_cast<double>(symbolic_.work() + symbolic_.entry_count()); }
  double solve_work() const override { return static_cast<double>(symbolic_.entry_count()); }

 private:
  SymbolicLu symbolic_;
  std::vector<double> lu_;
  std::vector<double> scratch_;
};

}  // namespace

std::unique_ptr<LinearSolver<double>> make_incomplete_lu(const SparsePattern& jacobian) {
  return std::make_unique<IncompleteLu>(jacobian);
}

}  // namespace simrun::linalg
