#pragma once

#include <span>
#include <vector>

#include "expr/eval/batch_kernel.hpp"
#include "ode/batch/kernel_call.hpp"
#include "ode/code_cache.hpp"

namespace simrun::ode {

/// Makes several runs' calls of one kernel at once: it gathers what the kernel reads into SIMD lanes, and scatters what
/// it writes. It keeps nothing of a run between calls, so each work array ends up as the call alone would leave it.
class CallBatcher {
 public:
  static constexpr std::size_t max_calls = 4 * lane_count;

  /// `cache` keeps the code, and must not outlive `kernel`. `parameters` are those of any run.
  CallBatcher(const Kernel& kernel, const CodeCache& cache, std::span<const double> parameters);

  const Kernel& kernel() const { return *kernel_; }
  /// Makes each call `times` times over.
  void make(std::span<const KernelCall* const> calls, std::size_t times);

 private:
  struct Code;

  const Kernel* kernel_;
  const Code* code_;
  BatchEvaluator evaluator_;
  std::vector<SimdPack> branches_;
  std::vector<SimdPack> work_;
};

}  // namespace simrun::ode
