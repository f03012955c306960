#include "expr/eval/kernel.hpp"

#include <cstdlib>

namespace simrun::expr {

Kernel::Kernel(std::span<const Assignment> assignments, Backend backend) : program_(assignments) {
  static const bool forbidden = std::getenv("SIMRUN_INTERPRET") != nullptr;
  if (backend == Backend::fastest && !forbidden && !assignments.empty()) native_ = compile_native(program_);
}

Evaluator::Evaluator(const Kernel& kernel, std::span<const double> parameters)
    : program_(&kernel.program_),
      entry_(kernel.native_.entry),
      frame_(kernel.is_native() ? kernel.native_.frame_size : program_->code.size()) {
  program_->prepare(parameters, frame_.data());
}

void Evaluator::interpret(const double* buffer0, const double* buffer1, const double* buffer2, double* buffer3,
                          std::size_t times) {
  for (std::size_t i = 0; i < times; ++i)
    program_->interpret({buffer0, buffer1, buffer2, buffer3}, buffer3, frame_.data());
}

std::vector<double> evaluate_run_constants(const Kernel& kernel, std::span<const double> parameters) {
  std::vector<double> values(kernel.program().stores.size());
  Evaluator(kernel, parameters)(nullptr, nullptr, nullptr, values.data());
  return values;
}

}  // namespace simrun::expr
