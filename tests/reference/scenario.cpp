#include "scenario.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace reference {
namespace {

Json event_json(const Event& event) {
  Json json = {{"name", event.name}};
  switch (event.trigger) {
    case Trigger::when: json["when"] = to_text(event.guard); break;
    case Trigger::crosses: json["crosses"] = to_text(event.guard); break;
    case Trigger::at: json["at"] = event.times.size() == 1 ? Json(event.times[0]) : Json(event.times); break;
    case Trigger::every: json["every"] = event.period; break;
  }
  if (event.offset != 0) json["offset"] = event.offset;
  if (event.count) json["count"] = *event.count;
  if (event.until) json["until"] = *event.until;
  for (const auto& map : event.sets) {
    Json assignments;
    for (const auto& [name, expr] : map) assignments[name] = to_text(expr);
    if (event.sets.size() == 1)
      json["set"] = assignments;
    else
      json["set"].push_back(assignments);
  }
  if (event.stops) json["stop"] = true;
  return json;
}

Json measure_json(const Measure& measure) {
  constexpr std::array keys = {"max",  "min", "time_of_max", "time_of_min", "integral",
                               "mean", "rms", "first_time",  "last_time",   "value"};
  Json json = {{keys.at(std::size_t(measure.statistic)), to_text(measure.expr)}};
  if (measure.from) json["from"] = *measure.from;
  if (measure.to) json["to"] = *measure.to;
  if (measure.at) json["at"] = *measure.at;
  if (measure.before) json["before"] = true;
  return json;
}

bool is_mode(const Scenario& scenario, const State& state) {
  if (state.derivative.op != Op::constant || state.derivative.value != 0) return false;
  for (const Event& event : scenario.events)
    for (const auto& map : event.sets)
      if (std::ranges::count(map, state.name, &NamedExpr::name) > 0) return true;
  return false;
}

}  // namespace

std::size_t Scenario::state_index(const std::string& name) const {
  return std::size_t(std::ranges::find(states, name, &State::name) - states.begin());
}

bool Scenario::has_nonnegative_state() const { return std::ranges::any_of(states, &State::is_nonnegative); }

bool Scenario::contains(bool (*test)(Op)) const {
  bool found = false;
  for_each_expr(*this,
                [&](const Expr& expr) { for_each_node(expr, [&](const Expr& node) { found |= test(node.op); }); });
  return found;
}

Json scenario_json(const Scenario& scenario, const Json& integrator) {
  Json model = {{"type", "equations"}};
  for (const State& state : scenario.states) {
    model["states"][state.name] = state.initial;
    if (state.gradient != 0) model["states"][state.name] = fmt::format("{} + {}*i", state.initial, state.gradient);
    if (state.is_nonnegative) model["nonnegative"].push_back(state.name.substr(0, state.name.find('[')));
  }
  for (const Input& input : scenario.inputs)
    model["inputs"][input.name] = {{"points", input.points}, {"interpolate", input.holds ? "hold" : "linear"}};
  for (const auto& [name, expr] : scenario.definitions) model["define"][name] = to_text(expr);
  for (const State& state : scenario.states)
    if (!is_mode(scenario, state) || &state == scenario.states.data())
      model["derivatives"][state.name] = to_text(state.derivative);
  for (const Event& event : scenario.events) model["events"].push_back(event_json(event));

  Json json = {
      {"model", model}, {"integrator", integrator}, {"time", {{"start", scenario.start}, {"stop", scenario.stop}}}};
  for (const Measure& measure : scenario.measures) json["measure"][measure.name] = measure_json(measure);
  return json;
}

}  // namespace reference
