#include "sim/graph/domain_enforcement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "expr/graph/domain_check.hpp"

namespace simrun::sim {
namespace {

/// What a run reads at all times: the equations, the definitions and the conditions of events.
Exprs continuous_expressions(const System& system) {
  Exprs roots;
  for (const System::State& state : system.states) roots.insert(roots.end(), {state.derivative, state.noise});
  for (const NamedExpr& definition : system.definitions) roots.push_back(definition.expr);
  for (const Event& event : system.events) roots.push_back(event.guard);
  std::erase(roots, Expr{});
  return roots;
}

}  // namespace

void enforce_domain_checks(System& system, bool in_derivative) {
  if (!system.graph->has_failures()) return;
  for (Event& event : system.events) {
    for (std::vector<Reset>* resets : {&event.resets, &event.on_zeno}) {
      for (Reset& reset : *resets) {
        for (Expr& value : reset.values) value = unless_checks_fail(value, Exprs{value});
      }
    }
  }
  if (!in_derivative) return;
  // A state that is held, or that is another's position, should still be seen to be one.
  const auto has_formula = [](const System::State& state) {
    return arity(state.derivative.op()) > 0 && !state.nonnegative;
  };
  const auto carrier = std::ranges::find_if(system.states, has_formula);
  Expr& derivative = (carrier != system.states.end() ? *carrier : system.states.front()).derivative;
  derivative = unless_checks_fail(derivative, continuous_expressions(system));
}

std::vector<Measure> domain_measures(const System& system, const std::vector<Measure>& measures, bool of_system) {
  std::vector<Measure> found;
  if (!system.graph->has_failures()) return found;
  for (const DomainCheck& check : domain_checks(of_system ? continuous_expressions(system) : Exprs{}))
    found.push_back({{check.rule}, Measure::Kind::first_time, check.fails});
  for (const Measure& measure : measures) {
    const Measure::Kind kind = measure.kind == Measure::Kind::value ? measure.kind : Measure::Kind::first_time;
    for (const DomainCheck& check : domain_checks(measure.subject ? Exprs{measure.subject} : Exprs{}))
      found.push_back({{check.rule}, kind, check.fails, measure.from, measure.to, measure.before_events});
  }
  return found;
}

void fail_if_broken(const MeasureAccumulator& check, const System& system) {
  const Measure& measure = check.measure();
  double time = check.result();
  if (measure.kind == Measure::Kind::value) time = time > 0 ? measure.from.value_or(0) : not_a_number;
  if (!std::isnan(time))
    fail_run(fmt::format("{}, but is not at {} = {}", measure.result.name, system.time_name, rounded_text(time, 10)));
}

}  // namespace simrun::sim
