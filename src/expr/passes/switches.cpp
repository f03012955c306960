#include "expr/passes/switches.hpp"

#include "core/constants.hpp"
#include "expr/graph/math.hpp"

namespace simrun::expr {
namespace {

bool compares(Op op) {
  return op == Op::less || op == Op::less_equal || op == Op::equal || op == Op::not_equal || op == Op::min ||
         op == Op::max;
}

bool has_limited_domain(Op op) {
  return op == Op::sqrt || op == Op::log || op == Op::log10 || op == Op::pow || op == Op::asin || op == Op::acos ||
         op == Op::acosh || op == Op::atanh || op == Op::log1p || op == Op::log2;
}

/// One spelling for a difference and its negative. Returns whether `difference` was turned round.
bool turn_to_standard(Expr& difference) {
  if (difference.op() == Op::negate) {
    difference = difference.operand(0);
    return !turn_to_standard(difference);
  }
  if (difference.op() != Op::subtract) return false;
  const Expr a = difference.operand(0);
  const Expr b = difference.operand(1);
  if (b.is_run_constant() || (!a.is_run_constant() && a.id() < b.id())) return false;
  difference = b - a;
  return true;
}

Expr argument_of(Op op, Expr a, Expr b) {
  if (compares(op)) return a - b;
  return op == Op::mod ? a / b : a;
}

/// The node's formula on a given branch, or nothing if the switch is to stay free.
Expr on_frozen_branch(Expr node, const Operands& operands, const std::function<Expr(const SwitchUse&)>& branch_of) {
  const Op op = node.op();
  const auto [a, b, unused] = operands;
  SwitchUse use{{.argument = argument_of(op, node.operand(0), node.operand(1))}, argument_of(op, a, b), node};
  if (op == Op::floor || op == Op::mod) use.identity.kind = Switch::Kind::integer;
  if (op == Op::search)
    use.identity = {Switch::Kind::table, use.identity.argument, node.graph().table(node.node().tag)};
  const bool unchanged = use.argument == use.identity.argument;
  const bool turned = use.identity.kind == Switch::Kind::sign && turn_to_standard(use.identity.argument);
  if (turned) use.argument = unchanged ? use.identity.argument : -use.argument;

  Expr branch = branch_of(use);
  if (!branch) return {};
  if (turned) branch = -branch;
  switch (op) {
    case Op::abs: return select(branch < 0, -a, a);
    case Op::min: return select(branch < 0, a, select(equals(branch, branch), b, branch));
    case Op::max: return select(0 < branch, a, select(equals(branch, branch), b, branch));
    case Op::mod: return a - b * branch;
    default: return compares(op) ? node.graph().make(op, branch, literal(0, branch)) : branch;
  }
}

std::vector<bool> sums_of_squares(const Tape& tape) {
  std::vector<bool> is_one(tape.nodes.size());
  for (std::size_t i = 0; i < is_one.size(); ++i) {
    const auto [a, b, c] = tape.nodes[i].operands;
    if (tape.nodes[i].op == Op::multiply) is_one[i] = a == b;
    if (tape.nodes[i].op == Op::add) is_one[i] = is_one[a] && is_one[b];
  }
  return is_one;
}

}  // namespace

bool is_switch(Op op) {
  return compares(op) || op == Op::abs || op == Op::sign || op == Op::floor || op == Op::mod || op == Op::search;
}

double Switch::branch_at(double value) const {
  if (kind == Kind::table) return search_table(breakpoints.get(), value);
  return apply(kind == Kind::sign ? Op::sign : Op::floor, value, 0, 0);
}

Interval Switch::extent(double branch) const {
  if (std::isnan(branch)) return {not_a_number, not_a_number};
  if (kind == Kind::integer) return {branch, branch + 1};
  if (kind == Kind::sign) return {branch < 0 ? -infinity : 0, branch > 0 ? infinity : 0};
  const auto above = static_cast<std::size_t>(branch);
  return {above == 0 ? -infinity : (*breakpoints)[above - 1],
          above == breakpoints->size() ? infinity : (*breakpoints)[above]};
}

double Switch::nearest_breakpoint(double value) const {
  const Interval band = extent(branch_at(value));
  const double nearer = value - band.low <= band.high - value ? band.low : band.high;
  return std::isfinite(nearer) ? nearer : not_a_number;
}

double Switch::branch_beside(double breakpoint, double direction) const {
  if (direction == 0) return branch_at(breakpoint);
  if (kind == Kind::sign) return direction > 0 ? 1 : -1;
  return direction > 0 ? branch_at(breakpoint) : branch_at(breakpoint) - 1;
}

Exprs with_frozen_branches(std::span<const Expr> roots, const std::function<Expr(const SwitchUse&)>& branch_of) {
  if (roots.empty()) return {};
  const Tape tape = roots.front().graph().tape(roots);
  const std::size_t size = tape.nodes.size();

  // What only a `stop_gradient` reads is not visited.
  std::vector<bool> visible(size);
  for (const NodeId root : tape.roots) visible[root] = true;
  for (std::size_t i = size; i-- > 0;) {
    const Node& node = tape.nodes[i];
    for (int k = 0; visible[i] && node.op != Op::stop_gradient && k < arity(node.op); ++k)
      visible[node.operands[k]] = true;
  }

  std::vector<bool> varies(size);      // even with the branches frozen
  std::vector<bool> may_be_nan(size);  // holds a function of limited domain
  const std::vector<bool> is_sum_of_squares = sums_of_squares(tape);
  return rewrite(tape, [&](std::size_t i, const Operands& operands) {
    const Node& node = tape.nodes[i];
    const Expr original = tape.originals[i];
    varies[i] = node.op == Op::variable || (node.op == Op::stop_gradient && !node.is_run_constant);
    if (node.is_run_constant || !visible[i] || node.op == Op::stop_gradient) return original;
    const bool may_leave_domain =
        has_limited_domain(node.op) && !(node.op == Op::sqrt && is_sum_of_squares[node.operands[0]]);
    for (int k = 0; k < arity(node.op); ++k) {
      varies[i] = varies[i] || varies[node.operands[k]];
      may_be_nan[i] = may_be_nan[i] || may_be_nan[node.operands[k]] || may_leave_domain;
    }
    if (is_switch(node.op) && varies[i]) {
      if (const Expr fixed = on_frozen_branch(original, operands, branch_of)) {
        varies[i] = node.op == Op::abs || node.op == Op::min || node.op == Op::max || node.op == Op::mod;
        return fixed;
      }
    }
    const Expr result = rebuilt(original, operands);
    const bool needs_rescue = may_leave_domain || (node.op == Op::select && may_be_nan[i]);
    return needs_rescue && varies[i] ? nan_fallback(result, original) : result;
  });
}

Expr with_two_sided_comparisons(Expr root) {
  const Tape tape = tape_of(root);
  const auto is_magnitude = [](Expr side, Expr bound) {
    return side.op() == Op::abs && !side.is_run_constant() && bound.is_run_constant();
  };
  const auto rewritten = [&](std::size_t i, const Operands& operands) {
    const Op op = tape.nodes[i].op;
    const auto [a, b, unused] = operands;
    const auto compare = [&](Expr low, Expr high) { return root.graph().make(op, low, high); };
    const bool orders = op == Op::less || op == Op::less_equal;
    if (orders && is_magnitude(a, b)) return both(compare(a.operand(0), b), compare(-b, a.operand(0)));
    if (orders && is_magnitude(b, a)) return either(compare(a, b.operand(0)), compare(b.operand(0), -a));
    return rebuilt(tape.originals[i], operands);
  };
  return rewrite(tape, rewritten).front();
}

}  // namespace simrun::expr
