#include "shrinker.hpp"

#include <chrono>
#include <functional>
#include <set>

namespace reference {
namespace {

using Edit = std::function<void(Scenario&)>;

std::vector<Expr*> all_nodes(Scenario& scenario) {
  std::vector<Expr*> nodes;
  for_each_expr(scenario, [&](Expr& root) { for_each_node(root, [&](Expr& node) { nodes.push_back(&node); }); });
  return nodes;
}

bool has_all_names(const Scenario& scenario) {
  std::set<std::string> names = {""};
  for (const State& state : scenario.states) names.insert(state.name);
  for (const Input& input : scenario.inputs) names.insert(input.name);
  for (const NamedExpr& definition : scenario.definitions) names.insert(definition.name);
  bool found = !scenario.states.empty();
  for_each_expr(scenario, [&](const Expr& root) {
    for_each_node(root, [&](const Expr& node) { found &= names.contains(node.name); });
  });
  for (const Event& event : scenario.events)
    for (const auto& map : event.sets)
      for (const NamedExpr& assignment : map) found &= names.contains(assignment.name);
  return found;
}

// Adds an edit that removes each element of the list that `select` finds, so long as `fewest` remain.
template <class Select>
void add_removals(std::vector<Edit>& edits, Scenario& scenario, Select select, std::size_t fewest = 0) {
  const std::size_t size = std::invoke(select, scenario).size();
  for (std::size_t i = 0; size > fewest && i < size; ++i)
    edits.emplace_back([=](Scenario& s) { std::invoke(select, s).erase(std::invoke(select, s).begin() + long(i)); });
}

void add_event_edits(std::vector<Edit>& edits, Scenario& scenario, std::size_t i) {
  add_removals(edits, scenario, [i](Scenario& s) -> auto& { return s.events[i].sets; });
  add_removals(edits, scenario, [i](Scenario& s) -> auto& { return s.events[i].times; }, 1);
  for (std::size_t m = 0; m < scenario.events[i].sets.size(); ++m)
    add_removals(edits, scenario, [i, m](Scenario& s) -> auto& { return s.events[i].sets[m]; }, 1);
  if (scenario.events[i].stops) edits.emplace_back([i](Scenario& s) { s.events[i].stops = false; });
  if (scenario.events[i].target != 0) edits.emplace_back([i](Scenario& s) { s.events[i].target = 0; });
}

// Replaces a node by one of its arguments or by a constant. What keeps an expression finite is left alone.
void add_node_edits(std::vector<Edit>& edits, Scenario& scenario) {
  const std::vector<Expr*> nodes = all_nodes(scenario);
  std::set<const Expr*> kept;
  const auto keep = [&](const Expr& expr) { for_each_node(expr, [&](const Expr& node) { kept.insert(&node); }); };
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Expr& node = *nodes[i];
    if (node.op == Op::divide) keep(node.args[1]);
    if (node.op == Op::power || node.op == Op::exp) keep(node);
    if (kept.contains(&node) || node.op == Op::constant) continue;
    const auto replace = [&](const Expr& by) { edits.emplace_back([i, by](Scenario& s) { *all_nodes(s)[i] = by; }); };
    if (!is_condition(node.op))
      for (const double value : {0., 1.}) replace(constant(value));
    for (const Expr& arg : node.args)
      if (is_condition(arg.op) || !is_condition(node.op)) replace(arg);
    if (node.offset != 0) replace(named(node.op, node.name));
    if (node.op == Op::definition) replace(std::ranges::find(scenario.definitions, node.name, &NamedExpr::name)->expr);
  }
}

std::vector<Edit> simplifications(Scenario scenario) {
  std::vector<Edit> edits;
  add_removals(edits, scenario, &Scenario::measures);
  add_removals(edits, scenario, &Scenario::events);
  add_removals(edits, scenario, &Scenario::definitions);
  add_removals(edits, scenario, &Scenario::states);
  add_removals(edits, scenario, &Scenario::inputs);
  if (scenario.cells > 1) edits.emplace_back([](Scenario& s) { --s.cells; });
  for (std::size_t i = 0; i < scenario.states.size(); ++i) {
    if (scenario.states[i].is_nonnegative) edits.emplace_back([i](Scenario& s) { s.states[i].is_nonnegative = false; });
    if (scenario.states[i].gradient != 0) edits.emplace_back([i](Scenario& s) { s.states[i].gradient = 0; });
  }
  for (std::size_t i = 0; i < scenario.events.size(); ++i) add_event_edits(edits, scenario, i);
  for (std::size_t i = 0; i < scenario.inputs.size(); ++i)
    add_removals(edits, scenario, [i](Scenario& s) -> auto& { return s.inputs[i].points; }, 1);
  for (std::size_t i = 0; i < scenario.measures.size(); ++i) {
    if (scenario.measures[i].from) edits.emplace_back([i](Scenario& s) { s.measures[i].from.reset(); });
    if (scenario.measures[i].to) edits.emplace_back([i](Scenario& s) { s.measures[i].to.reset(); });
  }
  add_node_edits(edits, scenario);
  return edits;
}

// Takes the trial as the new counterexample, if it is one.
bool try_instead(const Program& simrun, const Trial& trial, Counterexample& best) {
  if (!has_all_names(trial.scenario)) return false;
  try {
    const Solution expected = settle(trial.scenario, trial.accuracy).solution;
    if (expected.has_exact_ties && !trial.transformation.is_exact(trial.scenario)) return false;
    const auto found = compare(simrun, trial, expected.results);
    if (!found || found->kind != best.disagreement.kind) return false;
    const auto exit_code = [](const Disagreement& failure) {
      return failure.detail.substr(0, failure.detail.find(':'));
    };
    if (found->kind == Disagreement::Kind::failed && exit_code(*found) != exit_code(best.disagreement)) return false;
    best = {trial, expected.results, *found};
    return true;
  } catch (const Unsettled&) {
    return false;
  }
}

}  // namespace

Json Counterexample::to_json() const {
  Json json = {{"description", std::string(disagreement.kind_name()) + ": " + disagreement.detail}};
  json.update(trial.to_run());
  const std::string suffix = trial.transformation.kind == Transformation::Kind::as_sweep ? ".max" : "";
  for (const auto& [name, result] : transformed(expected, trial.transformation))
    if (result.value) json["expect"][name + suffix] = {{"near", *result.value}, {"abs", result.tolerance}};
  return json;
}

Counterexample shrink(const Program& simrun, Counterexample counterexample) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10 * simrun.timeout);
  Trial trial = counterexample.trial;
  trial.transformation = {};
  if (counterexample.trial.transformation.kind != Transformation::Kind::none)
    try_instead(simrun, trial, counterexample);
  for (bool has_shrunk = true; has_shrunk;) {
    has_shrunk = false;
    std::vector<Edit> edits = simplifications(counterexample.trial.scenario);
    for (std::size_t i = 0; i < edits.size() && std::chrono::steady_clock::now() < deadline;) {
      trial = counterexample.trial;
      edits[i](trial.scenario);
      if (try_instead(simrun, trial, counterexample)) {
        has_shrunk = true;
        edits = simplifications(trial.scenario);
      } else {
        ++i;
      }
    }
  }
  return counterexample;
}

}  // namespace reference
