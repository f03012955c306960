#pragma once

#include <cstdint>
#include <vector>

#include "expr/graph/graph.hpp"

namespace simrun::expr {

/// A list to be read at a position that varies during a run. Constants are looked up in one operation, however many
/// they are. Each other entry costs a comparison or a few, and in return can be swept and differentiated.
class IndexedValues {
 public:
  /// More parameters than this are too slow to choose among, and are better compiled in.
  static constexpr std::size_t max_parameters = 64;

  IndexedValues() = default;
  IndexedValues(Graph& graph, LookupTable numbers);
  explicit IndexedValues(const Exprs& entries);

  /// The position is a whole number, from 0.
  Expr operator[](Expr position) const { return between(position, 0, size_); }

 private:
  struct Entry {
    std::size_t position = 0;
    Expr value;
  };

  Expr between(Expr position, std::size_t first, std::size_t end) const;

  std::size_t size_ = 0;
  std::uint32_t table_ = 0;
  std::vector<Entry> variable_entries_;  ///< in order
};

}  // namespace simrun::expr
