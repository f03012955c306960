#include "expr/jit/loop_fission.hpp"

#include <algorithm>

#include "expr/passes/instruction_scheduling.hpp"

namespace simrun::expr {
namespace {

/// In cycles, roughly.
std::size_t latency_of(Op op) { return is_slow(op) ? 16 : 4; }

}  // namespace

std::vector<NodeId> fission_points(const Program& program) {
  constexpr std::size_t shortest_to_cut = 128;  // the CPU overlaps the groups of a shorter program
  constexpr std::size_t longest_path = 112;     // cycles
  constexpr std::size_t operations_per_cycle = 2;
  std::vector<NodeId> points;
  if (program.code.size() - program.run_constant_count < shortest_to_cut) return points;

  std::vector<std::size_t> ready(program.code.size());  // cycles after the start of its part
  auto first = static_cast<NodeId>(program.run_constant_count);
  std::size_t operations = 0;
  for (NodeId i = first; i < program.code.size(); ++i) {
    const Node& node = program.code[i];
    if (node.op == Op::variable) continue;
    for (int k = 0; k < arity(node.op); ++k) {
      if (node.operands[k] >= first) ready[i] = std::max(ready[i], ready[node.operands[k]]);
    }
    if (ready[i] >= longest_path) {
      if (operations < operations_per_cycle * ready[i]) points.push_back(i);
      first = i;
      operations = ready[i] = 0;
    }
    ready[i] += latency_of(node.op);
    ++operations;
  }
  return points;
}

}  // namespace simrun::expr
