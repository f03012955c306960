#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "expr/graph/graph.hpp"

namespace simrun::ode {

/// The equation: the sum of entries[j]*v[j], plus `rest`, is 0.
struct SymbolicRow {
  std::map<std::uint32_t, Expr> entries;
  Expr rest;
  std::size_t cost = 0;  ///< of rows that are otherwise as good, the cheaper is the pivot
};

/// Sparse Gaussian elimination whose numbers are expressions, so that the solution is a part of the graph.
class SymbolicElimination {
 public:
  /// While a model is read, a pivot may rest on the values of parameters, and `specializes` says so.
  SymbolicElimination(std::vector<SymbolicRow> rows, std::size_t columns, bool specializes);

  /// Eliminates the columns that have a pivot which is known not to be 0. Entries that cancel are dropped.
  void eliminate_by_fixed_pivots();
  /// Eliminates the other columns. Their pivots are chosen as the expressions are evaluated, unless the matrix
  /// `is_definite`. Returns those that vary, whose product is the determinant but for a fixed factor.
  Exprs eliminate_rest(bool is_definite = false);

  /// The rows that have not been pivots, as they are now, by position.
  std::map<std::uint32_t, SymbolicRow> remaining_rows() const;
  bool is_eliminated(std::uint32_t column) const { return is_eliminated_[column]; }
  /// `values` has those of the columns that are not eliminated, and gets the others.
  void back_substitute(Exprs& values) const;

 private:
  bool is_fixed(Expr entry) const { return specializes_ ? entry.is_run_constant() : entry.op() == Op::constant; }
  std::optional<std::uint32_t> fixed_pivot_of(std::uint32_t column) const;
  std::optional<std::uint32_t> sparsest_column(const std::vector<bool>& is_excluded) const;
  void set_entry(std::uint32_t row, std::uint32_t column, Expr value);
  void swap_if_larger(std::uint32_t row, std::uint32_t other, std::uint32_t column);
  void eliminate(std::uint32_t row, std::uint32_t column);

  std::vector<SymbolicRow> rows_;
  bool specializes_;
  std::vector<std::set<std::uint32_t>> rows_with_;  ///< of each column, but for pivot rows
  std::vector<bool> is_pivot_row_;
  std::vector<bool> is_eliminated_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> pivots_;  ///< row and column, in order
};

}  // namespace simrun::ode
