#include "expr/passes/optimize.hpp"

#include <algorithm>
#include <map>

#include "expr/graph/math.hpp"

namespace simrun::expr {
namespace {

bool is_product(Expr e) { return e.op() == Op::multiply && !e.is_run_constant(); }
bool is_negation(Expr e) { return e.op() == Op::negate && !e.is_run_constant(); }

/// An operand of a sum.
struct Summand {
  Expr expr;
  bool may_fuse;
};

Expr fused_sum(Op op, Summand first, Summand second) {
  const Expr a = first.expr;
  const Expr b = second.expr;
  Graph& graph = a.graph();
  const bool adds = op == Op::add;
  if (is_negation(b)) return fused_sum(adds ? Op::subtract : Op::add, first, {b.operand(0), second.may_fuse});
  if (is_negation(a) && adds) return fused_sum(Op::subtract, second, {a.operand(0), first.may_fuse});
  if (a.op() == Op::multiply && b.op() == Op::multiply) return graph.make(op, a, b);
  if (is_product(a) && first.may_fuse)
    return graph.make(adds ? Op::multiply_add : Op::multiply_subtract, a.operand(0), a.operand(1), b);
  if (is_product(b) && second.may_fuse)
    return graph.make(adds ? Op::multiply_add : Op::subtract_product, b.operand(0), b.operand(1), a);
  return graph.make(op, a, b);
}

/// k*x as k and x, for a run-constant k, which is 1 if there is none.
std::pair<Expr, Expr> split_factor(Expr e) {
  if (is_product(e) && e.operand(0).is_run_constant()) return {e.operand(0), e.operand(1)};
  if (is_product(e) && e.operand(1).is_run_constant()) return {e.operand(1), e.operand(0)};
  return {literal(1, e), e};
}

/// -(k*x) as (-k)*x, where -k is worked out once.
Expr simply_negated(Expr a) {
  const auto [factor, core] = split_factor(a);
  return -factor * core;
}

/// A minus sign moves outward, where a run-constant factor or a sum absorbs it.
Expr simple_product(Expr a, Expr b) {
  if (is_negation(b)) std::swap(a, b);
  if (!is_negation(a)) return a * b;
  return b.is_run_constant() ? a.operand(0) * -b : -simple_product(a.operand(0), b);
}

/// What the expressions compute more than once, up to a sign or a run-constant factor. Forces between pairs are full of
/// it: m2*(x2 - x1)/d and m1*(x1 - x2)/d share a difference and a quotient.
class CommonSubexpressions {
 public:
  explicit CommonSubexpressions(const Tape& tape) {
    for (const Expr e : tape.originals) {
      if (e.op() == Op::subtract) differences_.emplace_back(e.operand(0).id(), e.operand(1).id());
    }
    std::erase_if(differences_, [](const auto& operands) { return operands.first < operands.second; });
    std::ranges::stable_sort(differences_);
    for (const Expr e : tape.originals) {
      if (e.op() != Op::divide) continue;
      ++divisors_[e.operand(1).id()];
      ++quotients_[key_of(e)];
    }
  }

  bool is_mirrored(Expr difference) const {
    const auto [a, b] = std::pair(difference.operand(0).id(), difference.operand(1).id());
    return a < b && std::ranges::binary_search(differences_, std::pair(b, a));
  }
  bool shares_divisor(Expr quotient) const { return divisors_.at(quotient.operand(1).id()) > 1; }
  bool shares_quotient(Expr quotient) const { return quotients_.at(key_of(quotient)) > 1; }

 private:
  static std::array<NodeId, 3> key_of(Expr quotient) {
    const Expr core = split_factor(quotient.operand(0)).second;
    if (core.op() != Op::subtract) return {core.id(), core.id(), quotient.operand(1).id()};
    const auto [low, high] = std::minmax({core.operand(0).id(), core.operand(1).id()});
    return {low, high, quotient.operand(1).id()};
  }

  std::vector<std::pair<NodeId, NodeId>> differences_;  ///< of a newer node and an older one, sorted
  std::map<NodeId, int> divisors_;
  std::map<std::array<NodeId, 3>, int> quotients_;
};

/// For each position of a tape, whether its value is used only once, up to its sign. A fused product is not rounded,
/// so it would not cancel against a rounded copy of itself.
std::vector<bool> single_uses(const Tape& tape) {
  const Exprs& originals = tape.originals;
  Exprs unsigned_forms(originals.size());
  NodeId last_id = 0;
  for (std::size_t i = 0; i < originals.size(); ++i) {
    const Node& node = tape.nodes[i];
    Expr& form = unsigned_forms[i] = originals[i];
    if (node.op == Op::negate) form = unsigned_forms[node.operands[0]];
    if (node.op == Op::constant && node.value < 0) form = literal(-node.value, form);
    if (node.op == Op::multiply || node.op == Op::divide)
      form = form.graph().make(node.op, unsigned_forms[node.operands[0]], unsigned_forms[node.operands[1]]);
    last_id = std::max(last_id, form.id());
  }
  std::vector<std::uint32_t> uses(last_id + 1);
  for (const NodeId root : tape.roots) ++uses[unsigned_forms[root].id()];
  for (const Node& node : tape.nodes) {
    for (int k = 0; node.op != Op::negate && k < arity(node.op); ++k) ++uses[unsigned_forms[node.operands[k]].id()];
  }
  std::vector<bool> is_single(originals.size());
  for (std::size_t i = 0; i < originals.size(); ++i) is_single[i] = uses[unsigned_forms[i].id()] == 1;
  return is_single;
}

Expr quotient(Expr original, Expr dividend, const CommonSubexpressions& repeats) {
  const Expr divisor = original.operand(1);
  if (divisor.is_run_constant()) return simple_product(dividend, 1 / divisor);
  if (!repeats.shares_divisor(original)) return dividend / divisor;
  if (!repeats.shares_quotient(original)) return simple_product(dividend, 1 / divisor);
  const auto [factor, core] = split_factor(dividend);
  return simple_product(simple_product(core, 1 / divisor), factor);
}

}  // namespace

Exprs optimized(std::span<const Expr> roots) {
  if (roots.empty()) return {};
  const Tape tape = roots.front().graph().tape(roots);
  const CommonSubexpressions repeats(tape);
  const std::vector<bool> is_single = single_uses(tape);
  return rewrite(tape, [&](std::size_t i, const Operands& operands) {
    const Expr original = tape.originals[i];
    const auto [a, b, c] = operands;
    if (original.is_run_constant()) return original;
    const auto term = [&](std::size_t k) { return Summand{operands[k], is_single[tape.nodes[i].operands[k]]}; };
    switch (original.op()) {
      case Op::add: return fused_sum(Op::add, term(0), term(1));
      case Op::subtract:
        return repeats.is_mirrored(original) ? -fused_sum(Op::subtract, term(1), term(0))
                                             : fused_sum(Op::subtract, term(0), term(1));
      case Op::negate: return simply_negated(a);
      case Op::multiply: return simple_product(a, b);
      case Op::divide: return quotient(original, a, repeats);
      case Op::select: return select(original.operand(0), b, c);
      default: return original;
    }
  });
}

}  // namespace simrun::expr
