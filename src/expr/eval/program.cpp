#include "expr/eval/program.hpp"

#include <bit>

#include "expr/passes/instruction_scheduling.hpp"

namespace simrun::expr {
namespace {

/// The parts of a frame, in order.
enum class SlotKind : std::uint8_t { constant, parameter, run_constant, varying };

SlotKind slot_kind_of(const Node& node) {
  if (node.op == Op::constant) return SlotKind::constant;
  if (node.op == Op::parameter) return SlotKind::parameter;
  return node.is_run_constant ? SlotKind::run_constant : SlotKind::varying;
}

}  // namespace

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
  const auto append = [&](SlotKind kind) {
    for (const NodeId i : order) {
      if (slot_kind_of(tape.nodes[i]) != kind) continue;
      slots[i] = static_cast<NodeId>(code.size());
      Node& node = code.emplace_back(tape.nodes[i]);
      for (int k = 0; k < arity(node.op); ++k) node.operands[k] = slots[node.operands[k]];
      if (node.op == Op::search || node.op == Op::lookup) {
        tables.push_back(graph.table(node.tag));
        node.tag = static_cast<std::uint32_t>(tables.size() - 1);
      }
    }
    return code.size();
  };
  constant_count = append(SlotKind::constant);
  leaf_count = append(SlotKind::parameter);
  run_constant_count = append(SlotKind::run_constant);
  append(SlotKind::varying);
  for (std::size_t i = 0; i < assignments.size(); ++i) stores.push_back({assignments[i].target, slots[tape.roots[i]]});
}

void Program::prepare(std::span<const double> parameters, double* frame) const {
  for (std::size_t i = 0; i < constant_count; ++i) frame[i] = code[i].value;
  for (std::size_t i = constant_count; i < leaf_count; ++i) frame[i] = parameters[code[i].tag];
  for (std::size_t i = leaf_count; i < run_constant_count; ++i) frame[i] = execute(code[i], frame);
}

bool Program::update(std::span<const double> parameters, double* frame) const {
  std::uint64_t changed_bits = 0;
  for (std::size_t i = constant_count; i < leaf_count; ++i) {
    changed_bits |= std::bit_cast<std::uint64_t>(frame[i]) ^ std::bit_cast<std::uint64_t>(parameters[code[i].tag]);
    frame[i] = parameters[code[i].tag];
  }
  if (changed_bits == 0) return false;
  for (std::size_t i = leaf_count; i < run_constant_count; ++i) frame[i] = execute(code[i], frame);
  return true;
}

void Program::interpret(const Buffers& buffers, double* output, double* frame) const {
  interpret_with(frame, [&](Address address) { return buffers[address.buffer][address.index]; });
  for (const Store& store : stores) output[store.target] = frame[store.slot];
}

}  // namespace simrun::expr
