#include "observe/measures_in_lanes.hpp"

#include <algorithm>

#include "expr/eval/chebyshev_series.hpp"
#include "expr/passes/switches.hpp"

namespace simrun::observe {
namespace {

std::vector<Switch> switches_of(Expr subject) {
  std::vector<Switch> found;
  with_frozen_branches({&subject, 1}, [&](const SwitchUse& use) {
    found.push_back(use.identity);
    return Expr{};
  });
  return found;
}

Expr hint_where(Expr condition, StepHint hint, Expr otherwise) {
  return select(condition, literal(static_cast<double>(hint), condition), otherwise);
}

Expr has_no_extreme(const Measure& measure, Expr subject, const TracedStep& step, std::span<Expr> slots) {
  const double sense = measure.kind == Measure::Kind::max || measure.kind == Measure::Kind::time_of_max ? 1 : -1;
  const AffineForm form = step.bounds({&subject, 1}).front();
  const Expr size = abs(form.centre) + form.reach();
  Expr hint = literal(0, size);
  if (switches_of(subject).empty()) {
    // The time of an extreme does not move for a gain that may be rounding, so smaller gains must all be seen.
    const bool gives_time = measure.kind == Measure::Kind::time_of_max || measure.kind == Measure::Kind::time_of_min;
    const AffineForm rate = step.bounds_on_rate(subject);
    const Expr min_rate = gives_time ? 1e-6 * (1 + size) : 1e-9 * size;
    hint = hint_where(min_rate < sense * rate.centre - rate.reach(), StepHint::improves_throughout, hint);
  }
  hint = hint_where(sense * form.centre + form.reach() <= slots[best_so_far], StepHint::holds_nothing, hint);
  slots[step_hint] = hint * (size < infinity);
  return 0 < slots[step_hint];
}

Expr has_no_occurrence(const Measure& measure, Expr condition, const TracedStep& step, std::span<Expr> slots) {
  const AffineForm form = step.bounds({&condition, 1}).front();
  const Expr is_false = equals(form.reach(), 0) * equals(form.centre, 0);
  slots[step_hint] = hint_where(is_false, StepHint::holds_nothing, literal(0, is_false));
  if (measure.kind == Measure::Kind::first_time) return is_false;
  const AffineForm at_end = step.bounds_at_end(condition);
  return either(is_false, equals(at_end.reach(), 0) * equals(at_end.centre, 1));
}

/// True if interval arithmetic calls the subject resolved on any step, so that it is never halved for that reason.
bool is_always_resolved(Expr subject) {
  const Tape tape = tape_of(subject);
  return std::ranges::all_of(tape.nodes, [&](const Node& node) {
    if (node.op == Op::divide) return tape.nodes[node.operands[1]].is_run_constant;
    const bool is_arithmetic = (node.op >= Op::add && node.op <= Op::not_equal) || arity(node.op) == 3;
    return node.is_run_constant || is_arithmetic || node.op == Op::variable || node.op == Op::negate ||
           node.op == Op::abs || node.op == Op::sign;
  });
}

/// Knuth's two-sum, which finds the same correction as `CompensatedSum` with no test.
void add_with_correction(Expr& sum, Expr& correction, Expr term) {
  const Expr next = sum + term;
  const Expr part = next - sum;
  correction += (sum - (next - part)) + (term - part);
  sum = next;
}

Expr adds_integral(Expr subject, const TracedStep& step, std::span<Expr> slots) {
  if (!is_always_resolved(subject)) return literal(0, subject);
  Expr holds = literal(1, subject);
  for (const Switch& each : switches_of(subject)) holds = holds * step.bounds({&each.argument, 1}).front().keeps_sign();
  ChebyshevSeries<Expr> series;
  std::array<Expr, ChebyshevSeries<Expr>::size> values;
  for (std::size_t k = 0; k < values.size(); ++k)
    values[k] = step.values_at({&subject, 1}, (ChebyshevSeries<Expr>::points[k] + 1) / 2).front();
  series.interpolate(values);
  const Expr zero = literal(0, subject);
  add_with_correction(slots[area_sum], slots[area_correction],
                      select(slots[is_window_open], series.mean() * step.length(), zero));
  add_with_correction(slots[duration_sum], slots[duration_correction], slots[is_window_open] * step.length());
  return holds * (series.excess_error_of_mean() <= max(negligible, 4 * step.min_noise_at_end(subject))) *
         (abs(slots[area_sum]) < infinity);
}

}  // namespace

std::size_t lane_slot_count(const Measure& measure) {
  if (measure.kind == Measure::Kind::value || measure.kind == Measure::Kind::final_value) return 0;
  return 1 + (measure.is_average() ? duration_correction : best_so_far);
}

Expr trace_measure(const Measure& measure, const ExprContext& view, const TracedStep& step, std::span<Expr> slots) {
  const Expr subject = measure.subject_in(view);
  const Expr is_closed = opposite(slots[is_window_open]);
  if (measure.is_average()) return either(is_closed, adds_integral(subject, step, slots));
  if (measure.is_of_condition()) return either(is_closed, has_no_occurrence(measure, subject, step, slots));
  return either(is_closed, has_no_extreme(measure, subject, step, slots));
}

}  // namespace simrun::observe
