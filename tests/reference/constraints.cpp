#include "constraints.hpp"

#include <fmt/format.h>

namespace reference {
namespace {

void read_twin(Expr& expr, const std::string& state) {
  if (is_switch(expr.op) || expr.op == Op::delay || expr.op == Op::peak) return;
  if (expr.op == Op::state && expr.name == state) expr.name = "twin";
  for (Expr& arg : expr.args) read_twin(arg, state);
}

}  // namespace

bool takes_constraints(const Scenario& scenario, const Json& integrator) {
  if (scenario.cells > 0 || scenario.has_nonnegative_state()) return false;
  const std::string method = integrator.at("method");
  return method == "auto" || method == "rodas5p" || method == "radau5" || method == "bdf";
}

Json to_implicit_json(Scenario scenario, const Json& integrator) {
  const std::string first = scenario.states.front().name;
  for (State& state : scenario.states) read_twin(state.derivative, first);
  Json json = scenario_json(scenario, integrator);
  Json model = json["model"];
  Json constraints = {fmt::format("twin^3 + 4*twin = {0}^3 + 4*{0}", first)};
  model["unknowns"]["twin"] = 0.3;
  for (const auto& [state, rate] : json["model"]["derivatives"].items())
    constraints.push_back(fmt::format("der({}) = ({})", state, rate.get<std::string>()));
  model.erase("derivatives");
  // An unknown that is delayed is integrated, and then keeps no exact tie.
  for (const NamedExpr& definition : scenario.definitions) {
    if (scenario.contains([](Op op) { return op == Op::delay; })) break;
    model["define"].erase(definition.name);
    model["unknowns"][definition.name] = 0;
    constraints.push_back(fmt::format("{} = ({})", definition.name, to_text(definition.expr)));
  }
  model["constraints"] = constraints;
  json["model"] = model;
  return json;
}

}  // namespace reference
