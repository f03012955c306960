#include "expr/streamline.hpp"

#include "expr/math.hpp"

namespace simrun {
namespace {

bool is_product(Expr e) { return e.op() == Op::multiply && !e.uniform(); }

Expr fused_sum(Op op, Expr a, Expr b) {
  Graph& graph = a.graph();
  const bool adds = op == Op::add;
  if (a.op() == Op::multiply && b.op() == Op::multiply) return graph.make(op, a, b);
  if (is_product(a)) return graph.make(adds ? Op::multiply_add : Op::multiply_subtract, a.operand(0), a.operand(1), b);
  if (is_product(b)) return graph.make(adds ? Op::multiply_add : Op::subtract_product, b.operand(0), b.operand(1), a);
  return graph.make(op, a, b);
}

/// -(k*x) as (-k)*x, where -k is worked out once.
Expr negated(Expr a) {
  if (is_product(a) && a.operand(0).uniform()) return -a.operand(0) * a.operand(1);
  if (is_product(a) && a.operand(1).uniform()) return a.operand(0) * -a.operand(1);
  return -a;
}

Expr product(Expr a, Expr b) {
  if (a.op() == Op::negate && !a.uniform() && b.uniform()) return a.operand(0) * -b;
  if (b.op() == Op::negate && !b.uniform() && a.uniform()) return -a * b.operand(0);
  return a * b;
}

}  // namespace

Exprs streamlined(std::span<const Expr> roots) {
  if (roots.empty()) return {};
  const Tape tape = roots.front().graph().tape(roots);
  std::vector<int> divisions(tape.nodes.size());
  for (const Node& node : tape.nodes) {
    if (node.op == Op::divide) ++divisions[node.operands[1]];
  }
  return rewrite(tape, [&](std::size_t i, const Operands& operands) {
    const Expr original = tape.originals[i];
    const auto [a, b, c] = operands;
    if (original.uniform()) return original;
    switch (original.op()) {
      case Op::add:
      case Op::subtract: return fused_sum(original.op(), a, b);
      case Op::negate: return negated(a);
      case Op::multiply: return product(a, b);
      case Op::divide: {
        const Expr divisor = original.operand(1);
        return divisor.uniform() || divisions[tape.nodes[i].operands[1]] > 1 ? product(a, 1 / divisor) : a / divisor;
      }
      case Op::select: return select(original.operand(0), b, c);
      default: return original;
    }
  });
}

}  // namespace simrun
