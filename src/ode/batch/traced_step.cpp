#include "ode/batch/traced_step.hpp"

#include <algorithm>

#include "expr/eval/ball_arithmetic.hpp"
#include "expr/passes/differentiate.hpp"

namespace simrun::ode {
namespace {

/// The parts of one state's interpolant, start + u*(change + (1 - u)*(quadratic + ...)).
struct StateTerms {
  StateTerms(const TracedStep& step, std::size_t i)
      : start(step.start[i]),
        change(step.end[i] - start),
        quadratic(step.dense.empty() ? literal(0, start) : step.dense[i]),
        rest(literal(0, start)) {
    for (std::size_t k = i + step.start.size(); k < step.dense.size(); k += step.start.size())
      rest += abs(step.dense[k]);
  }

  /// A fraction of the state's motion and some of its roundings, or 0 if it is at rest.
  Expr margin(double fraction, double roundings) const {
    const Expr motion = abs(change) + abs(quadratic) + rest;
    return select(motion, multiply_add(fraction, motion, roundings * epsilon * abs(start)), motion);
  }

  /// Each dense-output coefficient has a factor between 0 and 1/4.
  AffineForm values() const {
    return {start + 0.5 * change + 0.125 * quadratic, 0.5 * change,
            0.125 * abs(quadratic) + 0.25 * rest + margin(1e-9, 8)};
  }

  /// The slope of each of those factors is at most 1.
  AffineForm rates() const { return {change, -quadratic, rest + margin(1e-9, 1e5)}; }

  Expr start;
  Expr change;
  Expr quadratic;
  Expr rest;  ///< the sum of the sizes of the later coefficients
};

Expr rounding_of_times(const TracedStep& step) { return 8 * epsilon * (abs(step.start_time) + abs(step.end_time)); }

AffineForm form_of_time(const TracedStep& step) {
  return {step.start_time + 0.5 * step.length(), 0.5 * step.length(), rounding_of_times(step)};
}

std::vector<AffineForm> forms_of_states(const TracedStep& step, AffineForm (StateTerms::*form)() const) {
  std::vector<AffineForm> forms;
  forms.reserve(step.start.size());
  for (std::size_t i = 0; i < step.start.size(); ++i) forms.push_back((StateTerms(step, i).*form)());
  return forms;
}

}  // namespace

Exprs TracedStep::values_at(std::span<const Expr> roots, double u) const {
  const std::size_t n = start.size();
  Exprs state = end;
  for (std::size_t i = 0; u != 1 && i < n; ++i) {
    Expr sum = literal(0, start_time);
    for (std::size_t k = dense.size() / n; k-- > 0;) sum = dense[k * n + i] + (k % 2 == 0 ? u : 1 - u) * sum;
    state[i] = start[i] + u * ((end[i] - start[i]) + (1 - u) * sum);
  }
  const Expr time = u == 1 ? end_time : start_time + u * length();
  return substitute(time.graph().tape(roots), {std::span(&time, 1), state});
}

std::vector<AffineForm> TracedStep::bounds(std::span<const Expr> roots) const {
  const AffineForm time = form_of_time(*this);
  return affine_forms_of(roots, {std::span(&time, 1), forms_of_states(*this, &StateTerms::values)});
}

AffineForm TracedStep::bounds_at_end(Expr root) const {
  constexpr double fraction = 1e-6;
  const Expr zero = literal(0, root);
  const AffineForm time{end_time, zero, fraction * abs(length()) + rounding_of_times(*this)};
  std::vector<AffineForm> states;
  states.reserve(start.size());
  for (std::size_t i = 0; i < start.size(); ++i)
    states.push_back({end[i], zero, StateTerms(*this, i).margin(fraction, 1000)});
  return affine_forms_of({&root, 1}, {std::span(&time, 1), states}).front();
}

Expr TracedStep::min_noise_at_end(Expr root) const {
  // The radius of one of these is that of either operand, where the frozen formula has only one.
  const auto has_two_radii = [](const Node& node) { return node.op == Op::min || node.op == Op::max; };
  if (std::ranges::any_of(tape_of(root).nodes, has_two_radii)) return literal(0, root);
  Exprs radii;
  for (std::size_t i = 0; i < start.size(); ++i) radii.push_back(differs(start[i], end[i]) * epsilon * abs(start[i]));
  // Those are put in last, as they may read the buffer that the states are in.
  Exprs variables;
  for (std::size_t i = 0; i < start.size(); ++i) variables.push_back(root.graph().variable(output_buffer, i));
  const Expr radius = radii_of({&root, 1}, {std::span<const Expr>(), variables}).front();
  return finite_or_zero(substitute(tape_of(radius), {std::span(&end_time, 1), end, {}, radii}).front());
}

AffineForm TracedStep::bounds_on_rate(Expr root) const {
  // The rates of the states, and then that of the time, are read from the output buffer.
  std::vector<AffineForm> rates = forms_of_states(*this, &StateTerms::rates);
  rates.push_back(AffineForm::exactly(length()));
  Exprs variables;
  for (std::size_t i = 0; i < rates.size(); ++i) variables.push_back(root.graph().variable(output_buffer, i));
  const Exprs rate = rates_of({&root, 1}, {std::span(variables).last(1), std::span(variables).first(start.size())});
  const AffineForm time = form_of_time(*this);
  return affine_forms_of(rate, {std::span(&time, 1), forms_of_states(*this, &StateTerms::values), {}, rates}).front();
}

}  // namespace simrun::ode
