#pragma once

#include "linalg/sparse_lu.hpp"
#include "ode/loops/loop_runner.hpp"
#include "ode/loops/loop_system.hpp"

namespace simrun::ode {

/// The Jacobian of a `LoopSystem`, from one differentiation of each body. Sums count as constants.
///
/// The loops write the partial derivative of each output by each input that is a state, and by the time, for each
/// point. Several partials can belong to one entry, as where two indices meet.
struct LoopJacobian {
  explicit LoopJacobian(const LoopSystem& system);

  std::deque<CompiledLoop> loops;
  SparsePattern pattern;
  std::vector<std::uint32_t> entry_of_partial;  ///< the derivatives by time follow the pattern's entries
};

}  // namespace simrun::ode
