#include "expr/eval/kernel.hpp"

#include <atomic>
#include <cstdlib>

namespace simrun::expr {

struct Kernel::LateCode {
  std::atomic<std::size_t> uses = 0;
  std::atomic<bool> is_ready = false;
  NativeCode code;
};

Kernel::Kernel(std::span<const Assignment> assignments, Backend backend) : program_(assignments) {
  static const bool forbidden = std::getenv("SIMRUN_INTERPRET") != nullptr;
  if (forbidden || assignments.empty()) return;
  if (backend == Backend::fastest) native_ = compile_native(program_);
  if (backend == Backend::paired) native_ = compile_paired(program_);
  if (backend == Backend::tiered) late_ = std::make_shared<LateCode>();
}

const NativeCode& Kernel::code_to_use() const { return late_ && late_->is_ready ? late_->code : native_; }

void Kernel::count_use() const {
  // Compiling takes about as long as interpreting the code four times, and 2,000 instructions besides.
  if (late_->is_ready || ++late_->uses != 4 + 2000 / program_.code.size()) return;
  late_->code = compile_native(program_);
  late_->is_ready = true;
}

Evaluator::Evaluator(const Kernel& kernel, std::span<const double> parameters)
    : Evaluator(kernel, kernel.code_to_use(), parameters) {}

Evaluator::Evaluator(const Kernel& kernel, const NativeCode& code, std::span<const double> parameters)
    : kernel_(&kernel), entry_(code.entry), frame_(entry_ != nullptr ? code.frame_size : kernel.program_.code.size()) {
  program().prepare(parameters, frame_.data());
}

void Evaluator::interpret(const double* buffer0, const double* buffer1, const double* buffer2, double* buffer3,
                          std::size_t times) {
  for (std::size_t i = 0; i < times; ++i)
    program().interpret({buffer0, buffer1, buffer2, buffer3}, buffer3, frame_.data());
  if (!kernel_->late_) return;
  kernel_->count_use();
  const NativeCode& code = kernel_->code_to_use();
  entry_ = code.entry;
  if (entry_ != nullptr) frame_.resize(code.frame_size);  // both frames start with the run-constant slots
}

std::vector<double> evaluate_run_constants(const Kernel& kernel, std::span<const double> parameters) {
  std::vector<double> values(kernel.program().stores.size());
  Evaluator(kernel, parameters)(nullptr, nullptr, nullptr, values.data());
  return values;
}

}  // namespace simrun::expr
