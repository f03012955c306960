#include "ode/domain_checks.hpp"

#include <algorithm>

#include "expr/graph/domain_check.hpp"

namespace simrun::ode {

void enforce_domain_checks(System& system, std::span<const Expr> others) {
  if (!system.graph->has_failures() || system.states.empty()) return;
  Exprs roots(others.begin(), others.end());
  for (const System::State& state : system.states) roots.insert(roots.end(), {state.derivative, state.noise});
  for (const NamedExpr& definition : system.definitions) roots.push_back(definition.expr);
  for (Event& event : system.events) {
    roots.push_back(event.guard);
    for (std::vector<Reset>* resets : {&event.resets, &event.on_zeno}) {
      for (Reset& reset : *resets) {
        for (Expr& value : reset.values) value = unless_checks_fail(value, Exprs{value});
      }
    }
  }
  std::erase(roots, Expr{});
  // A state that is held, or that is another's position, should still be seen to be one.
  const auto has_formula = [](const System::State& state) {
    return arity(state.derivative.op()) > 0 && !state.nonnegative;
  };
  const auto carrier = std::ranges::find_if(system.states, has_formula);
  Expr& derivative = (carrier != system.states.end() ? *carrier : system.states.front()).derivative;
  derivative = unless_checks_fail(derivative, roots);
}

}  // namespace simrun::ode
