#include <fmt/core.h>

#include <algorithm>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "models/equation_reading.hpp"
#include "models/newton.hpp"
#include "models/newton_figures.hpp"
#include "models/newton_globalized.hpp"
#include "sim/model.hpp"

namespace simrun::models {
namespace {

Interval read_bracket(BuildContext& reader, const ConfigNode& entry, const Exprs& equations, System& system) {
  if (equations.size() != 1) entry.fail("works only with one unknown");
  const Exprs ends = reader.vector(entry);
  const auto value_at = [&](Expr end) {
    return substitute(tape_of(equations.front()), {std::span<const Expr>(), std::span(&end, 1)}).front().specialize();
  };
  const Interval bracket{std::min(ends[0].specialize(), ends[1].specialize()),
                         std::max(ends[0].specialize(), ends[1].specialize())};
  const double a = value_at(ends[0]);
  const double b = value_at(ends[1]);
  if (!((a <= 0 && b >= 0) || (a >= 0 && b <= 0))) {
    entry.fail(fmt::format("the equation must have opposite signs at the two ends, but is {} and {}", rounded_text(a),
                           rounded_text(b)));
  }
  Expr& start = system.states.front().initial;
  if (!bracket.contains(start.specialize())) start = (ends[0] + ends[1]) / 2;
  return bracket;
}

RootProblem with_jacobian(const Exprs& equations) {
  Exprs values = equations;
  MatrixEntries pattern;
  for (std::uint32_t row = 0; row < equations.size(); ++row) {
    for (const auto& [column, entry] : gradient(equations[row], state_buffer)) {
      pattern.push_back({row, column, 0});
      values.push_back(entry);
    }
  }
  return {Kernel(in_order(values), Backend::interpreter), std::move(pattern), Program(in_order(equations))};
}

ProcessMaker read_newton(BuildContext& reader, const ConfigNode& section, const Exprs& equations, System& system) {
  if (section["method"].text() == "globalized") {
    for (const char* key : {"tolerance", "bracket"}) {
      if (section[key].given()) section[key].fail("does not go with the globalized method, which would ignore it");
    }
    return globalized_newton(system, equations);
  }
  auto problem = std::make_shared<RootProblem>(with_jacobian(equations));
  const auto tolerance = [&](const char* key) {
    return section["tolerance"][key] ? std::optional(reader.number(section["tolerance"][key])) : std::nullopt;
  };
  problem->f_tolerance = tolerance("f");
  problem->x_tolerance = tolerance("x");
  problem->relative_tolerance = tolerance("x_relative");
  problem->max_iterations = reader.number(section["max_iterations"]);
  if (section["bracket"]) problem->bracket = read_bracket(reader, section["bracket"], equations, system);
  return [problem](const ProcessSetup& setup) { return make_newton(*problem, setup); };
}

void add_definition_columns(const ConfigNode& map, GraphModelBuilder& model) {
  for (const std::vector<ConfigNode>& entries : grouped_by_name(map.items())) {
    const std::string name = array_name_in(entries.front().key());
    for (const Subscripts subscripts : model.scope.elements_of(name))
      model.add_column(element_name(name, subscripts), model.scope.meaning_of(element_name(name, subscripts)));
  }
}

std::unique_ptr<Model> read_root(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode section = scenario["model"];
  GraphModelBuilder model(reader, scenario, GraphModelBuilder::Time::discrete);
  for (const char* name : {"residual", "iterations"}) model.scope.reserve(name, "a result of this model");
  read_states(reader, section["unknowns"], model);
  reader.read_definitions(section["define"], model.scope);
  Exprs equations;
  Expr residual = reader.graph().constant(0);
  for (const ConfigNode& entry : section["equations"].items()) {
    reader.diagnostics.attempt([&] {
      const TypedExpr term = reader.expression(entry, model.scope);
      if (term.is_condition) entry.fail("expected an expression that should be 0; write 'a - b' for a == b");
      equations.push_back(term.expr);
      residual = max(residual, abs(term.expr));
    });
  }
  reader.diagnostics.throw_if_any();
  if (equations.size() != model.system.states.size()) {
    section["equations"].fail(fmt::format("there must be as many equations as unknowns, but there are {} and {}",
                                          equations.size(), model.system.states.size()));
  }

  model.process = read_newton(reader, section, equations, model.system);

  // Nothing moves between iterates, so its switches need not be compiled, each with all those before it.
  residual = stop_gradient(residual);
  model.add_column("residual", {residual});
  model.end_default_columns();
  add_definition_columns(section["define"], model);
  model.add_result("iterations", Measure::Kind::final_value, model.system.time(), dimensions::none);
  model.add_result("residual", Measure::Kind::final_value, residual, std::nullopt);
  if (equations.size() == 1) model.add_drawn_column(equation_column, {equations.front()});
  model.declare_figures = [unknowns = names_of(model.system.states), equations](plot::FigureSet& figure_set) {
    draw_iterates(unknowns, equations, figure_set);
  };
  return model.build();
}

FieldSchemas root_keys() {
  FieldSchemas tolerance{
      field::value("f", std::nullopt, "Stop when no equation is further than this from 0.").between(0),
      field::value("x", std::nullopt, "Stop when no unknown changes by more than this.").between(0),
      field::value("x_relative", dimensions::none, "Stop when no unknown changes by more than this share of itself.")
          .between(0),
  };
  return {
      field::map("unknowns", field::value("", std::nullopt, ""), "Each unknown, and its first guess.")
          .required()
          .with_sample(R"({"x": 1})"),
      field::list("equations", field::expression("", ""), "Expressions that should each be 0.")
          .between(1, limits::unknowns)
          .required()
          .with_sample(R"(["x^2 - 2"])"),
      define_field(),
      field::choice("method", {"newton", "globalized"},
                    "Newton's method as in a textbook; or with a line search and then pseudo-transient continuation, "
                    "for rough guesses.")
          .with_default("newton"),
      field::object("tolerance", std::move(tolerance),
                    "The first of these to be met ends the run. With none, it goes on to full precision."),
      field::whole("max_iterations", "Plain Newton fails if it needs more.").between(0, 1e6).with_default(200),
      field::vector("bracket", std::nullopt, 2, 2,
                    "For one unknown: two values between which the equation changes sign. The search stays inside."),
  };
}

}  // namespace

ModelType root_model() {
  return {field::object("root", root_keys, "Solves equations by Newton's method, with exact derivatives."), read_root};
}

}  // namespace simrun::models
