#include "ode/loops/loop_runner.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/parallel.hpp"

namespace simrun::ode {
namespace {

constexpr std::int64_t tile_points = 8192;
constexpr std::int64_t gathered_points = 512;
/// Fewer operations than this do not repay waking a thread.
constexpr double operations_per_worker = 4e5;
constexpr auto lanes_in_register = static_cast<std::int64_t>(lane_count);

void choose_axes(CompiledLoop& code) {
  const Loop& loop = code.loop;
  for (std::size_t axis = 0; axis < max_axes; ++axis) {
    if (loop.counts[axis] == 1) continue;
    if (loop.counts[code.line_axis] > 1 && axis > 0) code.row_axis = code.line_axis;
    code.line_axis = axis;
  }
  const auto is_contiguous = [&](const Access& output) { return output.strides[code.line_axis] == 1; };
  if (loop.summed_axis) code.line_axis = *loop.summed_axis;
  code.is_wide = loop.counts[code.line_axis] >= lanes_in_register &&
                 (loop.summed_axis || std::ranges::all_of(loop.outputs, is_contiguous));
  if (!code.is_wide) code.row_axis.reset();
  if (!code.is_wide && !loop.summed_axis)
    code.line_axis = static_cast<std::size_t>(std::ranges::max_element(loop.counts) - loop.counts.begin());
}

/// Accesses that move together share a pointer.
LoopLayout::Operand operand_of(const Access& access, std::vector<Access>& pointers) {
  constexpr std::int64_t reach = 1 << 27;
  auto pointer = std::ranges::find_if(pointers, [&](const Access& other) {
    return other.buffer == access.buffer && other.strides == access.strides &&
           std::abs(other.offset - access.offset) < reach;
  });
  if (pointer == pointers.end()) pointer = pointers.insert(pointer, access);
  return {static_cast<std::uint32_t>(pointer - pointers.begin()),
          static_cast<std::int32_t>(access.offset - pointer->offset)};
}

LoopLayout lay_out(CompiledLoop& code) {
  const Loop& loop = code.loop;
  LoopLayout layout;
  layout.is_wide = code.is_wide;
  layout.usual_length = static_cast<std::size_t>(loop.counts[code.line_axis]);
  if (code.is_wide && loop.summed_axis) layout.row_sum = operand_of(loop.outputs.front(), code.pointers);
  for (const Access& output : loop.summed_axis ? std::span<const Access>() : loop.outputs)
    layout.outputs.push_back(operand_of(output, code.pointers));
  layout.inputs.resize(loop.inputs.size());
  for (std::size_t k = 0; k < loop.inputs.size(); ++k) {
    const Access& input = loop.inputs[k];
    const std::int64_t stride = input.strides[code.line_axis];
    if (input.buffer == index_array || input.addresses || (code.is_wide && stride != 0 && stride != 1)) {
      code.gathered.push_back(k);
    } else {
      layout.inputs[k] = operand_of(input, code.pointers);
      layout.inputs[k].is_shared = stride == 0;
    }
  }
  for (std::size_t g = 0; g < code.gathered.size(); ++g) {
    layout.inputs[code.gathered[g]] = {static_cast<std::uint32_t>(code.pointers.size()),
                                       static_cast<std::int32_t>(g * 2 * gathered_points)};
  }
  layout.pointer_count = code.pointers.size() + (code.gathered.empty() ? 0 : 1);
  return layout;
}

void cut_into_tiles(CompiledLoop& code) {
  const AxisNumbers& counts = code.loop.counts;
  code.tile.fill(1);
  code.tile[code.line_axis] = code.gathered.empty() ? tile_points : gathered_points;
  if (!code.gathered.empty()) code.row_axis.reset();
  if (code.row_axis) code.tile[*code.row_axis] = std::max<std::int64_t>(1, tile_points / counts[code.line_axis]);
  for (std::size_t axis = 0; axis < max_axes; ++axis)
    code.tiles[axis] = std::max<std::int64_t>(1, counts[axis] / code.tile[axis]);
}

/// Where points along some axis share an output, their order matters.
bool gains_by_reversal(const CompiledLoop& code) {
  constexpr std::int64_t min_points = 1024;
  const Loop& loop = code.loop;
  for (std::size_t axis = 0; axis < max_axes; ++axis) {
    const auto is_shared = [&](const Access& output) { return output.strides[axis] == 0; };
    if (loop.counts[axis] > 1 && loop.summed_axis != axis && std::ranges::any_of(loop.outputs, is_shared)) return false;
  }
  return point_count(loop.counts) >= min_points * point_count(code.tiles);
}

/// The tile that is as far from the last as this is from the first. Those of one sum keep their order.
AxisNumbers mirrored(AxisNumbers tile_index, const CompiledLoop& code) {
  for (std::size_t axis = 0; axis < max_axes; ++axis) {
    if (code.loop.summed_axis != axis) tile_index[axis] = code.tiles[axis] - 1 - tile_index[axis];
  }
  return tile_index;
}

LoopKernel plan_kernel(CompiledLoop& code) {
  choose_axes(code);
  LoopLayout layout = lay_out(code);
  cut_into_tiles(code);
  code.is_reversible = gains_by_reversal(code);
  Exprs values = code.loop.values;
  if (code.loop.checked) values.push_back(code.loop.checked);
  return {in_order(values), std::move(layout)};
}

double operations_of(const CompiledLoop& code) {
  const std::size_t each = code.loop.inputs.size() + (code.is_wide ? code.kernel.operation_count() : 4);
  return static_cast<double>(point_count(code.loop.counts)) * static_cast<double>(each);
}

}  // namespace

Expr Loop::read(Graph& graph, const Access& access) {
  auto input = std::ranges::find(inputs, access);
  if (input == inputs.end()) input = inputs.insert(input, access);
  return graph.variable(0, static_cast<std::size_t>(input - inputs.begin()));
}

CompiledLoop::CompiledLoop(Loop source) : loop(std::move(source)), kernel(plan_kernel(*this)) {}

std::deque<CompiledLoop> compile_loops(std::vector<Loop> loops) {
  std::deque<CompiledLoop> compiled;
  for (Loop& loop : loops) compiled.emplace_back(std::move(loop));
  return compiled;
}

LoopRunner::Worker::Worker(const CompiledLoop& loop)
    : code(&loop),
      evaluate(loop.kernel),
      pointers(loop.pointers.size() + 1),
      scratch(loop.gathered.size() * 2 * gathered_points) {}

void LoopRunner::Worker::gather(const AxisNumbers& start, std::int64_t length, std::span<double* const> buffers) {
  double* out = scratch.data();
  for (const std::size_t k : code->gathered) {
    const Access& input = code->loop.inputs[k];
    const double* const from = buffers[input.buffer];
    const std::int64_t first = input.position(start);
    const std::int64_t stride = input.strides[code->line_axis];
    if (input.buffer == index_array) {
      for (std::int64_t e = 0; e < length; ++e) out[e] = static_cast<double>(first + e * stride);
    } else {
      for (std::int64_t e = 0; e < length; ++e) out[e] = from[input.address_at(first + e * stride)];
    }
    out += 2 * gathered_points;
  }
}

void LoopRunner::Worker::aim(const AxisNumbers& start, std::optional<std::size_t> row_axis,
                             std::span<double* const> buffers) {
  constexpr std::ptrdiff_t bytes = sizeof(double);
  for (std::size_t p = 0; p < code->pointers.size(); ++p) {
    const Access& access = code->pointers[p];
    pointers[p] = {buffers[access.buffer] + access.position(start), row_axis ? bytes * access.strides[*row_axis] : 0};
  }
  pointers.back() = {scratch.data(), bytes};
}

double LoopRunner::Worker::run_tile(const AxisNumbers& tile_index, std::span<double* const> buffers) {
  const Loop& loop = code->loop;
  AxisNumbers start{};
  for (std::size_t axis = 0; axis < max_axes; ++axis) start[axis] = tile_index[axis] * code->tile[axis];
  const auto extent = [&](std::size_t axis) {
    return tile_index[axis] + 1 == code->tiles[axis] ? loop.counts[axis] - start[axis] : code->tile[axis];
  };
  const std::int64_t length = extent(code->line_axis);
  gather(start, length, buffers);
  if (code->is_wide) {
    const std::optional<std::size_t> row_axis = code->row_axis;
    aim(start, row_axis, buffers);
    return evaluate(pointers.data(), static_cast<std::size_t>(row_axis ? extent(*row_axis) : 1),
                    static_cast<std::size_t>(length));
  }
  aim(start, code->line_axis, buffers);
  const double total = evaluate(pointers.data(), static_cast<std::size_t>(length), 1);
  if (!loop.summed_axis) return total;
  buffers[loop.outputs.front().buffer][loop.outputs.front().position(start)] += total;
  return 0;
}

LoopRunner::LoopRunner(const std::deque<CompiledLoop>& loops, bool independent)
    : loops_(loops), workers_(loops.size()) {
  double operations = 0;
  for (std::size_t k = 0, first = 0; k < loops.size(); ++k) {
    operations += operations_of(loops[k]);
    if (independent && k + 1 < loops.size()) continue;
    const auto max = static_cast<std::size_t>(std::exchange(operations, 0) / operations_per_worker);
    const std::size_t worker_count = max < 2 ? 1 : std::min(max, thread_count());
    phase_ends_.push_back(k + 1);
    phase_workers_.push_back(worker_count);
    totals_.resize(std::max(totals_.size(), worker_count));
    for (; first <= k; ++first) workers_[first].assign(worker_count, Worker(loops[first]));
  }
}

LoopRunner::Worker& LoopRunner::ready_worker(std::size_t loop, std::size_t worker_index) {
  Worker& worker = workers_[loop][worker_index];
  if (std::exchange(worker.version, version_) != version_) worker.evaluate.set_parameters(parameters_);
  return worker;
}

double LoopRunner::run_part(std::size_t loop, std::size_t worker_index, std::int64_t first, std::int64_t count,
                            std::span<double* const> buffers) {
  Worker& worker = ready_worker(loop, worker_index);
  RowPointer* pointer = worker.pointers.data();
  for (const Access& access : worker.code->pointers) {
    const std::int64_t stride = access.strides[0];
    *pointer++ = {buffers[access.buffer] + access.offset + first * stride, stride * std::ptrdiff_t{sizeof(double)}};
  }
  const auto points = static_cast<std::size_t>(count);
  return worker.code->is_wide ? worker.evaluate(worker.pointers.data(), 1, points)
                              : worker.evaluate(worker.pointers.data(), points, 1);
}

/// The tiles of one sum stay in one share, and in order.
double LoopRunner::run_partition(std::size_t loop, std::size_t worker_index, std::size_t worker_count,
                                 std::span<double* const> buffers) {
  const CompiledLoop& code = loops_[loop];
  const std::int64_t together = code.loop.summed_axis ? code.tiles[code.line_axis] : 1;
  const auto start_of = [&](std::size_t s) {
    return point_count(code.tiles) / together * static_cast<std::int64_t>(s) / static_cast<std::int64_t>(worker_count) *
           together;
  };
  const std::int64_t first = start_of(worker_index);
  const std::int64_t end = start_of(worker_index + 1);
  if (first == end) return 0;
  Worker& worker = ready_worker(loop, worker_index);
  const bool is_backward = is_backward_ && code.is_reversible;
  AxisNumbers tile_index{};
  std::int64_t rest = is_backward ? point_count(code.tiles) - end : first;
  for (std::size_t axis = max_axes; rest > 0 && axis-- > 0; rest /= code.tiles[axis])
    tile_index[axis] = rest % code.tiles[axis];
  double total = 0;
  for (std::int64_t k = first; k < end; ++k, next_point(tile_index, code.tiles))
    total += worker.run_tile(is_backward ? mirrored(tile_index, code) : tile_index, buffers);
  return total;
}

void LoopRunner::set_parameters(std::span<const double> parameters) {
  if (parameters.size() != parameters_.size() ||
      std::memcmp(parameters.data(), parameters_.data(), parameters.size_bytes()) != 0) {
    parameters_.assign(parameters.begin(), parameters.end());
    ++version_;
  }
}

double LoopRunner::operator()(std::span<double* const> buffers, std::span<const double> parameters) {
  set_parameters(parameters);
  std::ranges::fill(totals_, 0);
  for (std::size_t phase = 0; phase < phase_ends_.size(); ++phase) {
    const auto work = [&](std::size_t worker_index) {
      for (std::size_t k = phase == 0 ? 0 : phase_ends_[phase - 1]; k < phase_ends_[phase]; ++k)
        totals_[worker_index] += run_partition(k, worker_index, phase_workers_[phase], buffers);
    };
    parallel_for(phase_workers_[phase], std::cref(work));
  }
  is_backward_ = !is_backward_;
  return std::accumulate(totals_.begin(), totals_.end(), 0.0);
}

}  // namespace simrun::ode
