#include "expr/eval/program.hpp"

#include "expr/passes/instruction_scheduling.hpp"

namespace simrun::expr {

std::vector<Assignment> in_order(std::span<const Expr> values) {
  std::vector<Assignment> assignments;
  assignments.reserve(values.size());
  for (std::uint32_t i = 0; i < values.size(); ++i) assignments.push_back({i, values[i]});
  return assignments;
}

Program::Program(std::span<const Assignment> assignments) {
  if (assignments.empty()) return;
  Graph& graph = assignments.front().value.graph();
  Exprs roots;
  for (const Assignment& assignment : assignments) roots.push_back(assignment.value);
  const Tape tape = graph.tape(roots);

  const std::vector<NodeId> order = scheduled_order(tape);
  std::vector<NodeId> slots(tape.nodes.size());
  code.reserve(tape.nodes.size());
  for (const bool is_run_constant : {true, false}) {
    for (const NodeId i : order) {
      if (tape.nodes[i].is_run_constant != is_run_constant) continue;
      slots[i] = static_cast<NodeId>(code.size());
      Node& node = code.emplace_back(tape.nodes[i]);
      for (int k = 0; k < arity(node.op); ++k) node.operands[k] = slots[node.operands[k]];
      if (node.op == Op::search || node.op == Op::lookup) {
        tables.push_back(graph.table(node.tag));
        node.tag = static_cast<std::uint32_t>(tables.size() - 1);
      }
    }
    if (is_run_constant) run_constant_count = code.size();
  }
  for (std::size_t i = 0; i < assignments.size(); ++i) stores.push_back({assignments[i].target, slots[tape.roots[i]]});
}

void Program::prepare(std::span<const double> parameters, double* frame) const {
  for (std::size_t i = 0; i < run_constant_count; ++i) {
    const Node& node = code[i];
    if (node.op == Op::constant) {
      frame[i] = node.value;
    } else {
      frame[i] = node.op == Op::parameter ? parameters[node.tag] : execute(node, frame);
    }
  }
}

void Program::interpret(const Buffers& buffers, double* output, double* frame) const {
  interpret_with(frame, [&](Address address) { return buffers[address.buffer][address.index]; });
  for (const Store& store : stores) output[store.target] = frame[store.slot];
}

}  // namespace simrun::expr
