#include "ode/methods/implicit/iteration_matrix.hpp"

namespace simrun::ode {

const IterationMatrix& IterationMatrix::of(const Rhs& flow) {
  static constexpr char key = 0;
  return flow.cache.get({&key, 0}, [&] { return IterationMatrix(flow); });
}

IterationMatrix::IterationMatrix(const Rhs& flow) {
  if (flow.code() == nullptr) {
    whole_ = &flow.lu_plan();
    return;
  }
  const SparsePattern& jacobian = flow.jacobian().pattern;
  const auto half = static_cast<std::uint32_t>(jacobian.size() / 2);
  SparsePattern pattern;
  std::vector<std::uint32_t> place_of(half, UINT32_MAX);
  for (std::uint32_t row = half; row < 2 * half; ++row) {
    for (std::uint32_t p = jacobian.row_starts[row]; p < jacobian.row_starts[row + 1]; ++p) {
      const std::uint32_t column = jacobian.columns[p];
      std::uint32_t& place = place_of[column % half];
      if (place == UINT32_MAX || place < pattern.row_starts.back()) {
        place = static_cast<std::uint32_t>(pattern.columns.size());
        pattern.columns.push_back(column % half);
      }
      terms_.push_back({row, column, place});
    }
    pattern.row_starts.push_back(static_cast<std::uint32_t>(pattern.columns.size()));
  }
  places_ = pattern.columns.size();
  condensed_.emplace(pattern);
}

}  // namespace simrun::ode
