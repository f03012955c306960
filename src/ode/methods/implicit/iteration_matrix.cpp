#include "ode/methods/implicit/iteration_matrix.hpp"

namespace simrun::ode {

const IterationMatrix& IterationMatrix::of(const Rhs& rhs) {
  static constexpr char key = 0;
  return rhs.cache.get({&key, 0}, [&] { return IterationMatrix(rhs); });
}

IterationMatrix::IterationMatrix(const Rhs& rhs) {
  if (rhs.code() == nullptr || !rhs.code()->is_second_order()) {
    whole_ = &rhs.symbolic_lu();
    return;
  }
  const SparsePattern& jacobian = rhs.jacobian().pattern;
  const auto half = static_cast<std::uint32_t>(jacobian.size() / 2);
  SparsePattern pattern;
  std::vector<std::uint32_t> index_of_column(half, UINT32_MAX);
  for (std::uint32_t row = half; row < 2 * half; ++row) {
    for (std::uint32_t p = jacobian.row_starts[row]; p < jacobian.row_starts[row + 1]; ++p) {
      const std::uint32_t column = jacobian.columns[p];
      std::uint32_t& entry_index = index_of_column[column % half];
      if (entry_index == UINT32_MAX || entry_index < pattern.row_starts.back()) {
        entry_index = static_cast<std::uint32_t>(pattern.columns.size());
        pattern.columns.push_back(column % half);
      }
      terms_.push_back({row, column, entry_index});
    }
    pattern.row_starts.push_back(static_cast<std::uint32_t>(pattern.columns.size()));
  }
  condensed_count_ = pattern.columns.size();
  condensed_.emplace(pattern);
}

}  // namespace simrun::ode
