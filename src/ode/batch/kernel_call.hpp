#pragma once

#include <cstddef>

#include "core/math/simd.hpp"
#include "expr/eval/kernel.hpp"
#include "ode/system.hpp"

namespace simrun::ode {

/// A call of a method's machine code, which one run leaves to be made beside those of other runs.
struct KernelCall {
  void make_alone() const { (*evaluator)(nullptr, nullptr, branches, work, times); }

  const Kernel* kernel = nullptr;
  Evaluator* evaluator = nullptr;  ///< the run's own, of that kernel
  const double* branches = nullptr;
  double* work = nullptr;  ///< its size is a multiple of `lane_count`
  /// How many times over. A call of more than one may be made fewer times, and changes nothing if it is made more.
  std::size_t times = 1;
  bool is_attempt = true;  ///< at one adaptive step; otherwise it takes quiet steps
};

}  // namespace simrun::ode
