#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "expr/graph/math.hpp"

namespace simrun::linalg {

/// Where a square matrix has entries, row by row.
struct SparsePattern {
  std::vector<std::uint32_t> row_starts{0};
  std::vector<std::uint32_t> columns;

  std::size_t size() const { return row_starts.size() - 1; }
};

/// The LU factorisation of shift*I - J, for a J whose pattern is fixed.
///
/// The pivots are the diagonal, in an order chosen once to limit fill. So factoring allocates nothing, and for a small
/// system it can be traced into straight-line code. A large shift makes such pivots safe; where one is nonetheless
/// weak, the caller shortens the step or nudges the shift.
class SymbolicLu {
 public:
  /// `max_inverse_pivot` times the shift must stay below this.
  static constexpr double inverse_pivot_limit = 1e7;

  explicit SymbolicLu(const SparsePattern& jacobian);
  /// True for a long chain or a tree, whose factors have no fill.
  static bool is_forest(const SparsePattern& jacobian);

  std::size_t size() const { return order_.size(); }
  std::size_t entry_count() const { return filled_.columns.size(); }
  /// The multiplications of one factoring.
  std::size_t work() const { return work_; }

  /// `lu` has `entry_count()` elements, and `scratch` has `size()`.
  template <class Number, class Real>
  void factor(Number shift, const Real* jacobian, Number* lu, Number* scratch) const {
    const Number zero = shift * 0.0;
    for (std::size_t p = 0; p < entry_count(); ++p) lu[p] = zero;
    for (std::size_t k = 0; k < entry_indices_.size(); ++k) lu[entry_indices_[k]] = zero - jacobian[k];
    for (std::size_t i = 0; i < size(); ++i) {
      const std::uint32_t row = order_[i];
      for (std::uint32_t p = first(i); p < first(i + 1); ++p) scratch[column(p)] = lu[p];
      scratch[row] = scratch[row] + shift;
      for (std::uint32_t p = first(i); p < diagonals_[i]; ++p) {
        const std::uint32_t k = ranks_[column(p)];
        lu[p] = scratch[column(p)] * lu[diagonals_[k]];
        for (std::uint32_t q = diagonals_[k] + 1; q < first(k + 1); ++q) {
          scratch[column(q)] = subtract_product(lu[p], lu[q], scratch[column(q)]);
        }
      }
      lu[diagonals_[i]] = 1.0 / scratch[row];
      for (std::uint32_t p = diagonals_[i] + 1; p < first(i + 1); ++p) lu[p] = scratch[column(p)];
    }
  }

  /// The largest reciprocal of a pivot.
  template <class Number>
  Number max_inverse_pivot(const Number* lu) const {
    Number largest = abs(lu[diagonals_[0]]);
    for (std::size_t i = 1; i < size(); ++i) largest = max(largest, abs(lu[diagonals_[i]]));
    return largest;
  }

  /// Replaces the right-hand side `x` by the solution.
  template <class Number>
  void solve(const Number* lu, Number* x) const {
    for (std::size_t i = 0; i < size(); ++i) {
      Number sum = x[order_[i]];
      for (std::uint32_t p = first(i); p < diagonals_[i]; ++p) sum = subtract_product(lu[p], x[column(p)], sum);
      x[order_[i]] = sum;
    }
    for (std::size_t i = size(); i-- > 0;) {
      Number sum = x[order_[i]];
      for (std::uint32_t p = first(i + 1); --p > diagonals_[i];) sum = subtract_product(lu[p], x[column(p)], sum);
      x[order_[i]] = sum * lu[diagonals_[i]];
    }
  }

 private:
  std::uint32_t first(std::size_t i) const { return filled_.row_starts[i]; }
  std::uint32_t column(std::uint32_t p) const { return filled_.columns[p]; }

  std::vector<std::uint32_t> order_;          ///< the state of each pivot
  std::vector<std::uint32_t> ranks_;          ///< the pivot of each state
  SparsePattern filled_;                      ///< rows in pivot order; columns are states, sorted by their pivots
  std::vector<std::uint32_t> diagonals_;      ///< which hold the reciprocals of the pivots
  std::vector<std::uint32_t> entry_indices_;  ///< of the Jacobian's entries
  std::size_t work_ = 0;
};

/// y = J x.
void multiply(const SparsePattern& pattern, const double* entries, const double* x, double* y);

}  // namespace simrun::linalg
