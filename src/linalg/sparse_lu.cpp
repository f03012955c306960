#include "linalg/sparse_lu.hpp"

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>

namespace simrun::linalg {
namespace {

using Indices = std::vector<std::uint32_t>;

template <class Visit>
void for_each_entry(const SparsePattern& pattern, const Visit& visit) {
  for (std::uint32_t row = 0; row < pattern.size(); ++row) {
    for (std::uint32_t p = pattern.row_starts[row]; p < pattern.row_starts[row + 1]; ++p)
      visit(row, pattern.columns[p]);
  }
}

/// For a long chain or a tree, the leaves in the order in which they are laid bare; otherwise nothing. That makes no
/// fill, and it takes the branches by turns, so that one row of a solve need not wait for the row before.
Indices leaves_first_order(const SparsePattern& pattern) {
  constexpr std::size_t shortest = 200;
  const auto n = static_cast<std::uint32_t>(pattern.size());
  if (n < shortest || pattern.columns.size() > 3 * pattern.size()) return {};
  const auto has_mirror = [&](std::uint32_t row, std::uint32_t column) {
    const auto columns = pattern.columns.begin();
    return std::binary_search(columns + pattern.row_starts[column], columns + pattern.row_starts[column + 1], row);
  };
  Indices degrees(n);
  Indices neighbours(n);  // all of them, combined by exclusive or, which leaves a leaf's only one
  for_each_entry(pattern, [&](std::uint32_t row, std::uint32_t column) {
    if (row == column || (row > column && has_mirror(row, column))) return;
    ++degrees[row];
    ++degrees[column];
    neighbours[row] ^= column;
    neighbours[column] ^= row;
  });
  Indices order;
  for (std::uint32_t i = 0; i < n; ++i) {
    if (degrees[i] <= 1) order.push_back(i);
  }
  for (std::size_t next = 0; next < order.size(); ++next) {
    const std::uint32_t leaf = order[next];
    if (degrees[leaf] == 0) continue;
    const std::uint32_t stem = neighbours[leaf];
    neighbours[stem] ^= leaf;
    if (--degrees[stem] == 1) order.push_back(stem);
  }
  return order.size() == n ? order : Indices{};
}

Indices minimum_degree_order(const SparsePattern& pattern) {
  const auto n = static_cast<int>(pattern.size());
  std::vector<Eigen::Triplet<float>> entries;
  entries.reserve(pattern.size() + pattern.columns.size());
  for (int i = 0; i < n; ++i) entries.emplace_back(i, i, 1);
  for_each_entry(pattern, [&](std::uint32_t row, std::uint32_t column) { entries.emplace_back(row, column, 1); });
  Eigen::SparseMatrix<float> matrix(n, n);
  matrix.setFromTriplets(entries.begin(), entries.end());
  Eigen::AMDOrdering<int>::PermutationType permutation;
  Eigen::AMDOrdering<int>()(matrix, permutation);
  return {permutation.indices().begin(), permutation.indices().end()};
}

/// For each pivot, the pivots in its row of L and U, taking the pattern as symmetric. Row i of L is what is reached by
/// climbing the elimination tree from the row's own entries.
std::vector<Indices> filled_rows(const SparsePattern& pattern, const Indices& ranks) {
  const auto n = static_cast<std::uint32_t>(pattern.size());
  std::vector<Indices> below(n);
  for_each_entry(pattern, [&](std::uint32_t row, std::uint32_t column) {
    below[std::max(ranks[row], ranks[column])].push_back(std::min(ranks[row], ranks[column]));
  });
  std::vector<Indices> rows(n);
  Indices parent(n, n);
  Indices seen_by(n, n);
  for (std::uint32_t i = 0; i < n; ++i) {
    seen_by[i] = i;
    for (std::uint32_t k : below[i]) {
      for (; seen_by[k] != i; k = parent[k]) {
        seen_by[k] = i;
        parent[k] = std::min(parent[k], i);
        rows[i].push_back(k);
        rows[k].push_back(i);
      }
    }
    std::ranges::sort(rows[i]);
    rows[i].push_back(i);
  }
  return rows;
}

}  // namespace

SymbolicLu::SymbolicLu(const SparsePattern& jacobian) : order_(leaves_first_order(jacobian)), ranks_(jacobian.size()) {
  if (order_.empty()) order_ = minimum_degree_order(jacobian);
  for (std::uint32_t i = 0; i < size(); ++i) ranks_[order_[i]] = i;
  const std::vector<Indices> rows = filled_rows(jacobian, ranks_);
  const auto index_of = [&](std::uint32_t i, std::uint32_t k) {
    return first(i) + static_cast<std::uint32_t>(std::ranges::lower_bound(rows[i], k) - rows[i].begin());
  };
  for (std::uint32_t i = 0; i < size(); ++i) {
    for (const std::uint32_t k : rows[i]) filled_.columns.push_back(order_[k]);
    filled_.row_starts.push_back(static_cast<std::uint32_t>(filled_.columns.size()));
    diagonals_.push_back(index_of(i, i));
    const std::size_t above = first(i + 1) - diagonals_[i];
    work_ += above * above;
  }
  for_each_entry(jacobian, [&](std::uint32_t row, std::uint32_t column) {
    entry_indices_.push_back(index_of(ranks_[row], ranks_[column]));
  });
}

bool SymbolicLu::is_forest(const SparsePattern& jacobian) { return !leaves_first_order(jacobian).empty(); }

void multiply(const SparsePattern& pattern, const double* entries, const double* x, double* y) {
  std::fill_n(y, pattern.size(), 0);
  for_each_entry(pattern, [&](std::uint32_t row, std::uint32_t column) { y[row] += *entries++ * x[column]; });
}

}  // namespace simrun::linalg
