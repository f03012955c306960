#include "expr/passes/affine_forms.hpp"

#include <algorithm>

#include "core/constants.hpp"
#include "expr/eval/ball_arithmetic.hpp"

namespace simrun::expr {
namespace {

using AffineOperands = std::array<AffineForm, 3>;

bool is_exact(const AffineForm& a) { return a.slope.is(0) && a.radius.is(0); }

AffineForm affine_negative(const AffineForm& a) { return {-a.centre, -a.slope, a.radius}; }

AffineForm affine_sum(const AffineForm& a, const AffineForm& b) {
  return {a.centre + b.centre, a.slope + b.slope, a.radius + b.radius};
}

AffineForm affine_difference(const AffineForm& a, const AffineForm& b) { return affine_sum(a, affine_negative(b)); }

AffineForm affine_product(const AffineForm& a, const AffineForm& b) {
  return {a.centre * b.centre, a.centre * b.slope + b.centre * a.slope,
          abs(a.centre) * b.radius + abs(b.centre) * a.radius + a.reach() * b.reach()};
}

AffineForm affine_comparison(Op op, const AffineForm& a, const AffineForm& b) {
  return {a.centre.graph().make(op, a.centre, b.centre), literal(0, a.centre),
          opposite(affine_difference(a, b).keeps_sign())};
}

AffineForm affine_choice(const AffineForm& condition, const AffineForm& a, const AffineForm& b) {
  const Expr is_a = condition.centre;
  const AffineForm chosen{select(is_a, a.centre, b.centre), select(is_a, a.slope, b.slope),
                          select(is_a, a.radius, b.radius)};
  if (is_exact(condition)) return chosen;
  const Expr over_both = abs(a.centre - b.centre) + a.reach() + b.reach();
  return {chosen.centre, chosen.slope, select(condition.keeps_sign(), chosen.radius, over_both)};
}

/// True if the operation is continuous wherever its radius in ball arithmetic is finite, given that the base of a root
/// or a power stays above 0.
bool is_continuous_within_radius(Op op) {
  constexpr std::array listed{Op::sqrt, Op::sin,   Op::cos,   Op::atan,  Op::sinh,  Op::cosh,  Op::tanh,
                              Op::exp,  Op::expm1, Op::log,   Op::log10, Op::log2,  Op::log1p, Op::asinh,
                              Op::erf,  Op::erfc,  Op::hypot, Op::pow,   Op::divide};
  return std::ranges::count(listed, op) > 0;
}

/// The radius of y, for a function whose slope is not followed.
Expr radius_without_slope(Expr original, Expr y, const AffineOperands& x) {
  const Op op = original.op();
  const AffineForm& a = x[0];
  const Expr zero = literal(0, y);
  const Expr unbounded = literal(infinity, y);
  if (op == Op::sign || op == Op::floor || op == Op::search) {
    const auto at = [&](Expr value) { return rebuilt(original, {value}); };
    return select(equals(at(a.centre - a.reach()), at(a.centre + a.reach())), zero, unbounded);
  }
  const bool is_binary = arity(op) == 2;
  const Operands reaches{a.reach(), is_binary ? x[1].reach() : zero, zero};
  Expr radius = unbounded;
  if (is_continuous_within_radius(op))
    radius = radius_of_operation(op, y, {a.centre, is_binary ? x[1].centre : zero, zero}, reaches);
  if (op == Op::sqrt || op == Op::pow) radius = select(a.reach() < a.centre, radius, unbounded);
  // Even a bounded function has no bound where its argument may be NaN.
  const Expr total = reaches[0] + reaches[1];
  return select(total, select(total < infinity, radius, unbounded), zero);
}

/// Only the slope and the radius of the result are used.
AffineForm affine_operation(Expr original, Expr y, const AffineOperands& x) {
  const auto& [a, b, c] = x;
  const AffineForm zero = AffineForm::exactly(literal(0, y));
  switch (original.op()) {
    case Op::negate: return affine_negative(a);
    case Op::add: return affine_sum(a, b);
    case Op::subtract: return affine_difference(a, b);
    case Op::multiply: return affine_product(a, b);
    case Op::multiply_add: return affine_sum(affine_product(a, b), c);
    case Op::multiply_subtract: return affine_difference(affine_product(a, b), c);
    case Op::subtract_product: return affine_difference(c, affine_product(a, b));
    case Op::less:
    case Op::less_equal:
    case Op::equal:
    case Op::not_equal: return affine_comparison(original.op(), a, b);
    case Op::select: return affine_choice(a, b, c);
    case Op::abs: return affine_choice(affine_comparison(Op::less, a, zero), affine_negative(a), a);
    case Op::min: return affine_choice(affine_comparison(Op::less, a, b), a, b);
    case Op::max: return affine_choice(affine_comparison(Op::less, b, a), a, b);
    default: break;
  }
  if (original.op() == Op::divide && is_exact(b)) return {y, a.slope / b.centre, a.radius / abs(b.centre)};
  return {y, zero.slope, radius_without_slope(original, y, x)};
}

AffineForm affine_form_of_node(Expr original, const AffineOperands& x) {
  const Op op = original.op();
  // Where the first operand may be NaN, its own form has no bound.
  if (op == Op::nan_fallback && !is_exact(x[0])) return x[0];
  const Expr y = rebuilt(original, {x[0].centre, x[1].centre, x[2].centre});
  if (std::all_of(x.begin(), x.begin() + arity(op), is_exact)) return AffineForm::exactly(y);
  AffineForm form = affine_operation(original, y, x);
  form.centre = y;
  if (rounds(op)) form.radius = select(form.reach(), multiply_add(4 * epsilon, abs(y), form.radius), form.radius);
  return form;
}

}  // namespace

std::vector<AffineForm> affine_forms_of(std::span<const Expr> roots,
                                        const std::array<std::span<const AffineForm>, buffer_count>& variables) {
  if (roots.empty()) return {};
  const Tape tape = roots.front().graph().tape(roots);
  std::vector<AffineForm> forms;
  forms.reserve(tape.nodes.size());
  for (std::size_t i = 0; i < tape.nodes.size(); ++i) {
    const Node& node = tape.nodes[i];
    const auto [buffer, index] = node.address();
    AffineOperands operands{};
    for (int k = 0; k < arity(node.op); ++k) operands[k] = forms[node.operands[k]];
    const bool is_given = node.op == Op::variable && !variables[buffer].empty();
    forms.push_back(is_given ? variables[buffer][index] : affine_form_of_node(tape.originals[i], operands));
  }
  std::vector<AffineForm> found;
  found.reserve(roots.size());
  for (const NodeId root : tape.roots) found.push_back(forms[root]);
  return found;
}

}  // namespace simrun::expr
