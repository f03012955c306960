#include "expr/eval/program.hpp"

#include <bit>
#include <numeric>

#include "expr/passes/instruction_scheduling.hpp"

namespace simrun::expr {
namespace {

/// The parts of a frame, in order.
enum SlotKind : std::uint8_t { constant_slot, parameter_slot, run_constant_slot, varying_slot, slot_kind_count };

SlotKind slot_kind_of(const Node& node) {
  if (node.op == Op::constant) return constant_slot;
  if (node.op == Op::parameter) return parameter_slot;
  return node.is_run_constant ? run_constant_slot : varying_slot;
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

  std::array<std::size_t, slot_kind_count> next_slot{};
  for (const Node& node : tape.nodes) ++next_slot[slot_kind_of(node)];
  std::exclusive_scan(next_slot.begin(), next_slot.end(), next_slot.begin(), std::size_t{0});
  constant_count = next_slot[parameter_slot];
  leaf_count = next_slot[run_constant_slot];
  run_constant_count = next_slot[varying_slot];

  std::vector<NodeId> slots(tape.nodes.size());
  code.resize(tape.nodes.size());
  for (const NodeId i : scheduled_order(tape)) {
    slots[i] = static_cast<NodeId>(next_slot[slot_kind_of(tape.nodes[i])]++);
    Node& node = code[slots[i]] = tape.nodes[i];
    for (int k = 0; k < arity(node.op); ++k) node.operands[k] = slots[node.operands[k]];
    if (node.op == Op::search || node.op == Op::lookup) {
      tables.push_back(graph.table(node.tag));
      node.tag = static_cast<std::uint32_t>(tables.size() - 1);
    }
  }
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
