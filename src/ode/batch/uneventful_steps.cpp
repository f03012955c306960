#include "ode/batch/uneventful_steps.hpp"

#include <limits>

#include "ode/events/pulse_detection.hpp"
#include "ode/events/sharp_terms.hpp"
#include "ode/methods.hpp"

namespace simrun::ode {
namespace {

Expr keeps_signals(const System& system, const TracedStep& step) {
  const Exprs signals = event_signals(system);
  const Exprs first = step.values_at(signals, 0);
  const Exprs last = step.values_at(signals, 1);
  Expr holds = literal(1, step.start_time);
  for (std::size_t e = 0; e < signals.size(); ++e) holds = holds * equals(first[e], last[e]);
  return holds;
}

Expr hides_no_pulse(const Rhs& rhs, const TracedStep& step) {
  Expr holds = literal(1, step.start_time);
  for (SharpTerm term : sharp_terms(rhs)) {
    const AffineForm form = step.bounds({&term.argument, 1}).front();
    term.argument = step.values_at({&term.argument, 1}, 0).front();
    holds = holds * has_no_pulse_within(term, form.reach() + abs(form.centre - term.argument));
  }
  return holds;
}

bool looks_for_pulses(const LaneRequest& request) {
  return request.settings.method->kind == Method::Kind::adaptive && !sharp_terms(request.mode.rhs()).empty();
}

}  // namespace

Exprs watched_arguments(const CompiledMode& mode) {
  Exprs arguments;
  for (const std::size_t i : mode.watched()) arguments.push_back(mode.switches()[i].argument);
  return arguments;
}

void write_edges(const CompiledMode& mode, const double* branches, LaneView edges) {
  for (std::size_t next = 0; const std::size_t i : mode.watched()) {
    const Interval band = mode.switches()[i].identity.extent(branches[i]);
    // An argument that rests at 0 on the branch of one side may be about to arrive there, as when a tank has emptied.
    const bool is_open = mode.switches()[i].identity.kind == Switch::Kind::sign && band.width() > 0;
    const double margin = is_open ? std::numeric_limits<double>::min() : 0;
    edges[next++] = band.low + margin;
    edges[next++] = band.high - margin;
  }
}

Expr stay_between(std::span<const AffineForm> forms, std::span<const Expr> edges, Graph& graph) {
  Expr holds = graph.constant(1);
  for (std::size_t k = 0; const AffineForm& form : forms) {
    const Expr clearance = min(form.centre - edges[2 * k], edges[2 * k + 1] - form.centre);
    holds = holds * select(form.reach(), form.reach() < clearance, 0 <= clearance);
    ++k;
  }
  return holds;
}

Expr LaneRequest::trace_test(const TracedStep& step, std::span<Expr> slots) const {
  Expr holds = slots[0] = stay_between(step.bounds(watched_arguments(mode)), slots.subspan(1), *system.graph);
  for (std::size_t i = 0; i < step.end.size(); ++i) {
    if (system.states[i].nonnegative) holds = holds * (0 <= step.end[i]);
  }
  if (!settings.locate_events) holds = holds * keeps_signals(system, step);
  if (looks_for_pulses(*this)) holds = holds * hides_no_pulse(mode.rhs(), step);
  return holds * observer.trace_step(mode, step, slots.subspan(first_observer_slot()));
}

bool LaneRequest::reads_dense_output() const { return slot_count() > 1 || looks_for_pulses(*this); }

void LaneRequest::save(double now, const double* branches, LaneView slots) const {
  write_edges(mode, branches, slots.from(1));
  observer.save(now, slots.from(first_observer_slot()));
}

}  // namespace simrun::ode
