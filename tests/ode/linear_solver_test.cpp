#include "linalg/linear_solver.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace simrun::tests {
namespace {

using linalg::SparsePattern;

/// The largest element of (shift*I - J) x - b, for the x that `solver` gives.
template <class Number>
double residual_of(linalg::LinearSolver<Number>& solver, const SparsePattern& pattern,
                   const std::vector<double>& entries, Number shift) {
  EXPECT_TRUE(solver.factor(shift, entries.data()));
  std::vector<Number> x(pattern.size());
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = std::cos(static_cast<double>(i));
  const std::vector<Number> b = x;
  solver.solve(x.data());
  double worst = 0;
  for (std::size_t row = 0; row < x.size(); ++row) {
    Number sum = shift * x[row] - b[row];
    for (std::uint32_t p = pattern.row_starts[row]; p < pattern.row_starts[row + 1]; ++p)
      sum -= entries[p] * x[pattern.columns[p]];
    worst = std::abs(sum) <= worst ? worst : std::abs(sum);
  }
  return worst;
}

TEST(LinearSolver, PivotsAfreshWhenTheDiagonalVanishes) {
  if (!linalg::has_pivoting_lu()) GTEST_SKIP();
  const SparsePattern pattern{{0, 2, 5, 6}, {0, 1, 0, 1, 2, 1}};
  const std::vector<double> entries{2, 3, -1, 2, 5, 7};
  const auto solver = linalg::make_pivoting_lu<double>(pattern);
  for (const double shift : {100.0, 2 + 1e-13, 2.0, -4.0})
    EXPECT_LT(residual_of(*solver, pattern, entries, shift), 1e-13);
  EXPECT_LT(residual_of(*linalg::make_pivoting_lu<std::complex<double>>(pattern), pattern, entries, {2, 3}), 1e-13);
}

TEST(LinearSolver, ReportsASingularMatrix) {
  if (!linalg::has_pivoting_lu()) GTEST_SKIP();
  const std::vector<double> entries{1, 1};
  EXPECT_FALSE(linalg::make_pivoting_lu<double>({{0, 1, 2}, {1, 0}})->factor(1, entries.data()));
}

TEST(LinearSolver, IncompleteFactorsAreExactForABand) {
  const SparsePattern pattern{{0, 1, 4, 6, 8}, {1, 0, 1, 2, 1, 3, 2, 3}};
  const std::vector<double> entries{1, 2, -3, 1, 4, -1, 2, -5};
  EXPECT_LT(residual_of(*linalg::make_incomplete_lu(pattern), pattern, entries, 9.0), 1e-14);
}

}  // namespace
}  // namespace simrun::tests
