#include "ode/batch/batch_step_code.hpp"

#include <algorithm>

#include "ode/methods/starting_step.hpp"

namespace simrun::ode {

BatchStepCode::BatchStepCode(const EmbeddedScheme& scheme, double direction, const TerminalEvents* events)
    : is_new(scheme.layout.kept()),
      guess(is_new + 1),
      first_length(guess + 1),
      follows_step(first_length + 1),
      error(follows_step + 1),
      is_clear(error + 1),
      event_slots(is_clear + 1),
      size(event_slots + (events != nullptr ? events->slot_count() : 0)),
      start(trace_start(scheme, direction), {size}),
      attempt(trace_attempt(scheme, events), {size}) {
  if (events != nullptr) dense_output.emplace(trace_dense_output(scheme), LaneCode::Shape{size});
}

/// With room for the scheme's scratch, which lies over this code's own elements.
Exprs BatchStepCode::variables(const EmbeddedScheme& scheme) const {
  return work_variables(scheme.equations.cache.graph(), std::max(size, scheme.layout.size()));
}

Program BatchStepCode::trace_start(const EmbeddedScheme& scheme, double direction) const {
  const Exprs w = variables(scheme);
  const std::size_t n = scheme.n;
  const RhsTracer rhs(scheme.equations);
  Exprs rate(n);
  Exprs scratch(3 * n);
  rhs.derivative(w[scheme.t], &w[scheme.end], rate.data());
  const StartingStep::Start<Expr> at{w[scheme.t],     &w[scheme.end], rate.data(),
                                     &w[scheme.atol], w[scheme.rtol], w[guess]};
  Exprs after = w;
  Expr is_finite = literal(1, at.t);
  for (std::size_t i = 0; i < n; ++i) {
    after[scheme.end_derivative() + i] = select(w[is_new], rate[i], w[scheme.end_derivative() + i]);
    is_finite = is_finite * (abs(rate[i]) < infinity);
  }
  const Expr length = StartingStep(n, scheme.tableau.order, direction).length(rhs, at, scratch.data(), &scratch[n]);
  after[first_length] = select(is_finite, length, literal(not_a_number, length));
  return Program(changes_between(w, after));
}

Program BatchStepCode::trace_attempt(const EmbeddedScheme& scheme, const TerminalEvents* events) const {
  const Exprs before = variables(scheme);
  const Expr follows = before[follows_step];
  Exprs w = before;
  for (std::size_t i = 0; i < scheme.n; ++i)
    w[scheme.start + i] = select(follows, w[scheme.end + i], w[scheme.start + i]);
  const Expr is_sound = scheme.trace_attempt(RhsTracer(scheme.equations), w.data(), follows);
  std::ranges::copy(std::span(before).subspan(is_new), &w[is_new]);
  w[error] = checked_error_of(scheme, w, is_sound);
  w[is_clear] = events != nullptr ? trace_is_clear(scheme, *events, w) : literal(1, follows);
  return Program(changes_between(before, w));
}

/// By bounds that need no dense output.
Expr BatchStepCode::trace_is_clear(const EmbeddedScheme& scheme, const TerminalEvents& events, const Exprs& w) const {
  const Expr t = w[scheme.t];
  const Expr h = w[scheme.h];
  std::vector<AffineForm> states;
  for (std::size_t i = 0; i < scheme.n; ++i) {
    const Expr first = w[scheme.start + i];
    const Expr half_change = 0.5 * (w[scheme.end + i] - first);
    const Expr radius = abs(half_change) + scheme.reach_beyond_ends(w.data(), i) + 8 * epsilon * abs(first);
    states.push_back({first + half_change, literal(0, t), radius});
  }
  const AffineForm time{t + 0.5 * h, 0.5 * h, 16 * epsilon * (abs(t) + abs(h))};
  return events.trace_keeps_branches(time, states, std::span(w).subspan(event_slots));
}

Program BatchStepCode::trace_dense_output(const EmbeddedScheme& scheme) const {
  const Exprs before = variables(scheme);
  Exprs w = before;
  const RhsTracer rhs(scheme.equations);
  scheme.interpolate(rhs, w.data());
  return Program(changes_between(before, std::span(w).first(scheme.layout.kept())));
}

}  // namespace simrun::ode
