#include "ode/constraints/implicit_equations.hpp"

#include "expr/eval/program.hpp"

namespace simrun::ode {

Expr ImplicitEquations::add_operator(const Operator& added) {
  operators.push_back(added);
  return added.subject.graph().variable(output_buffer, operators.size() - 1);
}

Exprs replaced(std::span<const Expr> roots, const Replacements& replacements) {
  if (roots.empty() || replacements.empty()) return {roots.begin(), roots.end()};
  const Tape tape = roots.front().graph().tape(roots);
  return rewrite(tape, [&](std::size_t i, const Operands& operands) {
    const auto found = replacements.find(tape.originals[i].id());
    return found != replacements.end() ? found->second : rebuilt(tape.originals[i], operands);
  });
}

Exprs with_constant_history(const System& system, std::span<const Expr> roots) {
  if (!system.has_delays()) return {roots.begin(), roots.end()};
  std::unordered_map<std::uint32_t, std::uint32_t> state_of;
  for (const System::Delay& delay : system.delays) state_of[delay.handle] = delay.state;
  Replacements present;
  for (const Expr node : system.graph->tape(roots).originals) {
    if (node.op() != Op::delay_lookup) continue;
    const bool is_rate = node.operand(0).op() != Op::parameter;
    present[node.id()] = is_rate ? system.graph->constant(0) : system.state(state_of.at(node.operand(0).node().tag));
  }
  return replaced(roots, present);
}

}  // namespace simrun::ode
