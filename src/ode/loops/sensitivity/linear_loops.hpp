#pragma once

#include <functional>

#include "ode/loops/loop_rhs.hpp"

namespace simrun::ode::sensitivity {

/// Changes, or adjoints, of all that loops read and write, by `LoopArray`. In place of the index array, which cannot
/// change, are the parameters of the loops' graph.
using LoopVectors = std::array<double*, first_free_array>;
constexpr std::uint32_t parameter_array = index_array;

/// The linearization of some loops that run in order, from one differentiation of each body:
///
///   d output[point] += partial[point]*d input[point],   for each output of a loop and each input that moves.
///
/// The forward method takes these in order, and the adjoint method takes their transposes in reverse.
class LinearLoops {
 public:
  using Moves = std::function<bool(const Access&)>;

  /// `moves` is asked of each loop's inputs and parameters, after `on_output` has been told of the outputs of the loops
  /// before it that move.
  LinearLoops(std::initializer_list<const std::vector<Loop>*> lists, const Moves& moves,
              const std::function<void(const Access&)>& on_output);

  /// These write the partial derivatives to the result buffer.
  const std::deque<CompiledLoop>& loops() const { return loops_; }
  std::size_t partial_count() const { return partial_count_; }

  void push_forward(const double* partials, const LoopVectors& changes) const;
  /// With `states_only`, the adjoints of the tables and the parameters are left as they are.
  void pull_back(const double* partials, const LoopVectors& adjoints, bool states_only) const;

 private:
  struct Block {
    AxisNumbers counts;
    Access output;
    Access input;
    std::size_t first_partial;
  };

  template <class Visit>
  static void for_each_entry(const Block& block, const Visit& visit);

  std::deque<CompiledLoop> loops_;
  std::vector<Block> blocks_;
  std::size_t partial_count_ = 0;
};

}  // namespace simrun::ode::sensitivity
