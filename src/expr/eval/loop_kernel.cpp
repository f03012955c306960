#include "expr/eval/loop_kernel.hpp"

#include <algorithm>
#include <cfenv>

#include "core/math/elementary.hpp"

namespace simrun::expr {
namespace {

/// Which lane of the partial sums takes element e. They take whole registers by turns; the first takes the registers
/// that are left over, and then one that ends with the row.
std::size_t lane_of(std::size_t e, std::size_t length, std::size_t partial_sums) {
  const std::size_t round = partial_sums * lane_count;
  if (e < length - length % round) return e % round;
  return e < length - length % lane_count ? e % lane_count : e + lane_count - length;
}

bool gains_by_speculation(const Program& program, const LoopLayout& layout) {
  const std::span body = std::span(program.code).subspan(program.run_constant_count);
  const auto tests_for_nan = [&](const Node& node) {
    return (node.op == Op::min || node.op == Op::max) && program.code[node.operands[0]].op != Op::constant;
  };
  return layout.is_wide && !layout.row_sum && std::ranges::any_of(body, tests_for_nan) &&
         std::ranges::none_of(body, is_call, &Node::op);
}

void move_on(std::span<RowPointer> pointers, std::ptrdiff_t rows) {
  for (RowPointer& pointer : pointers) pointer.start += rows * pointer.step / std::ptrdiff_t{sizeof(double)};
}

}  // namespace

bool is_call(Op op) {
  return op == Op::search || op == Op::lookup || unary_function(op) != nullptr || binary_function(op) != nullptr;
}

std::size_t partial_sum_count(const Program& program, const LoopLayout& layout) {
  constexpr std::size_t longest_body = 16;
  const std::span body = std::span(program.code).subspan(program.run_constant_count);
  const bool is_short = body.size() <= longest_body && std::ranges::none_of(body, is_call, &Node::op);
  return layout.row_sum && is_short ? max_partial_sums : 1;
}

std::size_t register_width(const Program& program, const LoopLayout& layout) {
  constexpr std::size_t shortest_row = 32;
  if (!layout.is_wide) return 1;
  const std::span body = std::span(program.code).subspan(program.run_constant_count);
  const bool gains =
      layout.usual_length >= shortest_row && !layout.row_sum && std::ranges::none_of(body, is_call, &Node::op);
  return gains && cpu_has_avx512() ? 2 * lane_count : lane_count;
}

LoopKernel::LoopKernel(std::span<const Assignment> assignments, LoopLayout layout)
    : program_(assignments), layout_(std::move(layout)), width_(register_width(program_, layout_)) {
  if (has_wide_lanes()) native_ = compile_native_loop(program_, layout_, NanOperands::passed_on);
  if (native_.entry != nullptr && gains_by_speculation(program_, layout_))
    speculative_ = compile_native_loop(program_, layout_, NanOperands::flagged);
}

LoopEvaluator::LoopEvaluator(const LoopKernel& kernel)
    : kernel_(&kernel),
      packs_in_slot_(in_whole_lanes(kernel.width_) / lane_count),
      frame_start_(packs_in_slot_ * (kernel.layout_.inputs.size() + 1)),
      packs_(frame_start_ + packs_in_slot_ * (std::max(kernel.native_.frame_size, kernel.speculative_.frame_size) + 1)),
      scalar_frame_(kernel.program_.code.size()),
      speculates_(kernel.speculative_.entry != nullptr) {}

void LoopEvaluator::set_parameters(std::span<const double> parameters) {
  const Program& program = kernel_->program_;
  program.prepare(parameters, scalar_frame_.data());
  if (kernel_->native_.entry == nullptr) return;
  // The frame is aligned to its slots, so that none straddles two cache lines.
  const std::size_t misalignment = reinterpret_cast<std::uintptr_t>(packs_.data()) / sizeof(SimdPack) % packs_in_slot_;
  frame_start_ = frame_start_ / packs_in_slot_ * packs_in_slot_ + misalignment;
  for (std::size_t i = 0; i < program.run_constant_count; ++i) {
    if (kernel_->layout_.is_wide) {
      for (SimdPack& pack : std::span(packs_).subspan(frame_start_ + i * packs_in_slot_, packs_in_slot_))
        pack.fill(scalar_frame_[i]);
    } else {
      packs_[frame_start_ + i / lane_count][i % lane_count] = scalar_frame_[i];
    }
  }
}

double LoopEvaluator::operator()(RowPointer* pointers, std::size_t rows, std::size_t length) {
  if (kernel_->native_.entry == nullptr || length < kernel_->width_) return interpret(pointers, rows, length);
  speculates_ = speculates_ && speculate(pointers, rows, length);
  if (!speculates_) kernel_->native_.entry(pointers, packs_[frame_start_].data(), rows, length);
  if (kernel_->layout_.row_sum) return 0;
  const double total = sum_of(load_lanes(&packs_[frame_start_ - 1]));
  return packs_in_slot_ == 1 ? total : total + sum_of(load_lanes(&packs_[frame_start_ - 2]));
}

bool LoopEvaluator::speculate(RowPointer* pointers, std::size_t rows, std::size_t length) {
  const bool was_raised = std::fetestexcept(FE_INVALID) != 0;
  if (was_raised) std::feclearexcept(FE_INVALID);
  kernel_->speculative_.entry(pointers, packs_[frame_start_].data(), rows, length);
  const bool is_right = std::fetestexcept(FE_INVALID) == 0;
  if (was_raised) std::feraiseexcept(FE_INVALID);
  if (!is_right) move_on({pointers, kernel_->layout_.pointer_count}, -static_cast<std::ptrdiff_t>(rows));
  return is_right;
}

double LoopEvaluator::interpret(RowPointer* pointers, std::size_t rows, std::size_t length) {
  const LoopLayout& layout = kernel_->layout_;
  double total = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    double& sum = layout.row_sum ? pointers[layout.row_sum->pointer].start[layout.row_sum->offset] : total;
    sum += interpret_row(pointers, length);
    move_on({pointers, layout.pointer_count}, 1);
  }
  return total;
}

double LoopEvaluator::interpret_row(const RowPointer* pointers, std::size_t length) {
  const Program& program = kernel_->program_;
  const LoopLayout& layout = kernel_->layout_;
  const std::size_t partial_sums = partial_sum_count(program, layout);
  std::array<SimdPack, max_partial_sums> sums{};
  for (std::size_t e = 0; e < length; ++e) {
    const auto element = [&](const LoopLayout::Operand& location) -> double& {
      return (pointers[location.pointer].start + location.offset)[location.is_shared ? 0 : e];
    };
    program.interpret_with(scalar_frame_.data(),
                           [&](Address address) { return element(layout.inputs[address.index]); });
    for (const Program::Store& store : program.stores) {
      if (store.target < layout.outputs.size()) {
        element(layout.outputs[store.target]) = scalar_frame_[store.slot];
      } else {
        const std::size_t lane = lane_of(e, length, partial_sums);
        sums[lane / lane_count][lane % lane_count] += scalar_frame_[store.slot];
      }
    }
  }
  for (std::size_t k = 0; k < lane_count; ++k) sums[0][k] = (sums[0][k] + sums[1][k]) + (sums[2][k] + sums[3][k]);
  return sum_of(load_lanes(sums.data()));
}

}  // namespace simrun::expr
