#include "ode/batch/call_batcher.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace simrun::ode {
namespace {

/// What a program reads and writes. The work array is moved in blocks of `lane_count` elements.
struct Footprint {
  explicit Footprint(const Program& program) {
    std::vector<std::size_t> stores_in_block;
    for (const Program::Store& store : program.stores) {
      stores_in_block.resize(std::max(stores_in_block.size(), store.target / lane_count + 1));
      ++stores_in_block[store.target / lane_count];
    }
    for (std::size_t block = 0; block < stores_in_block.size(); ++block) {
      if (stores_in_block[block] > 0) written_blocks.push_back(block * lane_count);
      // The rest of a block that is written in part must come back as it was.
      if (stores_in_block[block] % lane_count != 0) read_blocks.push_back(block * lane_count);
    }
    for (std::size_t slot = 0; slot < program.code.size(); ++slot) note_input(program, slot);
    std::ranges::sort(read_blocks);
    read_blocks.erase(std::ranges::unique(read_blocks).begin(), read_blocks.end());
    work_size = std::max(read_blocks.back(), written_blocks.back()) + lane_count;
  }

  void note_input(const Program& program, std::size_t slot) {
    const Node& node = program.code[slot];
    if (node.is_run_constant && node.op != Op::constant) parameter_slots.push_back(slot);
    if (node.op != Op::variable) return;
    const auto [buffer, index] = node.address();
    if (buffer == output_buffer) read_blocks.push_back(index - index % lane_count);
    if (buffer == mode_buffer) {
      branches.push_back(index);
      branch_count = std::max<std::size_t>(branch_count, index + 1);
    }
  }

  std::vector<std::size_t> parameter_slots;
  std::vector<std::size_t> branches;
  std::vector<std::size_t> read_blocks;  ///< by their first elements
  std::vector<std::size_t> written_blocks;
  std::size_t branch_count = 0;
  std::size_t work_size = 0;
};

/// Element j of row i goes to element i of row j.
[[gnu::always_inline]] inline void transpose_block(const std::array<double*, lane_count>& from,
                                                   const std::array<double*, lane_count>& to) {
  static_assert(lane_count == 4);
  const Double4 a = load_lanes(from[0]);
  const Double4 b = load_lanes(from[1]);
  const Double4 c = load_lanes(from[2]);
  const Double4 d = load_lanes(from[3]);
  const Double4 even_ab = __builtin_shufflevector(a, b, 0, 4, 2, 6);
  const Double4 odd_ab = __builtin_shufflevector(a, b, 1, 5, 3, 7);
  const Double4 even_cd = __builtin_shufflevector(c, d, 0, 4, 2, 6);
  const Double4 odd_cd = __builtin_shufflevector(c, d, 1, 5, 3, 7);
  const std::array<Double4, lane_count> rows{
      __builtin_shufflevector(even_ab, even_cd, 0, 1, 4, 5), __builtin_shufflevector(odd_ab, odd_cd, 0, 1, 4, 5),
      __builtin_shufflevector(even_ab, even_cd, 2, 3, 6, 7), __builtin_shufflevector(odd_ab, odd_cd, 2, 3, 6, 7)};
  for (std::size_t i = 0; i < lane_count; ++i) std::memcpy(to[i], &rows[i], sizeof(Double4));
}

using CallGroup = std::array<const KernelCall*, lane_count>;

/// Spare lanes repeat the last call.
CallGroup group_of(std::span<const KernelCall* const> calls, std::size_t group) {
  CallGroup found{};
  for (std::size_t i = 0; i < lane_count; ++i) found[i] = calls[std::min(group * lane_count + i, calls.size() - 1)];
  return found;
}

template <bool into_lanes>
void move_blocks(std::span<const std::size_t> blocks, const CallGroup& calls, SimdPack* packs) {
  with_widest_lanes([&] {
    const std::array work{calls[0]->work, calls[1]->work, calls[2]->work, calls[3]->work};
    SimdPack* const lanes = packs;
    for (const std::size_t i : blocks) {
      const std::array of_runs{work[0] + i, work[1] + i, work[2] + i, work[3] + i};
      const std::array of_lanes{lanes[i].data(), lanes[i + 1].data(), lanes[i + 2].data(), lanes[i + 3].data()};
      transpose_block(into_lanes ? of_runs : of_lanes, into_lanes ? of_lanes : of_runs);
    }
  });
}

}  // namespace

struct CallBatcher::Code : Footprint {
  explicit Code(const Kernel& scalar)
      : Footprint(scalar.program()), kernel(scalar, {{0, 0, branch_count, work_size}}) {}

  BatchKernel kernel;
};

CallBatcher::CallBatcher(const Kernel& kernel, const CodeCache& cache, std::span<const double> parameters)
    : kernel_(&kernel),
      code_(&cache.get({&kernel, 0}, [&] { return Code(kernel); })),
      evaluator_(code_->kernel, parameters, max_calls / lane_count),
      branches_(max_calls / lane_count * code_->branch_count),
      work_(max_calls / lane_count * code_->work_size) {}

void CallBatcher::make(std::span<const KernelCall* const> calls, std::size_t times) {
  const std::size_t groups = in_whole_lanes(calls.size()) / lane_count;
  for (std::size_t group = 0; group < groups; ++group) {
    const CallGroup own = group_of(calls, group);
    for (const std::size_t slot : code_->parameter_slots) {
      SimdPack& values = evaluator_.run_constant(group, slot);
      for (std::size_t i = 0; i < lane_count; ++i) values[i] = own[i]->evaluator->run_constant(slot);
    }
    for (const std::size_t index : code_->branches) {
      SimdPack& values = branches_[group * code_->branch_count + index];
      for (std::size_t i = 0; i < lane_count; ++i) values[i] = own[i]->branches[index];
    }
    move_blocks<true>(code_->read_blocks, own, &work_[group * code_->work_size]);
  }
  for (std::size_t k = 0; k < times; ++k) evaluator_(nullptr, nullptr, branches_.data(), work_.data(), groups);
  for (std::size_t group = 0; group < groups; ++group)
    move_blocks<false>(code_->written_blocks, group_of(calls, group), &work_[group * code_->work_size]);
}

}  // namespace simrun::ode
