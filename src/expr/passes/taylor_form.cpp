#include "expr/passes/taylor_form.hpp"

#include <vector>

#include "expr/graph/math.hpp"

namespace simrun::expr {
namespace {

/// A run-constant factor times the rest, which is 1 if nothing varies.
struct Factored {
  Expr factor;
  Expr rest;

  Expr whole() const { return factor * rest; }
};

Factored factored(Expr original, const std::array<Factored, 3>& operands) {
  const Expr one = literal(1, original);
  if (original.is_run_constant()) return {original, one};
  const auto& [a, b, c] = operands;
  if (original.op() == Op::negate) return {-a.factor, a.rest};
  if (original.op() == Op::multiply) return {a.factor * b.factor, a.rest * b.rest};
  if (original.op() == Op::divide) return {a.factor / b.factor, a.rest / b.rest};
  Operands wholes;
  for (int k = 0; k < arity(original.op()); ++k) wholes[k] = operands[k].whole();
  if (original.op() == Op::subtract && wholes[0].id() < wholes[1].id()) return {-one, wholes[1] - wholes[0]};
  return {one, rebuilt(original, wholes)};
}

}  // namespace

Exprs with_factors_outermost(std::span<const Expr> roots) {
  if (roots.empty()) return {};
  const Tape tape = roots.front().graph().tape(roots);
  std::vector<Factored> forms;
  forms.reserve(tape.nodes.size());
  for (const Node& node : tape.nodes) {
    std::array<Factored, 3> operands;
    for (int k = 0; k < arity(node.op); ++k) operands[k] = forms[node.operands[k]];
    forms.push_back(factored(tape.originals[forms.size()], operands));
  }
  Exprs wholes;
  for (const NodeId root : tape.roots) wholes.push_back(forms[root].whole());
  return wholes;
}

}  // namespace simrun::expr
