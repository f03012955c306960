#pragma once

#include <cstdint>
#include <vector>

namespace simrun::ode {

/// For each row, the columns that it has: for each equation, its variables.
using Incidence = std::vector<std::vector<std::uint32_t>>;

/// Some rows and columns, each in rising order.
struct Submatrix {
  std::vector<std::uint32_t> rows;
  std::vector<std::uint32_t> columns;
};

/// Pairs of a row and one of its columns, with no row or column in two.
struct Matching {
  static constexpr std::uint32_t none = UINT32_MAX;

  Matching(std::size_t rows, std::size_t columns) : column_of(rows, none), row_of(columns, none) {}

  /// Makes it as large as can be, by augmenting paths. What is matched stays matched.
  void maximize(const Incidence& incidence);
  /// Of a maximum matching: the parts of the Dulmage-Mendelsohn decomposition with too many rows, and with too few.
  Submatrix overdetermined(const Incidence& incidence) const;
  Submatrix underdetermined(const Incidence& incidence) const;
  /// Of a perfect matching: the diagonal blocks of the block triangular form. Each reads only those before it.
  std::vector<Submatrix> blocks(const Incidence& incidence) const;

  std::vector<std::uint32_t> column_of;
  std::vector<std::uint32_t> row_of;
};

}  // namespace simrun::ode
