#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "expr/eval/program.hpp"
#include "expr/jit/native.hpp"

namespace simrun::expr {

enum class Backend : std::uint8_t {
  fastest,      ///< machine code where it is available, and SIMRUN_INTERPRET is not set
  interpreter,  ///< for code that runs too seldom to repay compiling
  tiered,       ///< the interpreter, until it has run so often that compiling pays
  paired,       ///< as `fastest`, for long code that does much the same to neighbouring values
};

/// Compiled assignments. It holds no state, so runs on any threads can share one.
class Kernel {
 public:
  explicit Kernel(std::span<const Assignment> assignments, Backend backend = Backend::fastest);

  const Program& program() const { return program_; }
  bool is_native() const { return native_.entry != nullptr; }

 private:
  friend class Evaluator;
  struct LateCode;

  const NativeCode& code_to_use() const;
  /// For a tiered kernel, each time that it is interpreted.
  void count_use() const;

  Program program_;
  NativeCode native_;
  std::shared_ptr<LateCode> late_;  ///< null unless it is tiered
};

/// One run's use of a kernel: its parameter values and its working memory. The kernel must outlive it.
class Evaluator {
 public:
  Evaluator(const Kernel& kernel, std::span<const double> parameters);

  const Program& program() const { return kernel_->program_; }
  /// Makes it serve another run.
  void set_parameters(std::span<const double> parameters) {
    if (program().leaf_count > program().constant_count) program().update(parameters, frame_.data());
  }

  /// Makes the assignments `times` times over, at least once.
  void operator()(const double* buffer0, const double* buffer1, const double* buffer2, double* buffer3,
                  std::size_t times = 1) {
    if (entry_ != nullptr) {
      entry_(buffer0, buffer1, buffer2, buffer3, frame_.data(), times);
    } else {
      interpret(buffer0, buffer1, buffer2, buffer3, times);
    }
  }

 private:
  Evaluator(const Kernel& kernel, const NativeCode& code, std::span<const double> parameters);

  void interpret(const double* buffer0, const double* buffer1, const double* buffer2, double* buffer3,
                 std::size_t times);

  const Kernel* kernel_;
  NativeCode::Entry entry_;
  std::vector<double> frame_;
};

/// The values of run-constant expressions under a run's parameters.
std::vector<double> evaluate_run_constants(const Kernel& kernel, std::span<const double> parameters);

}  // namespace simrun::expr
