#include "spellings.hpp"

#include <fmt/format.h>

#include "cells.hpp"

namespace reference {
namespace {

constexpr int equal_cells = 5;

Expr call(const std::string& function, const std::vector<Expr>& arguments) {
  std::string list;
  for (const Expr& argument : arguments) list += (list.empty() ? "" : ", ") + to_text(argument);
  return named(Op::definition, function + "(" + list + ")");
}

template <class Rule>
void replace_nodes(Scenario& scenario, const Rule& rule) {
  for_each_expr(scenario, [&](Expr& root) { rewrite_upward(root, rule); });
}

Json table(const Json& axes, const Json& values, const char* outside) {
  return {{"axes", axes}, {"values", values}, {"outside", outside}};
}

// A table that gives what the node does, and the arguments to read it at. Null if there is none.
Json table_for(const Expr& expr, std::vector<Expr>& arguments) {
  const std::vector<Expr>& a = expr.args;
  const auto is_fixed = [&](std::size_t k) { return a[k].op == Op::constant; };
  const auto line = [](const std::vector<double>& points) { return Json::array({points}); };
  arguments.assign(a.begin(), a.begin() + (a.empty() ? 0 : 1));
  if (expr.op == Op::abs) return table(line({-1, 0, 1}), {1, 0, 1}, "extend");
  if (expr.op == Op::clamp && is_fixed(1) && is_fixed(2) && a[1].value < a[2].value)
    return table(line({a[1].value, a[2].value}), {a[1].value, a[2].value}, "hold");
  if ((expr.op == Op::min || expr.op == Op::max) && is_fixed(1)) {
    const double c = a[1].value;
    return table(line({c - 1, c, c + 1}), expr.op == Op::min ? Json{c - 1, c, c} : Json{c, c, c + 1}, "extend");
  }
  if (expr.op != Op::multiply || is_fixed(0) || is_fixed(1)) return {};
  arguments = a;
  return table({{0, 1, 2}, {0, 1}}, {{0, 0}, {0, 1}, {0, 2}}, "extend");
}

}  // namespace

Json written_with_functions(Scenario scenario, const Json& integrator) {
  Json functions = Json::object();
  replace_nodes(scenario, [&](Expr& expr) {
    if (expr.op <= Op::peak) return;
    std::vector<Expr> names;
    names.reserve(expr.args.size());
    for (std::size_t k = 0; k < expr.args.size(); ++k) names.push_back(named(Op::definition, std::string(1, "yxt"[k])));
    const std::string name = fmt::format("op{}", int(expr.op));
    const std::string inner = call(name + "_reversed", {names.rbegin(), names.rend()}).name;
    functions[call(name, names).name] = inner;
    functions[inner] = to_text({expr.op, names});
    expr = call(name, expr.args);
  });
  Json json = scenario_json(scenario, integrator);
  json["functions"] = functions;
  return json;
}

Json written_with_tables(Scenario scenario, const Json& integrator) {
  Json tables = Json::object();
  const auto add = [&](const Json& definition, const std::vector<Expr>& arguments) {
    const std::string name = fmt::format("table{}", tables.size());
    tables[name] = definition;
    return call(name, arguments);
  };
  replace_nodes(scenario, [&](Expr& expr) {
    std::vector<Expr> arguments;
    if (const Json definition = table_for(expr, arguments); !definition.is_null()) expr = add(definition, arguments);
  });
  for (const Input& input : scenario.inputs) {
    Json signal = {{"axes", Json::array({Json::array()})}, {"interpolate", input.holds ? "hold" : "linear"}};
    for (const auto& [time, value] : input.points) {
      signal["axes"][0].push_back(time);
      signal["values"].push_back(value);
    }
    if (input.points.size() > 1) scenario.definitions.push_back({input.name, add(signal, {{Op::time}})});
  }
  std::erase_if(scenario.inputs, [](const Input& input) { return input.points.size() > 1; });
  Json json = scenario_json(scenario, integrator);
  json["tables"] = tables;
  return json;
}

Json written_as_part(Scenario scenario, const Json& integrator) {
  for (Measure& measure : scenario.measures) {
    for_each_node(measure.expr, [](Expr& expr) {
      if (!expr.name.empty()) expr.name = "outer.inner." + expr.name;
    });
  }
  Json json = scenario_json(scenario, integrator);
  Json inner = json["model"];
  Json model = {{"type", "equations"}};
  Json parameters = Json::object();
  Json bindings = Json::object();
  for (const Input& input : scenario.inputs) {
    model["inputs"][input.name] = inner["inputs"][input.name];
    inner["inputs"][input.name] = {{"points", Json::array({{0, 99}})}};
    parameters[input.name] = 99;
    bindings[input.name] = input.name;
  }
  Json outer = {{"parameters", parameters}, {"model", {{"type", "equations"}}}};
  outer["model"]["parts"]["inner"] = {{"from", {{"model", inner}}}, {"with", bindings}};
  model["parts"]["outer"] = {{"from", outer}, {"with", bindings}};
  json["model"] = model;
  return json;
}

Json written_as_arrays(Scenario scenario, const Json& integrator, bool as_loops) {
  const int cells = scenario.cells > 0 ? scenario.cells : equal_cells;
  const auto beside = [&](int offset) { return offset == 0 ? "[i]" : fmt::format("[mod(i + {}, {})]", offset, cells); };
  for (Measure& measure : scenario.measures) measure.expr = in_cell(measure.expr, observed_cell(cells), cells);
  replace_nodes(scenario, [&](Expr& expr) {
    if ((expr.op == Op::state || expr.op == Op::definition) && !expr.name.ends_with(']'))
      expr.name += beside(expr.offset);
  });
  const std::string range = fmt::format("[i=0..{}]", cells - 1);
  for (State& state : scenario.states) state.name += range;
  for (NamedExpr& definition : scenario.definitions) definition.name += range;
  for (Event& event : scenario.events) {
    event.name += range;
    for (auto& map : event.sets)
      for (NamedExpr& assignment : map) assignment.name += beside(event.target);
  }
  Json json = scenario_json(scenario, integrator);
  json["model"]["ranges"] = as_loops ? "loops" : "unrolled";
  return json;
}

std::string result_name_in_arrays(const std::string& name) {
  const std::size_t dot = name.find('.');
  if (name == "final.t" || dot == std::string::npos) return name;
  const int cell = observed_cell(equal_cells);
  return name.starts_with("final.") ? element(name, cell) : element(name.substr(0, dot), cell) + name.substr(dot);
}

Json written_as_sweep(const Scenario& scenario, const Json& integrator) {
  Json json = scenario_json(scenario, integrator);
  if (integrator.contains("step")) {
    json["parameters"]["number"] = 0;
    json["model"]["define"]["label"] = "number";
    json["study"]["sweep"]["number"] = {1, 2, 3, 4, 5};
    return json;
  }
  const double rtol = json["integrator"]["rtol"] = integrator.value("rtol", 1e-8);
  json["study"]["sweep"]["integrator.rtol"] = {rtol, 0.8 * rtol, 0.6 * rtol, 0.4 * rtol, 0.2 * rtol};
  return json;
}

Json with_noise(Json written, double size, bool reaches_state) {
  Json& model = written["model"];
  model["states"]["wander"] = 0;
  model["noise"]["wander"] = size;
  if (!reaches_state) return written;
  const std::string key = model["derivatives"].begin().key();
  const std::string name = key.substr(0, key.find('['));
  for (const char* section : {"states", "derivatives"}) {
    const Json value = model[section][key];
    model[section].erase(key);
    model[section]["noisy_" + key] = value;
  }
  model["noise"]["wander"] = {{"w", size}};
  model["noise"]["noisy_" + key] = {{"w", size}};
  model["define"][key] = "noisy_" + name + (name == key ? "" : "[i]") + " - wander";
  return written;
}

std::string result_name_in_part(const std::string& name) {
  if (name == "final.t" || name.find('.') == std::string::npos) return name;
  return name.starts_with("final.") ? "final.outer.inner." + name.substr(6) : "outer.inner." + name;
}

}  // namespace reference
