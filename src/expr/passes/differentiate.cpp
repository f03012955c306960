#include "expr/passes/differentiate.hpp"

#include <algorithm>
#include <numbers>

#include "expr/graph/math.hpp"

namespace simrun::expr {
namespace {

/// `change` times the derivative of a one-operand node `y`.
Expr through_unary(Expr y, Expr change) {
  const Expr x = y.operand(0);
  switch (y.op()) {
    case Op::negate: return -change;
    case Op::sqrt: return change * (0.5 / y);
    case Op::abs: return change * sign(x);
    case Op::sin: return change * cos(x);
    case Op::cos: return -(change * sin(x));
    case Op::tan: return change * (1 + y * y);
    case Op::asin: return change / sqrt(1 - x * x);
    case Op::acos: return -(change / sqrt(1 - x * x));
    case Op::atan: return change / (1 + x * x);
    case Op::sinh: return change * cosh(x);
    case Op::cosh: return change * sinh(x);
    case Op::tanh: return change * (1 - y * y);
    case Op::exp: return change * y;
    case Op::log: return change / x;
    case Op::log10: return change / (x * std::numbers::ln10);
    case Op::asinh: return change / hypot(x, 1);
    case Op::acosh: return change / sqrt((x - 1) * (x + 1));
    case Op::atanh: return change / ((1 - x) * (1 + x));
    case Op::expm1: return change * exp(x);
    case Op::log1p: return change / (1 + x);
    case Op::log2: return change / (x * std::numbers::ln2);
    case Op::erf: return change * (2 * std::numbers::inv_sqrtpi * exp(-(x * x)));
    case Op::erfc: return change * (-2 * std::numbers::inv_sqrtpi * exp(-(x * x)));
    case Op::tgamma: return change * (y * y.graph().make(Op::polygamma, literal(0, y), x));
    default: return literal(0, y);
  }
}

/// `change` times the derivative of `y` with respect to its operand `k`.
Expr through(Expr y, int k, Expr change) {
  if (change.is(0)) return change;
  if (arity(y.op()) == 1) return through_unary(y, change);
  const Expr a = y.operand(0);
  const Expr b = y.operand(1);
  const Expr zero = literal(0, y);
  const bool first = k == 0;
  const auto branch = [&](Expr condition, bool taken) {
    return taken ? select(condition, change, zero) : select(condition, zero, change);
  };
  const Expr own = first ? a : b;
  const Expr other = first ? b : a;
  const auto through_product = [&] { return change * other; };
  switch (y.op()) {
    case Op::add: return change;
    case Op::subtract: return first ? change : -change;
    case Op::multiply:
      // x^1.5 is stored as x*sqrt(x). At 0 the root's derivative is infinite, and the product's is not.
      return own.op() == Op::sqrt ? select(other, through_product(), zero) : through_product();
    case Op::divide: return first ? change / b : -(change * (y / b));
    case Op::min: return branch(a < b, first);
    case Op::max: return branch(b < a, first);
    case Op::nan_fallback: return branch(equals(a, a), first);
    case Op::mod: return first ? change : -(change * floor(a / b));
    case Op::pow: return change * (first ? b * pow(a, b - 1) : select(equals(y, 0), zero, y * log(a)));
    case Op::atan2: return change * (first ? b : -a) / (a * a + b * b);
    case Op::hypot: return change * select(equals(y, 0), zero, own / y);
    case Op::polygamma:
    case Op::delay_lookup: return first ? zero : change * y.graph().make(y.op(), a + 1, b);
    case Op::multiply_add: return k == 2 ? change : through_product();
    case Op::multiply_subtract: return k == 2 ? -change : through_product();
    case Op::subtract_product: return k == 2 ? change : -through_product();
    case Op::select: return first ? zero : branch(a, k == 1);
    default: return zero;
  }
}

/// The condition under which the value of `y` depends on its operand `k`.
Expr matters(Expr y, int k) {
  const Expr always = literal(1, y);
  if (y.op() == Op::select && k > 0) return k == 1 ? differs(y.operand(0), 0) : equals(y.operand(0), 0);
  if (y.op() == Op::nan_fallback && k == 1) return differs(y.operand(0), y.operand(0));
  if (y.op() == Op::min) return k == 0 ? y.operand(0) < y.operand(1) : y.operand(1) <= y.operand(0);
  if (y.op() == Op::max) return k == 0 ? y.operand(1) < y.operand(0) : y.operand(0) <= y.operand(1);
  return y.op() == Op::multiply && y.operand(k).op() == Op::sqrt ? differs(y.operand(1 - k), 0) : always;
}

template <class Seed>
Exprs forward(const Tape& tape, const Seed& rate_of_leaf) {
  return rewrite(tape, [&](std::size_t i, const Operands& rates) {
    const Expr node = tape.originals[i];
    if (node.op() == Op::variable || node.op() == Op::parameter) return rate_of_leaf(node);
    // One select, not a sum of two: a rate that is NaN on the branch not taken must not leak.
    if (node.op() == Op::select) return select(node.operand(0), rates[1], rates[2]);
    Expr rate = literal(0, node);
    for (int k = 0; k < arity(node.op()); ++k) rate += through(node, k, rates[k]);
    return rate;
  });
}

}  // namespace

Exprs rates_of(std::span<const Expr> roots, const std::array<std::span<const Expr>, buffer_count>& rates) {
  if (roots.empty()) return {};
  return forward(roots.front().graph().tape(roots), [&](Expr variable) {
    const Address address = variable.node().address();
    return variable.is_run_constant() || rates[address.buffer].empty() ? literal(0, variable)
                                                                       : rates[address.buffer][address.index];
  });
}

Expr partial_derivative(Expr node, int k) { return through(node, k, literal(1, node)); }

Expr derivative(Expr root, Expr variable) {
  return forward(tape_of(root), [&](Expr other) { return literal(other == variable ? 1 : 0, root); }).front();
}

std::vector<std::pair<std::uint32_t, Expr>> gradient(Expr root, std::uint32_t buffer) {
  const auto in_buffer = [&](const Node& node) { return node.op == Op::variable && node.address().buffer == buffer; };
  const Expr one = literal(1, root);
  std::vector<std::pair<std::uint32_t, Expr>> entries;
  for (const auto& [variable, partial] : pull_back({&root, 1}, {&one, 1}, in_buffer))
    entries.emplace_back(variable.node().address().index, partial);
  std::ranges::sort(entries, {}, &std::pair<std::uint32_t, Expr>::first);
  return entries;
}

Exprs push_forward(std::span<const Expr> roots, const std::function<Expr(Expr)>& change_of) {
  return roots.empty() ? Exprs{} : forward(roots.front().graph().tape(roots), change_of);
}

std::vector<std::pair<Expr, Expr>> pull_back(std::span<const Expr> roots, std::span<const Expr> weights,
                                             const std::function<bool(const Node&)>& is_source) {
  if (roots.empty()) return {};
  const Tape tape = roots.front().graph().tape(roots);
  const std::vector<bool> is_active = dependents(tape, is_source);
  const Expr zero = literal(0, roots.front());
  Exprs adjoints(tape.nodes.size(), zero);
  const bool has_fixed_weights = std::ranges::all_of(weights, &Expr::is_run_constant);
  Exprs is_taken(tape.nodes.size(), zero);
  for (std::size_t r = 0; r < roots.size(); ++r) {
    adjoints[tape.roots[r]] += weights[r];
    is_taken[tape.roots[r]] = literal(1, zero);
  }

  std::vector<std::pair<Expr, Expr>> found;
  for (std::size_t i = adjoints.size(); i-- > 0;) {
    const Node& node = tape.nodes[i];
    if (!is_active[i] || adjoints[i].is(0)) continue;
    if (arity(node.op) == 0) found.emplace_back(tape.originals[i], adjoints[i]);
    for (int k = 0; k < arity(node.op); ++k) {
      const NodeId operand = node.operands[k];
      Expr share = is_active[operand] ? through(tape.originals[i], k, adjoints[i]) : zero;
      if (share.is(0)) continue;
      // A root's derivative is infinite at 0, where its factor often vanishes too. The test is not linear in weights.
      if (node.op == Op::sqrt && has_fixed_weights) share = select(adjoints[i], share, zero);
      // On a branch that is not taken, a derivative may be infinite or NaN, and an adjoint of 0 would not hide it.
      adjoints[operand] += share == adjoints[i] ? share : select(is_taken[i], share, zero);
      const Expr condition = matters(tape.originals[i], k);
      const Expr by_this = condition.is(1) ? is_taken[i] : both(is_taken[i], condition);
      is_taken[operand] = by_this == is_taken[operand] ? by_this : either(is_taken[operand], by_this);
    }
  }
  return found;
}

}  // namespace simrun::expr
