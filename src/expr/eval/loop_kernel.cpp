#include "expr/eval/loop_kernel.hpp"

#include <algorithm>

namespace simrun::expr {
namespace {

double total_of(const SimdPack& lanes) { return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]); }

}  // namespace

LoopKernel::LoopKernel(std::span<const Assignment> assignments, LoopLayout layout)
    : program_(assignments), layout_(std::move(layout)) {
  if (has_wide_lanes()) native_ = compile_native_loop(program_, layout_);
}

LoopEvaluator::LoopEvaluator(const LoopKernel& kernel)
    : kernel_(&kernel),
      frame_start_(kernel.layout_.inputs.size() + 1),
      packs_(frame_start_ + kernel.native_.frame_size + 1),
      scalar_frame_(kernel.program_.code.size()) {}

void LoopEvaluator::set_parameters(std::span<const double> parameters) {
  const Program& program = kernel_->program_;
  program.prepare(parameters, scalar_frame_.data());
  if (kernel_->native_.entry == nullptr) return;
  for (std::size_t i = 0; i < program.run_constant_count; ++i) {
    if (kernel_->layout_.is_wide) {
      packs_[frame_start_ + i].fill(scalar_frame_[i]);
    } else {
      packs_[frame_start_ + i / lane_count][i % lane_count] = scalar_frame_[i];
    }
  }
}

double LoopEvaluator::operator()(RowPointer* pointers, std::size_t rows, std::size_t length) {
  if (kernel_->native_.entry == nullptr) return interpret(pointers, rows, length);
  kernel_->native_.entry(pointers, packs_[frame_start_].data(), rows, length);
  return total_of(packs_[frame_start_ - 1]);
}

double LoopEvaluator::interpret(RowPointer* pointers, std::size_t rows, std::size_t length) {
  const Program& program = kernel_->program_;
  const LoopLayout& layout = kernel_->layout_;
  SimdPack totals{};
  for (std::size_t row = 0; row < rows; ++row) {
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
          totals[e % lane_count] += scalar_frame_[store.slot];
        }
      }
    }
    for (RowPointer& pointer : std::span(pointers, layout.pointer_count))
      pointer.start += pointer.step / std::ptrdiff_t{sizeof(double)};
  }
  return total_of(totals);
}

}  // namespace simrun::expr
