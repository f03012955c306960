#include "expr/eval/batch_kernel.hpp"

#include <bit>

namespace simrun::expr {
namespace {

const double* first_of(const SimdPack* buffer) { return buffer != nullptr ? buffer->data() : nullptr; }

}  // namespace

BatchKernel::BatchKernel(const Kernel& scalar, const BatchLayout& layout)
    : program_(&scalar.program()), layout_(layout) {
  if (scalar.is_native()) native_ = compile_native(*program_, &layout_);
}

BatchKernel::BatchKernel(const Program& program, const BatchLayout& layout)
    : program_(&program), layout_(layout), native_(compile_native(program, &layout_)) {}

BatchEvaluator::BatchEvaluator(const BatchKernel& kernel, std::span<const double> parameters, std::size_t groups)
    : kernel_(&kernel),
      frame_size_(kernel.is_native() ? kernel.native_.frame_size : kernel.program_->run_constant_count),
      frames_(groups * frame_size_ + 1),
      scalar_frame_(kernel.program_->code.size()) {
  kernel.program_->prepare(parameters, scalar_frame_.data());
  for (std::size_t group = 0; group < groups; ++group) {
    for (std::size_t i = 0; i < kernel.program_->run_constant_count; ++i)
      frames_[group * frame_size_ + i].fill(scalar_frame_[i]);
  }
}

void BatchEvaluator::set_parameters(std::size_t lane, std::span<const double> parameters) {
  const Program& program = *kernel_->program_;
  SimdPack* const frame = &frames_[lane / lane_count * frame_size_];
  // A run that comes back to its lane finds them there.
  bool has_them = true;
  for (std::size_t i = program.constant_count; has_them && i < program.leaf_count; ++i) {
    has_them = std::bit_cast<std::uint64_t>(frame[i][lane % lane_count]) ==
               std::bit_cast<std::uint64_t>(parameters[program.code[i].tag]);
  }
  if (has_them) return;
  program.update(parameters, scalar_frame_.data());
  for (std::size_t i = program.constant_count; i < program.run_constant_count; ++i)
    frame[i][lane % lane_count] = scalar_frame_[i];
}

void BatchEvaluator::operator()(const SimdPack* buffer0, const SimdPack* buffer1, const SimdPack* buffer2,
                                SimdPack* buffer3, std::size_t groups, std::size_t first_group) {
  SimdPack* const frames = &frames_[kernel_->layout_.shares_parameters ? 0 : first_group * frame_size_];
  if (kernel_->is_native()) {
    kernel_->native_.entry(first_of(buffer0), first_of(buffer1), first_of(buffer2), buffer3->data(), frames->data(),
                           groups);
    return;
  }
  for (std::size_t lane = 0; lane < groups * lane_count; ++lane)
    interpret({buffer0, buffer1, buffer2, buffer3}, buffer3, frames, lane);
}

void BatchEvaluator::interpret(const std::array<const SimdPack*, buffer_count>& buffers, SimdPack* output,
                               const SimdPack* frames, std::size_t lane) {
  const Program& program = *kernel_->program_;
  const BatchLayout& layout = kernel_->layout_;
  const std::size_t group = lane / lane_count;
  const std::size_t lane_in_group = lane % lane_count;
  for (std::size_t i = 0; !layout.shares_parameters && i < program.run_constant_count; ++i)
    scalar_frame_[i] = frames[group * frame_size_ + i][lane_in_group];
  program.interpret_with(scalar_frame_.data(), [&](Address address) {
    return buffers[address.buffer][group * layout.buffer_sizes[address.buffer] + address.index][lane_in_group];
  });
  for (const Program::Store& store : program.stores)
    output[group * layout.buffer_sizes[output_buffer] + store.target][lane_in_group] = scalar_frame_[store.slot];
}

}  // namespace simrun::expr
