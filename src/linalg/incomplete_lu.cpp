#include <algorithm>
#include <cmath>

#include "linalg/linear_solver.hpp"

namespace simrun::linalg {
namespace {

/// A = shift*I - J is taken as D (I + L) (I + U), in the states' own order, where L and U have entries only where A
/// has, or next to the diagonal. A solve is
///
///     y[i] = b[i]/D[i] - sum L[i][k] y[k] for i rising, then x[i] = y[i] - sum U[i][k] x[k] for i falling.
///
/// Each row waits for its neighbour. So the entries next to the diagonal are kept apart from the far ones, and that
/// wait is one multiplication and one subtraction, in registers.
class IncompleteLu final : public LinearSolver<double> {
 public:
  IncompleteLu(const SparsePattern& jacobian, double inverse_pivot_limit)
      : pattern_(jacobian),
        inverse_pivot_limit_(inverse_pivot_limit),
        inverse_pivots_(jacobian.size()),
        row_(jacobian.size() + 2) {
    for (std::uint32_t i = 0; i < size(); ++i) {
      for (std::uint32_t p = jacobian.row_starts[i]; p < jacobian.row_starts[i + 1]; ++p) {
        const std::uint32_t k = jacobian.columns[p];
        if (k + 1 < i) lower_.pattern.columns.push_back(k);
        if (k > i + 1) upper_.pattern.columns.push_back(k);
      }
      for (Triangle* triangle : {&lower_, &upper_})
        triangle->pattern.row_starts.push_back(static_cast<std::uint32_t>(triangle->pattern.columns.size()));
    }
    for (Triangle* triangle : {&lower_, &upper_}) {
      triangle->near.resize(size());
      triangle->far.resize(triangle->pattern.columns.size());
    }
  }

  bool factor(double shift, const double* jacobian) override {
    double* const row = row_.data() + 1;
    bool is_strong = true;
    for (std::size_t i = 0; i < size(); ++i) {
      std::fill_n(row + i - 1, 3, 0);
      for (std::uint32_t p = pattern_.row_starts[i]; p < pattern_.row_starts[i + 1]; ++p)
        row[pattern_.columns[p]] = -jacobian[p];
      row[i] += shift;
      lower_.for_each_far(i, [&](std::uint32_t k, double /*entry*/) { eliminate(k, row); });
      if (i > 0) eliminate(i - 1, row);
      const double inverse = inverse_pivots_[i] = 1 / row[i];
      is_strong = is_strong && std::abs(inverse * shift) < inverse_pivot_limit_;
      lower_.near[i] = *(row + i - 1) * inverse;
      upper_.near[i] = row[i + 1] * inverse;
      const auto keep = [&](std::uint32_t k, double& entry) { entry = row[k] * inverse; };
      lower_.for_each_far(i, keep);
      upper_.for_each_far(i, keep);
    }
    return is_strong;
  }

  void solve(double* x) override {
    double last = 0;
    for (std::size_t i = 0; i < size(); ++i) x[i] = last = lower_.substitute(i, x[i] * inverse_pivots_[i], x, last);
    last = 0;
    for (std::size_t i = size(); i-- > 0;) x[i] = last = upper_.substitute(i, x[i], x, last);
  }

  double factor_work() const override { return solve_work() * (1 + solve_work() / static_cast<double>(4 * size())); }
  double solve_work() const override { return static_cast<double>(3 * size() + lower_.far.size() + upper_.far.size()); }

 private:
  struct Triangle {
    template <class Visit>
    void for_each_far(std::size_t i, const Visit& visit) {
      for (std::uint32_t p = pattern.row_starts[i]; p < pattern.row_starts[i + 1]; ++p)
        visit(pattern.columns[p], far[p]);
    }

    double substitute(std::size_t i, double sum, const double* x, double neighbour) {
      for_each_far(i, [&](std::uint32_t k, double entry) { sum -= entry * x[k]; });
      return sum - near[i] * neighbour;
    }

    SparsePattern pattern;  ///< of the far entries
    std::vector<double> far;
    std::vector<double> near;
  };

  std::size_t size() const { return inverse_pivots_.size(); }

  /// This also updates the entries that are left out, which are never read.
  void eliminate(std::size_t k, double* row) {
    const double multiple = row[k];
    row[k + 1] -= multiple * upper_.near[k];
    upper_.for_each_far(k, [&](std::uint32_t column, double entry) { row[column] -= multiple * entry; });
  }

  const SparsePattern& pattern_;
  double inverse_pivot_limit_;
  std::vector<double> inverse_pivots_;
  std::vector<double> row_;  ///< by column, with one more place at each end
  Triangle lower_;
  Triangle upper_;
};

}  // namespace

bool is_tridiagonal(const SparsePattern& jacobian) {
  for (std::uint32_t i = 0; i < jacobian.size(); ++i) {
    for (std::uint32_t p = jacobian.row_starts[i]; p < jacobian.row_starts[i + 1]; ++p) {
      if (jacobian.columns[p] + 1 < i || jacobian.columns[p] > i + 1) return false;
    }
  }
  return true;
}

std::unique_ptr<LinearSolver<double>> make_incomplete_lu(const SparsePattern& jacobian, double inverse_pivot_limit) {
  return std::make_unique<IncompleteLu>(jacobian, inverse_pivot_limit);
}

}  // namespace simrun::linalg
