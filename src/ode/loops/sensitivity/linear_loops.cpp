#include "ode/loops/sensitivity/linear_loops.hpp"

#include <ranges>
#include <utility>

#include "expr/passes/differentiate.hpp"

namespace simrun::ode::sensitivity {

LinearLoops::LinearLoops(std::initializer_list<const std::vector<Loop>*> lists, const Moves& moves,
                         const std::function<void(const Access&)>& on_output) {
  const auto add = [&](const Loop& source) {
    const auto access_of = [&](const Node& leaf) {
      return leaf.op == Op::variable ? source.inputs[leaf.address().index] : Access{parameter_array, leaf.tag};
    };
    const auto is_source = [&](const Node& leaf) {
      const bool is_index = leaf.op == Op::variable && access_of(leaf).buffer == index_array;
      return leaf.op != Op::constant && !is_index && moves(access_of(leaf));
    };
    Loop loop{source.counts, source.inputs};
    for (std::size_t m = 0; m < source.values.size(); ++m) {
      const Expr one = source.values[m].graph().constant(1);
      const auto partials = expr::pull_back({&source.values[m], 1}, {&one, 1}, is_source);
      for (const auto& [leaf, partial] : partials) {
        loop.values.push_back(partial);
        loop.outputs.push_back({result_array, static_cast<std::int64_t>(partial_count_), dense_strides(loop.counts)});
        blocks_.push_back({source.counts, source.outputs[m], access_of(leaf.node()), partial_count_});
        partial_count_ += static_cast<std::size_t>(point_count(loop.counts));
      }
      if (!partials.empty()) on_output(source.outputs[m]);
    }
    if (!loop.values.empty()) loops_.emplace_back(std::move(loop));
  };
  for (const std::vector<Loop>* list : lists) std::ranges::for_each(*list, add);
}

/// Calls `visit(partial, output, input)` with the three positions.
template <class Visit>
void LinearLoops::for_each_entry(const Block& block, const Visit& visit) {
  AxisNumbers outer = block.counts;
  std::size_t line = max_axes - 1;
  while (line > 0 && outer[line] == 1) --line;
  const std::int64_t length = std::exchange(outer[line], 1);
  const std::int64_t output_stride = block.output.strides[line];
  const std::int64_t input_stride = block.input.strides[line];
  const std::uint32_t* const addresses = block.input.addresses ? block.input.addresses->data() : nullptr;
  std::size_t partial = block.first_partial;
  AxisNumbers point{};
  do {
    std::int64_t output = block.output.position(point);
    std::int64_t input = block.input.position(point);
    for (std::int64_t e = 0; e < length; ++e, output += output_stride, input += input_stride)
      visit(partial++, output, addresses != nullptr ? addresses[input] : input);
  } while (next_point(point, outer));
}

/// A change of 0 stays 0, even where the partial derivative is infinite.
void LinearLoops::push_forward(const double* partials, const LoopVectors& changes) const {
  for (const Block& block : blocks_) {
    double* const to = changes[block.output.buffer];
    const double* const from = changes[block.input.buffer];
    if (block.input.buffer == parameter_array && from[block.input.offset] == 0) continue;
    for_each_entry(block, [&](std::size_t partial, std::int64_t output, std::int64_t input) {
      if (from[input] != 0) to[output] += partials[partial] * from[input];
    });
  }
}

void LinearLoops::pull_back(const double* partials, const LoopVectors& adjoints, bool states_only) const {
  for (const Block& block : std::views::reverse(blocks_)) {
    if (states_only && block.input.buffer != state_array && block.input.buffer != sum_array) continue;
    double* const to = adjoints[block.input.buffer];
    const double* const from = adjoints[block.output.buffer];
    for_each_entry(block, [&](std::size_t partial, std::int64_t output, std::int64_t input) {
      if (from[output] != 0) to[input] += partials[partial] * from[output];
    });
  }
}

}  // namespace simrun::ode::sensitivity
