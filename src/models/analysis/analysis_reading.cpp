#include <fmt/core.h>

#include <algorithm>
#include <numbers>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "models/analysis/analysis_model.hpp"
#include "ode/constraints/index_reduction.hpp"
#include "scenario/arrays/array_key.hpp"
#include "sim/integrator_options.hpp"

namespace simrun::models {
namespace {

/// A system with more eigenvalues than this, or with endlessly many, reports only the rightmost few.
constexpr std::size_t max_listed_eigenvalues = 50;
constexpr std::size_t few_eigenvalues = 10;
constexpr std::size_t few_delay_roots = 6;

std::size_t count_eigenvalues(System system, const ImplicitEquations& implicit) {
  auto count = static_cast<std::size_t>(
      std::ranges::count_if(system.states, [](const System::State& state) { return !state.derivative.is(0); }));
  if (!implicit.constraints.empty())
    count = reduce_to_ode(system, implicit, system.graph->constant(0)).degrees_of_freedom;
  if (count > max_listed_eigenvalues) return few_eigenvalues;
  const bool has_delay = std::ranges::any_of(implicit.operators, [](const auto& each) { return each.lag.has_value(); });
  return has_delay ? std::max(count, few_delay_roots) : count;
}

/// What a measure comes to if nothing changes. A time or an integral has no such value.
std::optional<Expr> steady_value(const Measure& measure) {
  using Kind = Measure::Kind;
  if (measure.kind == Kind::rms) return abs(measure.subject);
  const bool is_level = measure.kind == Kind::max || measure.kind == Kind::min || measure.kind == Kind::mean ||
                        measure.kind == Kind::value;
  return is_level ? std::optional(measure.subject) : std::nullopt;
}

/// True for a value in Hz, or one made of parameters that are. With pi in it, it has been converted already.
bool is_in_hertz(const ConfigNode& entry, const ConfigNode& parameters) {
  if (!entry.is(Json::Type::string)) return false;
  const std::vector<std::string> names = names_in(entry);
  if (std::ranges::count(names, "pi") + std::ranges::count(names, "π") > 0) return false;
  if (const std::string& text = entry.json().text(); names.empty() || text.find('[') != std::string::npos) {
    if (text.find("Hz") != std::string::npos || text.find("hertz") != std::string::npos) return true;
  }
  return std::ranges::any_of(names, [&](const std::string& name) {
    return parameters.has(name) && is_in_hertz(parameters[name], parameters);
  });
}

/// The node that moves with the input alone.
Expr read_varied_input(BuildContext& reader, const ConfigNode& entry, const GraphModelBuilder& builder) {
  const std::string name(trimmed(entry.text()));
  const auto own = std::ranges::find(reader.values_read, "parameters." + name, &FieldValue::path);
  if (own != reader.values_read.end() && own->handle) {
    reader.expression(entry, reader.parameters);  // which marks it as used
    return own->handle;
  }
  for (const NamedExpr& definition : builder.system.definitions) {
    const Tape tape = tape_of(definition.expr);
    const bool is_signal = !definition.expr.is_run_constant() && variables_read(tape, state_buffer).empty();
    if (definition.name == name && is_signal) return definition.expr;
  }
  if (builder.scope.has(array_name_in(name)))
    entry.fail(quote(name) + " cannot be varied on its own; name a parameter or an input that has a value of its own");
  entry.fail(quote(name) + " is not a parameter or an input" + suggestion(name, reader.parameters.known()));
}

AnalysisModel::Sweep read_frequency_sweep(BuildContext& reader, const ConfigNode& scenario,
                                          const GraphModelBuilder& builder, const ImplicitEquations& implicit) {
  const ConfigNode section = scenario["analysis"]["frequency_response"];
  const auto omega = [&](const char* key) {
    return reader.number(section[key]) * (is_in_hertz(section[key], scenario["parameters"]) ? 2 * std::numbers::pi : 1);
  };
  const std::vector<std::size_t> outputs =
      NameSelector(reader, names_of(builder.columns()), "column").pick(section["output"], section["output"].text());
  if (outputs.size() > 1) section["output"].fail("must be one column, not an array; name one of its elements");
  AnalysisModel::Sweep sweep{outputs.front(), omega("from"), omega("to"),
                             static_cast<std::size_t>(reader.number(section["count"])),
                             "from " + section["input"].text() + " to " + section["output"].text()};
  if (sweep.to < sweep.from) section["to"].fail("is below 'from', which is " + rounded_text(sweep.from) + " rad/s");
  if (sweep.from < 1e-30 || sweep.to > 1e30) section.fail("the frequencies must be from 1e-30 to 1e30 rad/s");
  double lag = 0;
  for (const ImplicitEquations::Operator& each : implicit.operators) lag += each.lag.value_or(0);
  if (lag * sweep.to > 1e6)
    section["to"].fail("is so high that the delays turn the phase by more than 1e6 rad, which is the limit");
  return sweep;
}

/// The same file may also be run in time, and its `output` be meant for that.
OutputSpec read_response_table(BuildContext& reader, const ConfigNode& output, const OutputSchema& schema,
                               const Scope& scope) {
  const auto is_of_model = [&](const std::string& name) {
    return scope.owns(array_name_in(name)) && std::ranges::count(schema.columns, name, &OutputVariable::name) == 0;
  };
  const bool is_for_time = output["every"] || output["at"] ||
                           std::ranges::any_of(output["columns"].items(), is_of_model, &ConfigNode::text) ||
                           std::ranges::any_of(output["units"].items(), is_of_model, &ConfigNode::key);
  static const Json nothing = Json::object({});
  OutputSpec spec = read_output_spec(reader, is_for_time ? ConfigNode(nothing, output.declaration()) : output, schema,
                                     schema.columns.size());
  if (std::optional<Unit>& unit = spec.units.front(); unit && spec.headings.front().name.ends_with("Hz]"))
    unit->factor *= 2 * std::numbers::pi_v<long double>;
  return spec;
}

/// One that has the name of a user's measure gives way.
void declare_own_results(const ConfigNode& measures, AnalysisModel& model) {
  const auto add = [&](const std::string& name, std::optional<Dimension> dimension) {
    if (!measures.has(name)) model.schema.results.push_back({name, {.dimension = dimension, .has_units = false}});
  };
  add("stable", dimensions::none);
  if (model.sweep) {
    for (const char* name : {"dc_gain", "peak_gain"}) add(name, std::nullopt);
    for (const char* name : {"peak_omega", "bandwidth"}) add(name, dimensions::frequency);
    for (const char* name : {"gain_margin", "phase_margin"}) add(name, dimensions::none);
    for (const char* name : {"gain_crossover", "phase_crossover"}) add(name, dimensions::frequency);
  }
  for (std::size_t k = 0; k < model.eigenvalue_count; ++k) {
    for (const char* part : {"real", "imag"}) add(fmt::format("eigenvalue[{}].{}", k, part), dimensions::frequency);
  }
}

}  // namespace

std::unique_ptr<Model> read_analysis(BuildContext& reader, const ConfigNode& scenario, GraphModelBuilder& builder,
                                     const ImplicitEquations& implicit) {
  if (!is_default_option(scenario["integrator"], "tighten"))
    scenario["integrator"]["tighten"].fail("an analysis takes no steps, so it would ignore this; remove it");
  const std::vector<Measure> measures =
      read_measures(reader, scenario["measure"], builder.scope, builder.time(), builder.span);
  reader.diagnostics.throw_if_any();
  OutputSchema schema{builder.columns(), {}, {}, {{"t"}, {"event"}}, {builder.span.start, builder.span.start}};
  Exprs outputs;
  for (const OutputVariable& column : builder.columns()) {
    schema.results.push_back({"final." + column.name, column.term});
    outputs.push_back(column.term.expr);
  }
  for (const Measure& measure : measures) {
    const std::optional<Expr> value = steady_value(measure);
    if (value) outputs.push_back(*value);
    const auto position = value ? schema.results.begin() + std::ssize(outputs) - 1 : schema.results.end();
    schema.results.insert(position, measure.result);
  }

  const bool responds = scenario["analysis"].is(Json::Type::object);
  const Expr input =
      responds ? read_varied_input(reader, scenario["analysis"]["frequency_response"]["input"], builder) : Expr{};
  auto model = std::make_unique<AnalysisModel>(
      std::make_unique<DescriptorSystem>(builder.system, implicit, builder.start_time, outputs, input));
  model->column_count = builder.columns().size();
  model->output_count = outputs.size();
  model->eigenvalue_count = count_eigenvalues(builder.system, implicit);
  model->schema = std::move(schema);
  if (responds) {
    model->sweep = read_frequency_sweep(reader, scenario, builder, implicit);
    model->schema.columns = {
        {"omega", {.dimension = dimensions::frequency}}, {"gain"}, {"phase", {.dimension = dimensions::none}}};
  }
  declare_own_results(scenario["measure"], *model);
  model->table = responds ? read_response_table(reader, scenario["output"], model->schema, builder.scope)
                          : read_output_spec(reader, scenario["output"], model->schema, builder.default_count());
  model->schema.table = model->table.headings;
  return model;
}

}  // namespace simrun::models
