#include "ode/batch/simd_lanes.hpp"

#include <algorithm>
#include <utility>

namespace simrun::ode {
namespace {

std::size_t count_of_branches(const Program& program) {
  const std::vector<std::uint32_t> branches = variables_read(program.code, mode_buffer);
  return branches.empty() ? 0 : branches.back() + 1;
}

}  // namespace

LaneCode::LaneCode(Program traced, Shape sizes)
    : program(std::move(traced)),
      shape(sizes),
      read(variables_read(program.code, output_buffer)),
      branch_count(count_of_branches(program)),
      kernel(program, {{0, size(), branch_count, size()}}) {}

struct SimdLanes::Pool {
  Pool(const LaneCode& of, std::span<const double> parameters, std::size_t groups)
      : code(of),
        evaluator(of.kernel, parameters, groups),
        work(groups * of.size()),
        branches(groups * of.branch_count),
        occupied(groups) {}

  void run(std::size_t first, std::size_t end) {
    SimdPack* const own = work.data() + first * code.size();
    for (std::size_t k = 0; k < code.shape.repeats; ++k) {
      evaluator(nullptr, own + code.shape.work_size + k * code.shape.input_count,
                branches.data() + first * code.branch_count, own, end - first, first);
    }
  }

  const LaneCode& code;
  BatchEvaluator evaluator;
  std::vector<SimdPack> work;
  std::vector<SimdPack> branches;
  std::vector<int> occupied;  ///< how many lanes of each group
};

SimdLanes::SimdLanes(std::size_t width) : groups_(in_whole_lanes(width) / lane_count), pool_of_(width) {}

SimdLanes::~SimdLanes() = default;

LaneView SimdLanes::occupy(std::size_t lane, const LaneCode& code, std::span<const double> parameters,
                           const double* branches) {
  const auto found = std::ranges::find(pools_, &code, [](const auto& each) { return &each->code; });
  Pool& pool =
      *(found != pools_.end() ? *found : pools_.emplace_back(std::make_unique<Pool>(code, parameters, groups_)));
  const std::size_t group = lane / lane_count;
  pool_of_[lane] = &pool;
  ++pool.occupied[group];
  pool.evaluator.set_parameters(lane, parameters);
  for (std::size_t i = 0; i < code.branch_count; ++i)
    pool.branches[group * code.branch_count + i][lane % lane_count] = branches[i];
  return LaneView(pool.work[group * code.size()].data() + lane % lane_count);
}

void SimdLanes::vacate(std::size_t lane) { --std::exchange(pool_of_[lane], nullptr)->occupied[lane / lane_count]; }

void SimdLanes::run() {
  for (const std::unique_ptr<Pool>& pool : pools_) {
    for_each_range_of_groups(
        groups_, [&](std::size_t group) { return pool->occupied[group] > 0; },
        [&](std::size_t first, std::size_t end) { pool->run(first, end); });
  }
}

}  // namespace simrun::ode
