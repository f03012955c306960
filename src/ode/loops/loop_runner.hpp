#pragma once

#include <deque>
#include <span>

#include "expr/eval/loop_kernel.hpp"
#include "ode/loops/aligned_vector.hpp"
#include "ode/loops/loop.hpp"

namespace simrun::ode {

/// A loop, cut into tiles that fit the cache, with the kernel for a tile.
///
/// The kernel runs along the line axis, a register at a time where the outputs are contiguous there. An input that is
/// then neither contiguous nor the same along the line is first gathered into scratch memory.
struct CompiledLoop {
  explicit CompiledLoop(Loop source);

  Loop loop;
  std::size_t line_axis = 0;
  std::optional<std::size_t> row_axis;  ///< along which a wide kernel repeats
  bool is_wide = false;
  AxisNumbers tile{};                 ///< the size of a tile; the last along each axis takes the remainder too
  AxisNumbers tiles{};                ///< how many there are
  std::vector<Access> pointers;       ///< the kernel's; if anything is gathered, one more follows them
  std::vector<std::size_t> gathered;  ///< inputs
  bool is_reversible = false;         ///< its tiles may be taken last first, and are large enough to gain by that
  LoopKernel kernel;                  ///< last, because making it sets the members above
};

/// Runs some loops, for one run. Threads share the tiles, and their number changes no bit.
///
/// Every second call takes the tiles last first, and so starts on what the call before left in the cache.
class LoopRunner {
 public:
  /// Loops that are `independent` neither read nor write each other's outputs; others run in order.
  LoopRunner(const std::deque<CompiledLoop>& loops, bool independent);

  /// `buffers` is indexed by `LoopArray`. The result is not finite if a loop's `checked` is not.
  double operator()(std::span<double* const> buffers, std::span<const double> parameters);
  /// Makes the next call start where the last call of `other` ended, for loops on the same arrays.
  void continue_from(const LoopRunner& other) { is_backward_ = other.is_backward_; }

  /// For a caller that shares out independent loops itself, between this many threads.
  std::size_t worker_count() const { return totals_.size(); }
  void set_parameters(std::span<const double> parameters);
  /// Runs some points of a loop that has only the first axis, and gathers nothing.
  double run_part(std::size_t loop, std::size_t worker_index, std::int64_t first, std::int64_t count,
                  std::span<double* const> buffers);

 private:
  /// What one thread needs for one loop.
  struct Worker {
    explicit Worker(const CompiledLoop& loop);
    double run_tile(const AxisNumbers& tile_index, std::span<double* const> buffers);
    void gather(const AxisNumbers& start, std::int64_t length, std::span<double* const> buffers);
    void aim(const AxisNumbers& start, std::optional<std::size_t> row_axis, std::span<double* const> buffers);

    const CompiledLoop* code;
    LoopEvaluator evaluate;
    std::vector<RowPointer> pointers;
    AlignedVector scratch;
    std::uint64_t version = 0;  ///< of the parameters that it has
  };

  Worker& ready_worker(std::size_t loop, std::size_t worker_index);
  double run_partition(std::size_t loop, std::size_t worker_index, std::size_t worker_count,
                       std::span<double* const> buffers);

  const std::deque<CompiledLoop>& loops_;
  std::vector<std::size_t> phase_ends_;
  std::vector<std::size_t> phase_workers_;
  std::vector<std::vector<Worker>> workers_;  ///< by loop, then by share
  std::vector<double> totals_;
  std::vector<double> parameters_;
  std::uint64_t version_ = 1;
  bool is_backward_ = false;  ///< of the next call
};

std::deque<CompiledLoop> compile_loops(std::vector<Loop> loops);

}  // namespace simrun::ode
