#include "expr/eval/ball_arithmetic.hpp"

#include <algorithm>

#include "core/constants.hpp"
#include "expr/graph/history_function.hpp"
#include "expr/graph/math.hpp"

namespace simrun::expr {
namespace {

double call(Op op, double a) { return apply(op, a, 0, 0); }
Expr call(Op op, Expr a) { return a.graph().make(op, a); }
double call(Op op, double a, double b) { return apply(op, a, b, 0); }
Expr call(Op op, Expr a, Expr b) { return a.graph().make(op, a, b); }

double chosen(double condition, double a, double b) { return condition != 0 ? a : b; }
Expr chosen(Expr condition, Expr a, Expr b) { return select(condition, a, b); }

double unless_nan(double tested, double a, double b) { return std::isnan(tested) ? b : a; }
Expr unless_nan(Expr tested, Expr a, Expr b) { return select(equals(tested, tested), a, b); }

/// The smaller of two bounds, of which the first may be NaN.
double tighter(double a, double b) { return a < b ? a : b; }
Expr tighter(Expr a, Expr b) { return select(a < b, a, b); }

/// A product in which an exact operand adds nothing, even beside an infinite factor.
double scaled(double radius, double factor) { return radius == 0 ? 0 : radius * factor; }
Expr scaled(Expr radius, Expr factor) { return radius * factor; }

/// The least magnitude in a ball.
template <class Number>
Number mignitude(Number value, Number radius) {
  return max(abs(value) - radius, 0.0);
}

/// At a distance d from the nearest pole, the slope of log|gamma(x)| is at most 1/d + log(2 + |x|).
template <class Number>
Number gamma_radius(Number y, Number a, Number r) {
  const Number from_pole = a + max(-call(Op::floor, a + 0.5), 0.0);
  const Number of_logarithm = r * (1 / mignitude(from_pole, r) + call(Op::log, 2 + abs(a) + r));
  return abs(y) * call(Op::expm1, of_logarithm);
}

template <class Number>
Number unary_radius(Op op, Number y, Number a, Number r) {
  switch (op) {
    case Op::negate:
    case Op::abs:
    case Op::stop_gradient: return r;
    case Op::sqrt: return tighter(r / y, call(Op::sqrt, r));
    case Op::sin:
    case Op::cos: return tighter(r * (call(Op::sqrt, 1 - y * y) + 0.5 * r + 1e-7), literal(2, y));
    case Op::tan: return r * (1 + y * y) / max(1 - r * (1 + abs(y)), 0.0);
    case Op::asin:
    case Op::acos: return tighter(r / call(Op::sqrt, 1 - (abs(a) + r) * (abs(a) + r)), 2.25 * call(Op::sqrt, r));
    case Op::atan:
    case Op::tanh: return r / (1 + mignitude(a, r) * mignitude(a, r));
    case Op::sinh:
    case Op::cosh: return r * call(Op::cosh, abs(a) + r);
    case Op::expm1:
    case Op::exp: return call(Op::exp, a + r) * tighter(r, literal(1, y));
    case Op::log:
    case Op::log10: return r / mignitude(a, r);
    case Op::log2: return 1.45 * r / mignitude(a, r);
    case Op::log1p: return r / mignitude(1 + a, r);
    case Op::asinh: return r / max(mignitude(a, r), 1.0);
    case Op::acosh: return tighter(r / call(Op::sqrt, (a - r - 1) * (a - r + 1)), 1.42 * call(Op::sqrt, r));
    case Op::atanh: return r / max(1 - (abs(a) + r) * (abs(a) + r), 0.0);
    case Op::erf:
    case Op::erfc: return 1.13 * r * call(Op::exp, -(mignitude(a, r) * mignitude(a, r)));
    case Op::tgamma: return gamma_radius(y, a, r);
    default: return literal(0, y);
  }
}

/// The radius of y = op(x), given those of x, but for `Op::delay_lookup`.
template <class Number>
Number radius_of(Op op, Number y, const std::array<Number, 3>& x, const std::array<Number, 3>& r) {
  const Number a = x[0];
  const Number b = x[1];
  const auto of_product = [&] { return scaled(r[0], abs(b) + r[1]) + scaled(r[1], abs(a)); };
  switch (op) {
    case Op::add:
    case Op::subtract:
    case Op::hypot: return r[0] + r[1];
    case Op::multiply: return of_product();
    case Op::divide: return (r[0] + scaled(r[1], abs(y))) / mignitude(b, r[1]);
    case Op::min:
    case Op::max: return max(r[0], r[1]);
    case Op::nan_fallback: return unless_nan(a, r[0], r[1]);
    case Op::mod: return r[0] + scaled(r[1], abs(call(Op::floor, a / b)));
    case Op::pow: {
      const Number of_logarithm =
          scaled(r[0], (abs(b) + r[1]) / mignitude(a, r[0])) + scaled(r[1], abs(call(Op::log, abs(a))));
      return abs(y) * of_logarithm * call(Op::exp, of_logarithm);
    }
    case Op::polygamma: return r[1] * (abs(call(op, a + 1, b - r[1])) + abs(call(op, a + 1, b + r[1])));
    case Op::atan2:
      return (scaled(r[0], abs(b)) + scaled(r[1], abs(a))) /
             (mignitude(a, r[0]) * mignitude(a, r[0]) + mignitude(b, r[1]) * mignitude(b, r[1]));
    case Op::multiply_add:
    case Op::multiply_subtract:
    case Op::subtract_product: return of_product() + r[2];
    case Op::select: return chosen(a, r[1], r[2]);
    default: return arity(op) == 1 ? unary_radius(op, y, a, r[0]) : literal(0, y);
  }
}

double nearest_in_domain(Op op, double a) {
  if (op == Op::asin || op == Op::acos) return std::clamp(a, -1.0, 1.0);
  if (op == Op::acosh) return std::max(a, 1.0);
  return op == Op::sqrt || op == Op::pow ? std::max(a, 0.0) : a;
}

Ball operation_on_balls(Op op, std::array<double, 3> x, const std::array<double, 3>& r) {
  double y = apply(op, x[0], x[1], x[2]);
  if (std::isnan(y) && std::isfinite(r[0]) && std::abs(nearest_in_domain(op, x[0]) - x[0]) <= r[0]) {
    x[0] = nearest_in_domain(op, x[0]);
    y = apply(op, x[0], x[1], x[2]);
  }
  double radius = 0;
  if (op == Op::delay_lookup) {
    radius = 8 * scaled(r[1], std::abs(delay_lookup(x[0] + 1, x[1])));  // the past is read at a rounded time
  } else if (std::any_of(r.begin(), r.begin() + arity(op), [](double each) { return each != 0; })) {
    radius = radius_of(op, y, x, r);
  }
  return {y, rounds(op) ? radius + epsilon * std::abs(y) : radius};
}

}  // namespace

BallEvaluator::BallEvaluator(const Program& program, std::span<const double> parameters)
    : program_(&program), run_constants_(program.run_constant_count), frame_(program.code.size()) {
  program.prepare(parameters, run_constants_.data());
  for (std::size_t i = 0; i < run_constants_.size(); ++i) frame_[i].value = run_constants_[i];
}

void BallEvaluator::set_parameters(std::span<const double> parameters) {
  if (!program_->update(parameters, run_constants_.data())) return;
  for (std::size_t i = program_->constant_count; i < run_constants_.size(); ++i) frame_[i].value = run_constants_[i];
}

void BallEvaluator::evaluate(const Buffers& values, const Buffers& radii, const RecalledRadius& recalled_radius) {
  for (std::size_t i = program_->run_constant_count; i < frame_.size(); ++i) {
    const Node& node = program_->code[i];
    const Ball a = frame_[node.operands[0]];
    const Ball b = frame_[node.operands[1]];
    const Ball c = frame_[node.operands[2]];
    if (node.op == Op::variable) {
      const auto [buffer, index] = node.address();
      frame_[i] = {values[buffer][index], radii[buffer] != nullptr ? radii[buffer][index] : 0};
    } else if (node.op == Op::search || node.op == Op::lookup) {
      frame_[i] = {(node.op == Op::search ? search_table : look_up)(program_->tables[node.tag].get(), a.value)};
    } else {
      frame_[i] = operation_on_balls(node.op, {a.value, b.value, c.value}, {a.radius, b.radius, c.radius});
      if (node.op == Op::delay_lookup && recalled_radius) frame_[i].radius += recalled_radius(a.value, frame_[i].value);
    }
  }
}

Expr radius_of_operation(Op op, Expr y, const Operands& x, const Operands& radii) {
  return radius_of<Expr>(op, y, x, radii);
}

Exprs radii_of(std::span<const Expr> roots, const std::array<std::span<const Expr>, buffer_count>& radii) {
  if (roots.empty()) return {};
  const Tape tape = roots.front().graph().tape(roots);
  return rewrite(tape, [&](std::size_t i, const Operands& r) {
    const Expr y = tape.originals[i];
    const Address address = y.node().address();
    if (y.op() == Op::variable && !radii[address.buffer].empty()) return radii[address.buffer][address.index];
    if (std::all_of(r.begin(), r.begin() + arity(y.op()), [](Expr each) { return each.is(0); })) return literal(0, y);
    if (y.op() == Op::delay_lookup) return literal(infinity, y);
    return radius_of<Expr>(y.op(), y, {y.operand(0), y.operand(1), y.operand(2)}, r);
  });
}

}  // namespace simrun::expr
