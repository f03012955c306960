#pragma once

#include <vector>

#include "ode/loops/loop_runner.hpp"
#include "ode/loops/loop_system.hpp"

namespace simrun::ode {

/// The derivatives of arrays with one index, as a stencil. A cell is the elements at one distance from the arrays'
/// starts. Grids gain nothing by blocks: a tile that fits the cache has too few rows to repay its boundaries.
struct Stencil {
  /// It has no loops unless the derivatives read only tables and cells nearby, and the arrays outgrow a tile.
  explicit Stencil(const LoopSystem& system);

  std::vector<Loop> loops;                ///< all the outputs of one start in the same cell
  std::vector<std::int64_t> first_cells;  ///< of each loop
  std::int64_t cell_count = 0;
  std::int64_t reach = 1;  ///< no cell reads one that is further away, going round the ends if that is nearer
};

/// Temporal blocking: takes several sweeps of a stencil over each part of the arrays while that part is in the cache.
///
/// With the reach r, a thread that has the cells [a, b) gives sweep s the trapezoid [a + s r, b - s r), which needs
/// nothing of its neighbours'. It goes through that in tiles that lean back by r at each sweep. The wedges
/// [a - s r, a + s r) come last. No sweep then overwrites what the one before it has yet to read, so the sweeps may
/// take turns with two buffers. Each element is worked out as in a whole sweep, and has the same bits.
class TemporalBlocking {
 public:
  struct Sweep {
    LoopRunner* loops = nullptr;  ///< made from the stencil's, in order
    std::vector<double*> buffers;
  };

  TemporalBlocking(const Stencil& stencil, std::size_t worker_count) : stencil_(stencil), worker_count_(worker_count) {}

  /// How many can be taken at once.
  std::size_t max_sweeps() const;
  /// The result is as that of a `LoopRunner`.
  double run(std::span<const Sweep> sweeps) const;

 private:
  std::int64_t boundary(std::size_t worker) const;
  double run_cells(const Sweep& sweep, std::size_t worker, std::int64_t first, std::int64_t end) const;
  double run_trapezoid(std::span<const Sweep> sweeps, std::size_t worker) const;
  double run_wedge(std::span<const Sweep> sweeps, std::size_t worker) const;

  const Stencil& stencil_;
  std::size_t worker_count_;
};

}  // namespace simrun::ode
