#include "linalg/linear_solver.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "ode/methods/implicit/iteration_solver.hpp"
#include "support/namespaces.hpp"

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

/// The five-point stencil on a grid.
SparsePattern grid_pattern(std::uint32_t width, std::uint32_t height) {
  SparsePattern pattern;
  for (std::uint32_t i = 0; i < width * height; ++i) {
    if (i >= width) pattern.columns.push_back(i - width);
    if (i % width > 0) pattern.columns.push_back(i - 1);
    pattern.columns.push_back(i);
    if ((i + 1) % width > 0) pattern.columns.push_back(i + 1);
    if (i + width < width * height) pattern.columns.push_back(i + width);
    pattern.row_starts.push_back(static_cast<std::uint32_t>(pattern.columns.size()));
  }
  return pattern;
}

std::vector<double> sines(std::size_t count) {
  std::vector<double> values(count);
  for (std::size_t k = 0; k < count; ++k) values[k] = std::sin(static_cast<double>(k * k));
  return values;
}

TEST(LinearSolver, IncompleteFactorsAreExactForAWideBand) {
  constexpr std::uint32_t size = 40;
  SparsePattern band;
  for (std::uint32_t i = 0; i < size; ++i) {
    for (std::uint32_t k = i < 3 ? 0 : i - 3; k < std::min(size, i + 5); ++k) band.columns.push_back(k);
    band.row_starts.push_back(static_cast<std::uint32_t>(band.columns.size()));
  }
  const auto solver = linalg::make_incomplete_lu(band);
  for (const double shift : {9.0, -12.0})
    EXPECT_LT(residual_of(*solver, band, sines(band.columns.size()), shift), 1e-14);
  EXPECT_FALSE(linalg::is_tridiagonal(band));
  EXPECT_TRUE(linalg::is_tridiagonal(grid_pattern(size, 1)));
}

// What is dropped is a product of two entries over a pivot, and the solution is about the right side over the shift.
TEST(LinearSolver, IncompleteFactorsOfAGridErrByTheSquareOfTheCoupling) {
  const SparsePattern grid = grid_pattern(7, 6);
  const auto solver = linalg::make_incomplete_lu(grid);
  const double coarse = residual_of(*solver, grid, sines(grid.columns.size()), 100.0);
  EXPECT_LT(coarse, 2e-4);
  EXPECT_NEAR(coarse / residual_of(*solver, grid, sines(grid.columns.size()), 1000.0), 100, 5);
}

TEST(LinearSolver, IncompleteFactorsReportAWeakPivot) {
  const SparsePattern pattern = grid_pattern(2, 1);
  const std::vector<double> entries{1 - 1e-5, 1, 1, 0};
  EXPECT_TRUE(linalg::make_incomplete_lu(pattern)->factor(1, entries.data()));
  EXPECT_FALSE(linalg::make_incomplete_lu(pattern, 1e4)->factor(1, entries.data()));
  EXPECT_FALSE(linalg::make_incomplete_lu(pattern)->factor(1 - 1e-5, entries.data()));
}

TEST(LinearSolver, ATridiagonalSystemIsPivotedOnlyWhileAPivotIsWeak) {
  if (!linalg::has_pivoting_lu()) GTEST_SKIP();
  const SparsePattern pattern = grid_pattern(600, 1);
  Graph graph;
  Exprs rates(pattern.size(), graph.constant(0));
  for (std::size_t i = 0; i < rates.size(); ++i) {
    for (std::uint32_t p = pattern.row_starts[i]; p < pattern.row_starts[i + 1]; ++p)
      rates[i] += graph.variable(ode::state_buffer, pattern.columns[p]);
  }
  const ode::Rhs rhs(graph, rates);
  const auto solver = ode::make_direct_solver(rhs);
  const std::vector<double> entries(pattern.columns.size(), 1);
  for (const double shift : {10.0, 1.0, 5.0}) EXPECT_LT(residual_of(*solver, pattern, entries, shift), 1e-12) << shift;
}

}  // namespace
}  // namespace simrun::tests
