#include "expr/eval/interval.hpp"

#include <algorithm>
#include <numbers>

#include "core/constants.hpp"
#include "expr/graph/history_function.hpp"

namespace simrun::expr {
namespace {

constexpr double pi = std::numbers::pi;
constexpr Interval everything{-infinity, infinity};

Interval spanning(double a, double b) {
  return std::isnan(a) || std::isnan(b) ? everything : Interval{std::min(a, b), std::max(a, b)};
}
Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
Interval negated(Interval a) { return {-a.high, -a.low}; }
Interval sum(Interval a, Interval b) { return spanning(a.low + b.low, a.high + b.high); }

Interval product(Interval a, Interval b) {
  return hull(spanning(a.low * b.low, a.high * b.high), spanning(a.low * b.high, a.high * b.low));
}

Interval magnitude(Interval a) {
  return {a.contains(0.0) ? 0 : std::min(std::abs(a.low), std::abs(a.high)), std::max(-a.low, a.high)};
}

Interval at_corners(Op op, Interval a, Interval b) {
  return hull(spanning(apply(op, a.low, b.low, 0), apply(op, a.low, b.high, 0)),
              spanning(apply(op, a.high, b.low, 0), apply(op, a.high, b.high, 0)));
}

Interval monotone(Op op, Interval a) { return spanning(apply(op, a.low, 0, 0), apply(op, a.high, 0, 0)); }

/// True if the interval holds `phase` plus a whole number of periods.
bool holds_phase(Interval a, double phase, double period) {
  return std::ceil((a.low - phase) / period) <= std::floor((a.high - phase) / period);
}

Interval wave(Op op, Interval a) {
  if (!(a.width() < 2 * pi)) return {-1, 1};
  const double crest = op == Op::sin ? pi / 2 : 0;
  const Interval ends = monotone(op, a);
  return {holds_phase(a, crest + pi, 2 * pi) ? -1 : ends.low, holds_phase(a, crest, 2 * pi) ? 1 : ends.high};
}

/// Between two poles log|gamma| is convex, so it lies above its tangent and below its chord.
Interval gamma_range(Interval a) {
  if (a.low <= 0 && std::ceil(a.low) <= a.high) return everything;
  const Interval ends = monotone(Op::tgamma, a);
  const double slope = polygamma(0, a.low);
  if (!(slope < 0 && polygamma(0, a.high) > 0)) return ends;
  const double nearest_zero = elementary().tgamma(a.low) * elementary().exp(slope * a.width());
  return hull(ends, {nearest_zero, nearest_zero});
}

Interval truth_bounds(bool always, bool never) { return {always ? 1.0 : 0.0, never ? 0.0 : 1.0}; }

Interval unary_range(Op op, Interval a) {
  switch (op) {
    case Op::negate: return negated(a);
    case Op::abs: return magnitude(a);
    case Op::cosh: return monotone(op, magnitude(a));
    case Op::sin:
    case Op::cos: return wave(op, a);
    case Op::tan: return holds_phase(a, pi / 2, pi) ? everything : monotone(op, a);
    case Op::tgamma: return gamma_range(a);
    default: return monotone(op, a);
  }
}

Interval remainders(Interval a, Interval b) {
  const Interval quotients = at_corners(Op::divide, a, b);
  const Interval ends = at_corners(Op::mod, a, b);
  const bool wraps = std::floor(quotients.low) != std::floor(quotients.high) || !(ends.width() < magnitude(b).low / 2);
  return wraps ? hull(b, {0, 0}) : ends;
}

Interval binary_range(Op op, Interval a, Interval b, bool is_sharp) {
  const bool apart = a.high < b.low || b.high < a.low;
  const bool alike = is_sharp && a.low == b.high && a.high == b.low;
  switch (op) {
    case Op::divide: return b.contains(0.0) ? everything : at_corners(op, a, b);
    case Op::less: return truth_bounds(a.high < b.low, a.low >= b.high);
    case Op::less_equal: return truth_bounds(a.high <= b.low, a.low > b.high);
    case Op::equal: return truth_bounds(alike, apart);
    case Op::not_equal: return truth_bounds(apart, alike);
    case Op::mod:
      if (b.contains(0.0)) return everything;
      return is_sharp ? remainders(a, b) : hull(b, {0, 0});
    case Op::polygamma: return b.low > 0 && a.width() == 0 ? at_corners(op, a, b) : everything;
    case Op::hypot: return at_corners(op, magnitude(a), magnitude(b));
    case Op::atan2: return a.contains(0.0) && b.low <= 0 ? Interval{-pi, pi} : at_corners(op, a, b);
    case Op::pow:
      if (a.low >= 0) return at_corners(op, a, b);
      if (b.width() != 0 || (b.low < 0 && a.contains(0.0))) return everything;
      return a.contains(0.0) ? hull(at_corners(op, a, b), {0, 0}) : at_corners(op, a, b);
    default: return at_corners(op, a, b);
  }
}

Interval ternary_range(Op op, Interval a, Interval b, Interval c) {
  if (op == Op::select) {
    if (!a.contains(0.0)) return b;
    return a.width() == 0 ? c : hull(b, c);
  }
  return sum(op == Op::subtract_product ? negated(product(a, b)) : product(a, b),
             op == Op::multiply_subtract ? negated(c) : c);
}

Interval entries_between(const LookupTable& table, Interval index) {
  constexpr double max_entries = 16;
  if (!(index.width() <= max_entries)) return everything;
  Interval range{infinity, -infinity};
  for (int k = 0; k <= std::trunc(index.high) - std::trunc(index.low); ++k) {
    const double entry = look_up(&table, std::trunc(index.low) + k);
    range = hull(range, {entry, entry});
  }
  return range;
}

bool stays_clear_of_zero(Interval a) { return a.width() <= 3 * magnitude(a).low; }

bool resolves(Op op, Interval a, Interval b) {
  constexpr double reach = 4;
  constexpr double highest_polynomial = 8;
  switch (op) {
    case Op::sin:
    case Op::cos:
    case Op::sinh:
    case Op::cosh:
    case Op::expm1:
    case Op::exp: return a.width() <= reach;
    case Op::tanh:
    case Op::erf:
    case Op::erfc:
    case Op::asinh:
    case Op::atan: return a.width() <= reach || stays_clear_of_zero(a);
    case Op::tan: return a.width() <= 1 && !holds_phase(a, pi / 2, pi);
    case Op::divide: return stays_clear_of_zero(b);
    case Op::tgamma: return a.width() <= 1 && std::isfinite(gamma_range(a).width());
    case Op::log1p: return resolves(Op::log, sum(a, {1, 1}), b);
    case Op::log:
    case Op::log2:
    case Op::log10: return stays_clear_of_zero(a) || a.high < 0;
    case Op::pow:
      if (b.width() == 0 && b.low >= 0 && b.low <= highest_polynomial) return true;
      return product(b, monotone(Op::log, magnitude(a))).width() <= reach || magnitude(a).high == 0;
    default: return true;
  }
}

bool has_cusp_within(Op op, Interval a, Interval b) {
  switch (op) {
    case Op::sqrt: return !stays_clear_of_zero(a);
    case Op::pow: return !(b.width() == 0 && b.low == std::floor(b.low)) && !stays_clear_of_zero(a);
    case Op::hypot:
    case Op::atan2: return !stays_clear_of_zero(at_corners(Op::hypot, magnitude(a), magnitude(b)));
    case Op::asin:
    case Op::acos:
    case Op::acosh: return !stays_clear_of_zero(sum(magnitude(a), {-1, -1}));
    default: return false;
  }
}

/// Where a function's first operand gives it a value.
Interval domain_of(Op op, Interval b) {
  switch (op) {
    case Op::pow: return b.width() == 0 && b.low != std::floor(b.low) ? Interval{0, infinity} : everything;
    case Op::sqrt:
    case Op::log:
    case Op::log2:
    case Op::log10: return {0, infinity};
    case Op::log1p: return {-1, infinity};
    case Op::asin:
    case Op::acos:
    case Op::atanh: return {-1, 1};
    case Op::acosh: return {1, infinity};
    default: return everything;
  }
}

/// The bounds of `nan_fallback`, where the function that is tried has the bounds `tried`.
Interval fallback_range(const Node& function, std::span<const IntervalBound> frame, Interval tried, Interval fallback) {
  if (arity(function.op) == 0) return hull(tried, fallback);
  const Interval a = frame[function.operands[0]].range;
  const Interval b = frame[function.operands[arity(function.op) - 1]].range;
  const Interval domain = domain_of(function.op, b);
  if (domain.contains(a) || !std::isfinite(a.width())) return hull(tried, fallback);
  const Interval within{std::max(a.low, domain.low), std::min(a.high, domain.high)};
  return within.low > within.high ? fallback : hull(at_corners(function.op, within, b), fallback);
}

bool is_negligible(Interval a) { return a.low > -negligible && a.high < negligible; }

IntervalBound function_bound(Op op, const IntervalBound& a, const IntervalBound& b, const IntervalBound& c,
                             bool is_sharp) {
  if (op == Op::select && a.range.width() == 0) return a.range.low != 0 ? b : c;
  if (arity(op) == 3)
    return {ternary_range(op, a.range, b.range, c.range), a.is_resolved && b.is_resolved && c.is_resolved};
  const Interval range = arity(op) == 1 ? unary_range(op, a.range) : binary_range(op, a.range, b.range, is_sharp);
  const bool are_resolved = a.is_resolved && (arity(op) == 1 || b.is_resolved);
  return {range, (are_resolved && resolves(op, a.range, b.range)) || is_negligible(range),
          has_cusp_within(op, a.range, b.range)};
}

}  // namespace

IntervalEvaluator::IntervalEvaluator(const Program& program, std::span<const double> parameters, Bounds bounds)
    : program_(&program), bounds_(bounds), run_constants_(program.run_constant_count), frame_(program.code.size()) {
  program.prepare(parameters, run_constants_.data());
  for (std::size_t i = 0; i < run_constants_.size(); ++i) frame_[i].range = {run_constants_[i], run_constants_[i]};
}

void IntervalEvaluator::set_parameters(std::span<const double> parameters) {
  if (!program_->update(parameters, run_constants_.data())) return;
  for (std::size_t i = program_->constant_count; i < run_constants_.size(); ++i)
    frame_[i].range = {run_constants_[i], run_constants_[i]};
}

IntervalBound IntervalEvaluator::operator()(const std::array<const Interval*, buffer_count>& buffers) {
  // Wherever NaN can arise, the bounds are infinite.
  auto may_hold_nan = [&, bounded = std::size_t{0}](std::size_t slots) mutable {
    while (bounded < slots && std::isfinite(frame_[bounded].range.width())) ++bounded;
    return bounded < slots;
  };
  bool may_have_cusp = false;
  for (std::size_t i = program_->run_constant_count; i < frame_.size(); ++i) {
    const Node& node = program_->code[i];
    if (node.op == Op::variable) {
      frame_[i].range = buffers[node.address().buffer][node.address().index];
      continue;
    }
    const auto& [a, is_a_resolved, unused_of_a] = frame_[node.operands[0]];
    const auto& [b, is_b_resolved, unused_of_b] = frame_[node.operands[1]];
    Interval result;
    bool is_resolved = is_a_resolved && (is_b_resolved || arity(node.op) == 1);
    if (node.op == Op::add) {
      result = sum(a, b);
    } else if (node.op == Op::subtract) {
      result = sum(a, negated(b));
    } else if (node.op == Op::multiply) {
      result = node.operands[0] == node.operands[1] ? product(magnitude(a), magnitude(a)) : product(a, b);
    } else if (node.op == Op::search) {
      const LookupTable* table = program_->tables[node.tag].get();
      result = spanning(search_table(table, a.low), search_table(table, a.high));
    } else if (node.op == Op::lookup) {
      result = entries_between(*program_->tables[node.tag], a);
    } else if (node.op == Op::nan_fallback) {
      const bool may_fall_back = may_hold_nan(i);
      result = may_fall_back ? fallback_range(program_->code[node.operands[0]], frame_, a, b) : a;
      is_resolved = may_fall_back ? is_resolved : is_a_resolved;
    } else if (node.op == Op::delay_lookup) {
      const IntervalBound recalled = enclose_delay_lookup(a.low, b);
      result = recalled.range;
      is_resolved = is_resolved && recalled.is_resolved;
    } else {
      const IntervalBound bound = function_bound(node.op, {a, is_a_resolved}, {b, is_b_resolved},
                                                 frame_[node.operands[2]], bounds_ == Bounds::sharp);
      result = bound.range;
      is_resolved = bound.is_resolved;
      may_have_cusp = may_have_cusp || bound.may_have_cusp;
    }
    frame_[i] = {result, is_resolved};
  }
  return {result(0).range, result(0).is_resolved, may_have_cusp};
}

}  // namespace simrun::expr
