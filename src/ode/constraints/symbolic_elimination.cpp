#include "ode/constraints/symbolic_elimination.hpp"

#include <algorithm>

#include "core/constants.hpp"
#include "expr/graph/math.hpp"

namespace simrun::ode {
namespace {

/// A pivot may be this much smaller than the best.
constexpr double pivot_threshold = 0.1;
/// A fixed difference that is this small beside its terms is their rounding.
constexpr double cancellation = 1e-13;

Expr quotient_of(Expr a, Expr b) {
  if (a == b) return literal(1, a);
  const bool are_opposite = (a.op() == Op::negate && a.operand(0) == b) || (b.op() == Op::negate && b.operand(0) == a);
  return are_opposite ? literal(-1, a) : a / b;
}

Expr exact_difference(Expr a, Expr b) { return a == b ? literal(0, a) : a - b; }

Expr entry_of(const SymbolicRow& row, std::uint32_t column) {
  const auto found = row.entries.find(column);
  return found != row.entries.end() ? found->second : literal(0, row.rest);
}

}  // namespace

SymbolicElimination::SymbolicElimination(std::vector<SymbolicRow> rows, std::size_t columns, bool specializes)
    : rows_(std::move(rows)),
      specializes_(specializes),
      rows_with_(columns),
      is_pivot_row_(rows_.size()),
      is_eliminated_(columns) {
  for (std::uint32_t row = 0; row < rows_.size(); ++row) {
    std::erase_if(rows_[row].entries,
                  [&](const auto& entry) { return is_fixed(entry.second) && holds(equals(entry.second, 0)); });
    for (const auto& entry : rows_[row].entries) rows_with_[entry.first].insert(row);
  }
}

void SymbolicElimination::set_entry(std::uint32_t row, std::uint32_t column, Expr value) {
  if (value.is(0)) {
    rows_[row].entries.erase(column);
    rows_with_[column].erase(row);
  } else {
    rows_[row].entries[column] = value;
    rows_with_[column].insert(row);
  }
}

std::optional<std::uint32_t> SymbolicElimination::sparsest_column(const std::vector<bool>& is_excluded) const {
  std::optional<std::uint32_t> best;
  for (std::uint32_t column = 0; column < rows_with_.size(); ++column) {
    if (!is_excluded[column] && (!best || rows_with_[column].size() < rows_with_[*best].size())) best = column;
  }
  return best;
}

/// The shortest row among those in which the entry is large beside the row's other fixed entries.
std::optional<std::uint32_t> SymbolicElimination::fixed_pivot_of(std::uint32_t column) const {
  std::map<std::uint32_t, double> strengths;
  double strongest = 0;
  for (const std::uint32_t row : rows_with_[column]) {
    const Expr own = rows_[row].entries.at(column);
    if (!is_fixed(own)) continue;
    double largest = 0;
    for (const auto& [other, entry] : rows_[row].entries)
      largest = std::max(largest, is_fixed(entry) ? std::abs(entry.declared_value()) : 0);
    strongest = std::max(strongest, strengths[row] = std::abs(own.declared_value()) / largest);
  }
  const auto work = [&](std::uint32_t row) { return std::pair(rows_[row].entries.size(), rows_[row].cost); };
  std::optional<std::uint32_t> best;
  for (const auto& [row, strength] : strengths) {
    if (strength >= pivot_threshold * strongest && (!best || work(row) < work(*best))) best = row;
  }
  return best;
}

void SymbolicElimination::eliminate(std::uint32_t row, std::uint32_t column) {
  const SymbolicRow& pivot_row = rows_[row];
  for (const auto& entry : pivot_row.entries) rows_with_[entry.first].erase(row);
  for (const std::uint32_t other : std::set(rows_with_[column])) {
    const Expr factor = quotient_of(rows_[other].entries.at(column), pivot_row.entries.at(column));
    for (const auto& [j, entry] : pivot_row.entries) {
      const Expr before = entry_of(rows_[other], j);
      const Expr after = j == column ? literal(0, entry) : exact_difference(before, factor * entry);
      const bool cancels = is_fixed(after) && is_fixed(before) && holds(abs(after) <= cancellation * abs(before));
      set_entry(other, j, cancels ? literal(0, entry) : after);
    }
    rows_[other].rest = exact_difference(rows_[other].rest, factor * pivot_row.rest);
  }
  is_pivot_row_[row] = true;
  is_eliminated_[column] = true;
  pivots_.emplace_back(row, column);
}

void SymbolicElimination::eliminate_by_fixed_pivots() {
  std::vector<bool> was_tried = is_eliminated_;
  while (const std::optional<std::uint32_t> column = sparsest_column(was_tried)) {
    was_tried[*column] = true;
    if (const std::optional<std::uint32_t> row = fixed_pivot_of(*column)) eliminate(*row, *column);
  }
}

/// The solution is the same either way, so the comparison is hidden from the search for switches. It then reads the
/// switches inside it unfrozen, which is why zeros are tested apart. One row changes sign, to keep the determinant.
void SymbolicElimination::swap_if_larger(std::uint32_t row, std::uint32_t other, std::uint32_t column) {
  const Expr own = rows_[row].entries.at(column);
  const Expr rival = rows_[other].entries.at(column);
  const Expr is_weak = stop_gradient(abs(own) < pivot_threshold * abs(rival));
  const Expr swaps = select(own, both(rival, is_weak), literal(1, own));
  const SymbolicRow first = rows_[row];
  const SymbolicRow second = rows_[other];
  for (const SymbolicRow* source : {&first, &second}) {
    for (const auto& entry : source->entries) {
      const std::uint32_t j = entry.first;
      set_entry(row, j, select(swaps, entry_of(second, j), entry_of(first, j)));
      set_entry(other, j, select(swaps, -entry_of(first, j), entry_of(second, j)));
    }
  }
  rows_[row].rest = select(swaps, second.rest, first.rest);
  rows_[other].rest = select(swaps, -first.rest, second.rest);
}

Exprs SymbolicElimination::eliminate_rest(bool is_definite) {
  Exprs varying;
  while (const std::optional<std::uint32_t> next = sparsest_column(is_eliminated_)) {
    const std::uint32_t column = *next;
    const std::set<std::uint32_t> candidates = rows_with_[column];
    if (candidates.empty()) {
      is_eliminated_[column] = true;
      varying.push_back(literal(0, rows_.front().rest));
      continue;
    }
    const bool takes_diagonal = is_definite && candidates.contains(column);
    const auto length = [&](std::uint32_t row) { return rows_[row].entries.size(); };
    const std::uint32_t row = takes_diagonal ? column : std::ranges::min(candidates, {}, length);
    for (const std::uint32_t other : candidates) {
      if (other != row && !takes_diagonal) swap_if_larger(row, other, column);
    }
    if (!rows_[row].entries.at(column).is_run_constant()) varying.push_back(rows_[row].entries.at(column));
    eliminate(row, column);
  }
  return varying;
}

std::map<std::uint32_t, SymbolicRow> SymbolicElimination::remaining_rows() const {
  std::map<std::uint32_t, SymbolicRow> remaining;
  for (std::uint32_t row = 0; row < rows_.size(); ++row) {
    if (!is_pivot_row_[row]) remaining[row] = rows_[row];
  }
  return remaining;
}

/// A column that had no pivot is NaN.
void SymbolicElimination::back_substitute(Exprs& values) const {
  for (Expr& value : values) value = value ? value : literal(not_a_number, rows_.front().rest);
  for (std::size_t k = pivots_.size(); k-- > 0;) {
    const auto [row, column] = pivots_[k];
    Expr sum = -rows_[row].rest;
    for (const auto& [j, entry] : rows_[row].entries) {
      if (j != column) sum -= entry * values[j];
    }
    const Expr pivot = rows_[row].entries.at(column);
    values[column] = pivot.is(-1) ? -sum : sum / pivot;
  }
}

}  // namespace simrun::ode
