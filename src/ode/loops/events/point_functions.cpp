#include "ode/loops/events/point_functions.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "simrun/error.hpp"

namespace simrun::ode {
namespace {

/// Outputs are boxes within dense arrays, so their strides fall from axis to axis.
std::optional<AxisNumbers> point_with_output(const PointFunction& function, std::size_t address) {
  std::int64_t rest = static_cast<std::int64_t>(address) - function.output.offset;
  AxisNumbers point{};
  for (std::size_t axis = 0; axis < max_axes && rest > 0; ++axis) {
    const std::int64_t stride = function.output.strides[axis];
    if (stride == 0) continue;
    point[axis] = stride == 1 ? rest : rest / stride;
    if (point[axis] >= function.counts[axis]) return std::nullopt;
    rest -= point[axis] * stride;
  }
  return rest == 0 ? std::optional(point) : std::nullopt;
}

}  // namespace

bool is_nonlocal(const LoopSystem& system, const Access& input) {
  const std::size_t first = address_of(input, {});
  const auto is_read = [&](const LoopSystem::EarlierValues& copy) {
    return first >= copy.start && first < copy.start + copy.count();
  };
  return input.buffer == sum_array || (input.buffer == table_array && std::ranges::any_of(system.earlier, is_read));
}

std::optional<std::size_t> slot_of(const LoopSystem& system, const Access& input, const AxisNumbers& point) {
  const std::size_t address = address_of(input, point);
  if (input.buffer == state_array) return address;
  if (input.buffer != table_array || address < system.branch_start) return std::nullopt;
  return system.size + address - system.branch_start;
}

PointFunctions::PointFunctions(const LoopSystem& system, std::span<const Loop> loops, Graph& model_graph,
                               const Exprs& signals, Backend backend) {
  std::unordered_map<NodeId, Expr> sources;
  for (std::size_t k = 0; k < system.constants.size(); ++k)
    sources[system.constants[k].id()] = system.constant_sources[k];
  for (std::size_t k = 0; k < signals.size(); ++k) sources[system.signals[k].value.id()] = signals[k];
  for (const Loop& loop : loops) {
    for (std::size_t m = 0; m < loop.values.size(); ++m) {
      const Tape tape = tape_of(loop.values[m]);
      std::vector<Access> inputs;
      const auto copy = [&](std::size_t i, const Operands& operands) {
        const Node& node = tape.nodes[i];
        if (node.op == Op::constant) return model_graph.constant(node.value);
        if (node.op == Op::parameter) return sources.at(tape.originals[i].id());
        if (node.op == Op::variable) {
          inputs.push_back(loop.inputs[node.address().index]);
          return model_graph.variable(state_buffer, inputs.size() - 1);
        }
        const bool has_table = node.op == Op::search || node.op == Op::lookup;
        return model_graph.make(node.op, operands[0], operands[1], operands[2],
                                has_table ? model_graph.shared_table(*system.graph->table(node.tag)) : 0);
      };
      const Exprs value = rewrite(tape, copy);
      const bool is_local =
          std::ranges::none_of(inputs, [&](const Access& input) { return is_nonlocal(system, input); });
      functions_.push_back(
          {loop.counts, std::move(inputs), loop.outputs[m], value.front(), Kernel(in_order(value), backend), is_local});
    }
  }
}

LoopPoint PointFunctions::find(std::size_t address) const {
  for (std::size_t k = 0; k < functions_.size(); ++k) {
    if (const std::optional<AxisNumbers> point = point_with_output(functions_[k], address)) return {k, *point};
  }
  throw Error(Error::Kind::misuse, "no loop has this output");
}

ReaderIndex::ReaderIndex(const LoopSystem& system, const PointFunctions& functions) {
  if (functions.size() == 0) return;
  const auto for_each_read = [&](const auto& visit) {
    for (std::size_t k = 0; k < functions.size(); ++k) {
      const PointFunction& function = functions[k];
      for (const Access& input : function.inputs) {
        if (!slot_of(system, input, {})) continue;
        for_each_point(function.counts, [&](const AxisNumbers& point) {
          visit(slot_of(system, input, point).value_or(0), static_cast<std::uint32_t>(function.output.position(point)));
        });
      }
    }
  };
  starts_.resize(system.size + system.switch_count + 2);
  for_each_read([&](std::size_t slot, std::uint32_t /*reader*/) { ++starts_[slot + 2]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  readers_.resize(starts_.back());
  for_each_read([&](std::size_t slot, std::uint32_t reader) { readers_[starts_[slot + 1]++] = reader; });
}

}  // namespace simrun::ode
