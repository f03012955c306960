#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "core/math/simd.hpp"
#include "expr/eval/kernel.hpp"

namespace simrun::expr {

/// In each buffer, the variables of one group of lanes are followed by those of the next.
struct BatchLayout {
  /// How many variables a group has. With 0, all groups read the same ones.
  std::array<std::size_t, buffer_count> buffer_sizes{};
  bool shares_parameters = false;
};

/// A kernel for many evaluations side by side, with the same bits in each lane as the kernel gives alone.
class BatchKernel {
 public:
  /// `scalar` must outlive it. It is machine code only if `scalar` is.
  BatchKernel(const Kernel& scalar, const BatchLayout& layout);
  /// For code that only lanes run. `program` must outlive it.
  BatchKernel(const Program& program, const BatchLayout& layout);

  bool is_native() const { return native_.entry != nullptr; }

 private:
  friend class BatchEvaluator;
  const Program* program_;
  BatchLayout layout_;
  NativeCode native_;
};

/// The parameters and the working memory of some lanes. The kernel must outlive it.
class BatchEvaluator {
 public:
  /// All the lanes of `groups` groups start with these parameters. If they are shared, any number of groups may run.
  BatchEvaluator(const BatchKernel& kernel, std::span<const double> parameters, std::size_t groups = 1);

  /// Lanes are counted through all the groups.
  void set_parameters(std::size_t lane, std::span<const double> parameters);
  /// Makes the assignments once in each lane of `groups` groups, of which there is at least one. The buffers start at
  /// `first_group`.
  void operator()(const SimdPack* buffer0, const SimdPack* buffer1, const SimdPack* buffer2, SimdPack* buffer3,
                  std::size_t groups, std::size_t first_group = 0);

 private:
  void interpret(const std::array<const SimdPack*, buffer_count>& buffers, SimdPack* output, const SimdPack* frames,
                 std::size_t lane);

  const BatchKernel* kernel_;
  std::size_t frame_size_;
  std::vector<SimdPack> frames_;
  std::vector<double> scalar_frame_;
};

}  // namespace simrun::expr
