#include "ode/loops/temporal_blocking.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "core/parallel.hpp"

namespace simrun::ode {
namespace {

/// Three or four arrays of this many fit the first cache.
constexpr std::int64_t cells_in_tile = 1024;

std::int64_t first_cell_of(const LoopSystem& system, const Access& access) {
  return access.offset - static_cast<std::int64_t>(system.array_of(static_cast<std::size_t>(access.offset)).start);
}

/// Adds the parts of a loop to the stencil. False if it is no stencil.
bool add_to_stencil(const LoopSystem& system, const Loop& loop, Stencil& stencil) {
  const auto moves_along = [&](const Access& input) {
    const bool is_shared = input.strides[0] == 0 && (input.buffer != state_array || loop.counts[0] == 1);
    return input.buffer != index_array && !input.addresses && (input.strides[0] == 1 || is_shared);
  };
  if (!std::ranges::all_of(loop.inputs, moves_along)) return false;
  std::map<std::int64_t, Loop> parts;
  for (std::size_t m = 0; m < loop.outputs.size(); ++m) {
    const std::int64_t cell = first_cell_of(system, loop.outputs[m]);
    for (const std::uint32_t k : variables_read(tape_of(loop.values[m]), 0)) {
      if (loop.inputs[k].buffer != state_array) continue;
      const std::int64_t distance = std::abs(first_cell_of(system, loop.inputs[k]) - cell);
      stencil.reach = std::max(stencil.reach, std::min(distance, stencil.cell_count - distance));
    }
    Loop& part = parts.try_emplace(cell, Loop{.counts = loop.counts, .inputs = loop.inputs}).first->second;
    part.outputs.push_back(loop.outputs[m]);
    part.values.push_back(loop.values[m]);
  }
  for (auto& [cell, part] : parts) {
    stencil.first_cells.push_back(cell);
    stencil.loops.push_back(std::move(part));
  }
  return true;
}

}  // namespace

Stencil::Stencil(const LoopSystem& system) {
  constexpr std::size_t max_loops = 16;
  constexpr std::int64_t max_reach = 16;
  for (const LoopSystem::Array& array : system.arrays) {
    if (array.lowest.rank > 1) return;
    cell_count = std::max(cell_count, array.counts[0]);
  }
  if (!system.signals.empty() || !system.sums.empty() || system.extra_size > 0 || !system.switches.empty() ||
      cell_count < 4 * cells_in_tile)
    return;
  const auto add = [&](const Loop& loop) { return add_to_stencil(system, loop, *this); };
  if (!std::ranges::all_of(system.derivatives, add) || loops.size() > max_loops || reach > max_reach) loops.clear();
  reach = static_cast<std::int64_t>(in_whole_lanes(static_cast<std::size_t>(reach)));  // so tiles stay aligned
}

std::size_t TemporalBlocking::max_sweeps() const {
  return static_cast<std::size_t>(std::min(cells_in_tile, boundary(1)) / (4 * stencil_.reach));
}

std::int64_t TemporalBlocking::boundary(std::size_t worker) const {
  if (worker == worker_count_) return stencil_.cell_count;
  const std::int64_t share = stencil_.cell_count / static_cast<std::int64_t>(worker_count_) / stencil_.reach;
  return static_cast<std::int64_t>(worker) * share * stencil_.reach;
}

double TemporalBlocking::run_cells(const Sweep& sweep, std::size_t worker, std::int64_t first, std::int64_t end) const {
  double total = 0;
  for (std::size_t k = 0; k < stencil_.first_cells.size(); ++k) {
    const std::int64_t from = std::max<std::int64_t>(first - stencil_.first_cells[k], 0);
    const std::int64_t to = std::min(end - stencil_.first_cells[k], stencil_.loops[k].counts[0]);
    if (from < to) total += sweep.loops->run_part(k, worker, from, to - from, sweep.buffers);
  }
  return total;
}

double TemporalBlocking::run_trapezoid(std::span<const Sweep> sweeps, std::size_t worker) const {
  const std::int64_t first = boundary(worker);
  const std::int64_t end = boundary(worker + 1);
  double total = 0;
  for (std::int64_t tile = first; tile < end; tile += cells_in_tile) {
    std::int64_t lean = 0;
    for (const Sweep& sweep : sweeps) {
      total +=
          run_cells(sweep, worker, std::max(first + lean, tile - lean), std::min(tile + cells_in_tile, end) - lean);
      lean += stencil_.reach;
    }
  }
  return total;
}

double TemporalBlocking::run_wedge(std::span<const Sweep> sweeps, std::size_t worker) const {
  const std::int64_t first = boundary(worker);
  const std::int64_t end = worker == 0 ? stencil_.cell_count : first;
  double total = 0;
  std::int64_t lean = 0;
  for (const Sweep& sweep : sweeps) {
    total += run_cells(sweep, worker, end - lean, end) + run_cells(sweep, worker, first, first + lean);
    lean += stencil_.reach;
  }
  return total;
}

double TemporalBlocking::run(std::span<const Sweep> sweeps) const {
  std::vector<double> totals(worker_count_);
  parallel_for(worker_count_, [&](std::size_t worker) { totals[worker] = run_trapezoid(sweeps, worker); });
  for (std::size_t worker = 0; worker < worker_count_; ++worker) totals[worker] += run_wedge(sweeps, worker);
  return std::accumulate(totals.begin(), totals.end(), 0.0);
}

}  // namespace simrun::ode
