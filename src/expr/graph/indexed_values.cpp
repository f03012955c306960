#include "expr/graph/indexed_values.hpp"

#include <algorithm>
#include <utility>

#include "expr/graph/math.hpp"

namespace simrun::expr {

IndexedValues::IndexedValues(Graph& graph, LookupTable numbers)
    : size_(numbers.size()), table_(graph.shared_table(std::move(numbers))) {}

IndexedValues::IndexedValues(const Exprs& entries) : size_(entries.size()) {
  LookupTable numbers(size_);
  for (std::size_t i = 0; i < size_; ++i) {
    if (entries[i].op() == Op::constant) {
      numbers[i] = entries[i].declared_value();
    } else {
      variable_entries_.push_back({i, entries[i]});
    }
  }
  table_ = entries.front().graph().shared_table(std::move(numbers));
}

/// A binary tree of choices, which ends early where only constants are left.
Expr IndexedValues::between(Expr position, std::size_t first, std::size_t end) const {
  const auto entry = std::ranges::lower_bound(variable_entries_, first, {}, &Entry::position);
  if (entry == variable_entries_.end() || entry->position >= end)
    return position.graph().make(Op::lookup, position, {}, {}, table_);
  if (end == first + 1) return entry->value;
  const std::size_t middle = (first + end) / 2;
  const Expr is_below = position < static_cast<double>(middle);
  const Expr below = between(position, first, middle);
  return select(is_below, below, between(position, middle, end));
}

}  // namespace simrun::expr
