#include "expr/jit/register_pressure.hpp"

#include <algorithm>
#include <numeric>

namespace simrun::expr {
namespace {

/// For each instruction, the position in the given order at which it is to run, after any others that are there.
std::vector<NodeId> scheduled_positions(const Program& program) {
  const std::vector<Node>& code = program.code;
  const auto first = static_cast<NodeId>(program.run_constant_count);
  const auto operands_of = [&](NodeId i) { return std::span(code[i].operands).first(arity(code[i].op)); };
  std::vector<NodeId> last_reader(code.size());
  for (NodeId i = first; i < code.size(); ++i) {
    for (const NodeId value : operands_of(i)) last_reader[value] = i;
  }
  std::vector<NodeId> positions(code.size());  // 0 for what is in memory
  std::vector<NodeId> live_until(code.size());
  for (NodeId i = first; i < code.size(); ++i) {
    if (code[i].op == Op::variable) continue;
    NodeId earliest = 0;
    int freed = 0;
    for (const NodeId value : operands_of(i)) {
      const bool dies = positions[value] != 0 && last_reader[value] == i;
      earliest = std::max(earliest, dies ? live_until[value] : positions[value]);
      freed += dies ? 1 : 0;
      if (dies) last_reader[value] = 0;  // a square frees only one
    }
    positions[i] = live_until[i] = freed > 1 ? earliest : i;
    for (const NodeId value : operands_of(i)) live_until[value] = std::max(live_until[value], positions[i]);
  }
  return positions;
}

}  // namespace

Program with_lower_register_pressure(const Program& program) {
  const std::vector<NodeId> positions = scheduled_positions(program);
  std::vector<NodeId> order(positions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](NodeId i) { return positions[i]; });

  Program scheduled = program;
  std::vector<NodeId> slots(order.size());
  for (NodeId slot = 0; slot < order.size(); ++slot) {
    slots[order[slot]] = slot;
    Node& node = scheduled.code[slot] = program.code[order[slot]];
    for (int k = 0; k < arity(node.op); ++k) node.operands[k] = slots[node.operands[k]];
  }
  for (Program::Store& store : scheduled.stores) store.slot = slots[store.slot];
  return scheduled;
}

}  // namespace simrun::expr
