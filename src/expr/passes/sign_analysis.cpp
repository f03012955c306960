#include "expr/passes/sign_analysis.hpp"

#include "expr/graph/math.hpp"

namespace simrun::expr {
namespace {

/// Conditions under which a value is sure to be at least 0, and at most 0.
struct KnownSign {
  KnownSign operator-() const { return {nonpositive, nonnegative}; }

  Expr nonnegative;
  Expr nonpositive;
};

KnownSign sign_of_sum(const KnownSign& a, const KnownSign& b) {
  return {both(a.nonnegative, b.nonnegative), both(a.nonpositive, b.nonpositive)};
}

KnownSign sign_of_product(const KnownSign& a, const KnownSign& b) {
  const auto agree = [&](const KnownSign& other) {
    return either(both(a.nonnegative, other.nonnegative), both(a.nonpositive, other.nonpositive));
  };
  return {agree(b), agree(-b)};
}

KnownSign sign_of_max(const KnownSign& a, const KnownSign& b) {
  return {either(a.nonnegative, b.nonnegative), both(a.nonpositive, b.nonpositive)};
}

KnownSign sign_of_operation(Expr node, const std::array<KnownSign, 3>& operands) {
  const auto& [a, b, c] = operands;
  const Expr no = literal(0, node);
  switch (node.op()) {
    case Op::negate: return -a;
    case Op::add: return sign_of_sum(a, b);
    case Op::subtract: return sign_of_sum(a, -b);
    case Op::multiply:
    case Op::divide: return sign_of_product(a, b);
    case Op::max: return sign_of_max(a, b);
    case Op::min: return -sign_of_max(-a, -b);
    case Op::select: return sign_of_sum(b, c);
    case Op::nan_fallback: return sign_of_sum(a, b);
    case Op::tanh:
    case Op::atan: return a;
    case Op::sqrt:
    case Op::pow: return {a.nonnegative, no};
    case Op::abs:
    case Op::exp: return {literal(1, node), no};
    default: return {no, no};
  }
}

/// `result` is the operation `op` on a and b, which have the signs given.
Expr without_dip(Expr result, Op op, const Operands& operands, const std::array<KnownSign, 3>& signs) {
  const Expr a = operands[0];
  const Expr b = operands[1];
  const Expr no = literal(0, result);
  if (op == Op::floor || op == Op::mod) return rebuilt(result, {select(signs[0].nonnegative, max(a, 0), a), b});
  if (op == Op::abs) return select(signs[0].nonnegative, a, result);
  if (op == Op::sign) return select(signs[0].nonnegative, 0 < a, select(signs[0].nonpositive, -(a < 0), result));
  if (op != Op::less && op != Op::less_equal && op != Op::equal && op != Op::not_equal) return result;
  const auto [is_at_least, is_at_most] = sign_of_sum(signs[0], -signs[1]);
  if (op == Op::less) return select(is_at_least, no, result);
  if (op == Op::less_equal) return either(is_at_most, result);
  if (op == Op::equal) return select(is_at_least, a <= b, select(is_at_most, b <= a, result));
  return select(is_at_least, b < a, select(is_at_most, a < b, result));
}

}  // namespace

Exprs with_known_signs(std::span<const Expr> roots, const std::function<Expr(Expr)>& is_nonnegative) {
  if (roots.empty()) return {};
  const Tape tape = roots.front().graph().tape(roots);
  std::vector<KnownSign> signs(tape.nodes.size());
  std::vector<bool> may_dip(tape.nodes.size());
  return rewrite(tape, [&](std::size_t i, const Operands& operands) {
    const Node& node = tape.nodes[i];
    const Expr original = tape.originals[i];
    if (node.is_run_constant || node.op == Op::variable) {
      signs[i] = node.is_run_constant ? KnownSign{0 <= original, original <= 0}
                                      : KnownSign{is_nonnegative(original), literal(0, original)};
      may_dip[i] = !node.is_run_constant && !signs[i].nonnegative.is(0);
      return original;
    }
    const KnownSign unknown{literal(0, original), literal(0, original)};
    std::array own{unknown, unknown, unknown};
    for (int k = 0; k < arity(node.op); ++k) {
      own[k] = signs[node.operands[k]];
      may_dip[i] = may_dip[i] || may_dip[node.operands[k]];
    }
    const bool has_one_arm = node.op == Op::select && operands[0].op() == Op::constant;
    signs[i] = has_one_arm ? own[operands[0].is(0) ? 2 : 1] : sign_of_operation(original, own);
    return may_dip[i] ? without_dip(rebuilt(original, operands), node.op, operands, own) : original;
  });
}

}  // namespace simrun::expr
