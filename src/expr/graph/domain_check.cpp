#include "expr/graph/domain_check.hpp"

#include <algorithm>
#include <utility>

#include "expr/graph/math.hpp"

namespace simrun::expr {
namespace {

/// The condition under which a node reads its operand k, given that under which the node itself is read.
Expr operand_is_taken(Expr node, int k, Expr is_taken) {
  if (node.op() != Op::select || k == 0) return is_taken;
  const Expr never = literal(0, node);
  return k == 1 ? select(node.operand(0), is_taken, never) : select(node.operand(0), never, is_taken);
}

}  // namespace

// The quotient keeps the argument beside its rule, through any later rewriting.
Expr with_domain_check(Expr value, Expr is_valid, Expr argument, std::string rule) {
  return select(is_valid, value, argument / value.graph().failure(std::move(rule)));
}

std::vector<DomainCheck> domain_checks(std::span<const Expr> roots) {
  if (roots.empty() || !roots.front().graph().has_failures()) return {};
  Graph& graph = roots.front().graph();
  const Tape tape = graph.tape(roots);
  const auto rule_of = [&](Expr e) { return e.op() == Op::divide ? graph.rule_of(e.operand(1)) : nullptr; };
  std::vector<bool> holds_check(tape.nodes.size());
  for (std::size_t i = 0; i < holds_check.size(); ++i) {
    holds_check[i] = rule_of(tape.originals[i]) != nullptr;
    for (int k = 0; k < arity(tape.nodes[i].op); ++k)
      holds_check[i] = holds_check[i] || holds_check[tape.nodes[i].operands[k]];
  }

  const Expr always = graph.constant(1);
  const Expr never = graph.constant(0);
  Exprs is_taken(tape.nodes.size(), never);
  for (const NodeId root : tape.roots) is_taken[root] = always;
  std::vector<DomainCheck> checks;
  for (std::size_t i = tape.nodes.size(); i-- > 0;) {
    const Expr node = tape.originals[i];
    if (const std::string* rule = rule_of(node)) checks.push_back({is_taken[i], node.operand(0), *rule});
    for (int k = 0; k < arity(node.op()); ++k) {
      const NodeId operand = tape.nodes[i].operands[k];
      if (!holds_check[operand]) continue;
      const Expr by_this = operand_is_taken(node, k, is_taken[i]);
      if (by_this != is_taken[operand]) is_taken[operand] = either(is_taken[operand], by_this);
    }
  }
  std::ranges::reverse(checks);
  return checks;
}

Expr unless_checks_fail(Expr value, std::span<const Expr> roots) {
  for (const DomainCheck& check : domain_checks(roots)) {
    // The rule stays in the result, so that it can explain the failure.
    value = select(check.fails, check.argument / value.graph().failure(check.rule), value);
  }
  return value;
}

// Arithmetic passes on the bits that tell one NaN from another.
std::string cause_of_nan(Graph& graph, double value) {
  const auto lock = graph.lock();
  const std::string* const rule = graph.rule_of(graph.constant(value));
  return rule != nullptr ? ", because " + *rule : "";
}

}  // namespace simrun::expr
