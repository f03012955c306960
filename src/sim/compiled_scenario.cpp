#include "sim/compiled_scenario.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/text.hpp"
#include "observe/baseline/baseline.hpp"
#include "observe/kept_results.hpp"
#include "observe/measure.hpp"
#include "observe/output_spec.hpp"
#include "ode/methods.hpp"
#include "scenario/arrays/array_key.hpp"
#include "scenario/functions/user_functions.hpp"
#include "scenario/functions/user_table.hpp"
#include "scenario/parts/flat_scenario.hpp"
#include "scenario/tables/iso_time.hpp"
#include "scenario/tables/text_file.hpp"
#include "sim/analysis.hpp"
#include "sim/integrator_options.hpp"
#include "sim/user_plots.hpp"

namespace simrun::sim {
namespace {

FieldSchema scenario_field(const std::vector<ModelType>& models, const StudyType& study) {
  FieldSchemas types;
  for (const ModelType& model : models) types.push_back(model.declaration);
  FieldSchemas keys;
  keys.push_back(field::text("$schema", "For editors: the file that 'simrun schema' wrote."));
  keys.push_back(field::whole("version", "The version of the format.").between(1, 1).with_default(1));
  keys.push_back(field::text("title", "A name for people."));
  keys.push_back(field::text("description", "Notes for people."));
  keys.push_back(field::text("extends", "A scenario file that this one overrides, key by key."));
  keys.push_back(parameters_field());
  keys.push_back(functions_field());
  keys.push_back(tables_field());
  keys.push_back(field::tagged("model", "type", std::move(types), "What is simulated.").required());
  keys.push_back(analysis_field());
  keys.push_back(integrator_field());
  keys.push_back(field::object(
      "time",
      {field::value("start", dimensions::time, "When the run starts.").with_default(0.0),
       field::value("stop", dimensions::time, "When it stops, unless the model or an event ends it sooner."),
       field::text("origin", "The date of t = 0, for output. By default the one that a dated file gave.")},
      "The span of the run."));
  keys.push_back(field::whole("seed", "Picks the random numbers, for a model that draws any.")
                     .between(0, 0x1p53 - 1)
                     .with_default(0.0));
  keys.push_back(output_field());
  keys.push_back(plots_field());
  keys.push_back(measure_field());
  if (study.read != nullptr) keys.push_back(study.declaration);
  keys.push_back(expect_field());
  keys.push_back(baseline_field());
  return field::object("scenario", std::move(keys), "A system to simulate, and what to report of it.");
}

/// A study may give the model or the integrator a key that they require, so those two are validated in its members.
void validate_around_members(const ConfigNode& scenario, DiagnosticList& diagnostics) {
  for (const FieldSchema& key : scenario.form().children) {
    if (scenario[key.name].given() && key.name != "model" && key.name != "integrator")
      validate(scenario[key.name], diagnostics);
  }
}

std::string output_file(const ConfigNode& entry) {
  if (!entry) return "";
  if (entry.text().empty()) entry.fail("expected the name of a file, found empty text");
  return entry.text() == "-" ? "-" : path_relative_to(entry.location(), entry.text());
}

std::optional<double> read_time_origin(const ConfigNode& entry) {
  const std::optional<double> date = parse_iso_time(trimmed(entry.text()));
  if (!date) entry.fail("expected a date such as '2024-01-31' or '2024-01-31T14:30:00Z', found " + quote(entry.text()));
  return date;
}

/// A check's message keeps to the unit of its bounds, if they have one.
bool names_a_unit(const ConfigNode& check) {
  const auto has_unit = [&](const char* key) { return check.has(key) && parse_quantity(check[key].json().text()); };
  return has_unit("near") || has_unit("min") || has_unit("max");
}

void check_set_parameters(const Document& document, const ConfigNode& parameters, BuildContext& reader) {
  for (const std::string& name : document.set_parameters) {
    if (!reader.parameters.owns(array_name_in(name)) || reader.parameters.is_used(name)) continue;
    reader.diagnostics.add(parameters[parameters.has(name) ? name : array_name_in(name)].diagnostic(
        "nothing uses " + quote(name) + ", so setting it would change nothing"));
  }
}

}  // namespace

Registry::Registry(std::vector<ModelType> types, StudyType study_type)
    : models(std::move(types)), study(std::move(study_type)), schema(scenario_field(models, study)) {}

CompiledScenario::CompiledScenario(const Document& document, const Registry& registry,
                                   std::function<bool(const std::string&)> needs_parameter_slot, ArrayOutput arrays)
    : warnings(document.warnings), input_files(document.files) {
  if (!FlatScenario::has_parts(document)) {
    read(document, registry, std::move(needs_parameter_slot), arrays);
    return;
  }
  const FlatScenario flat(document);
  const auto needs_slot = [&](const std::string& path) { return needs_parameter_slot(flat.written_path(path)); };
  try {
    read(flat.document(), registry, needs_parameter_slot ? std::function(needs_slot) : nullptr,
         ArrayOutput::by_element);
  } catch (const InputError& error) {
    throw flat.as_written(error);
  }
  for (FieldValue& value : values) value.path = flat.written_path(value.path);
  for (std::string& path : unused_parameters) path = flat.written_path(path);
  for (InputWarning& warning : warnings) warning = flat.as_written(warning);
  std::unordered_map<std::string, TypedExpr> terms;
  for (const FieldValue& value : values) terms.emplace(value.path, value.term);
  for (const OutputVariable& column : model->output_schema().columns) terms.emplace(column.name, column.term);
  flat.check_bindings(terms);
}

void CompiledScenario::read(const Document& document, const Registry& registry,
                            std::function<bool(const std::string&)> needs_parameter_slot, ArrayOutput arrays) {
  const ConfigNode scenario(document.root, registry.schema);
  BuildContext reader;
  DiagnosticList& diagnostics = reader.diagnostics;
  graph = reader.shared_graph;
  reader.needs_parameter_slot = std::move(needs_parameter_slot);
  reader.may_keep_arrays_whole = arrays == ArrayOutput::whole;
  reader.varied_elements = document.varied_elements;
  reader.studied_elements = document.studied_elements;
  prepare_analysis(reader, scenario);
  const bool is_study = scenario["study"].given();
  is_study ? validate_around_members(scenario, diagnostics) : validate(scenario, diagnostics);
  // Without the parameters, every use of one would be reported as an unknown name.
  const bool parameters_lost = !diagnostics.attempt([&] { read_parameters_and_functions(reader, scenario); }) ||
                               std::ranges::any_of(document.root.keys(), [](const std::string& key) {
                                 return key != "parameters" && nearest_name(key, {"parameters"});
                               });
  if (parameters_lost) diagnostics.throw_if_any();

  diagnostics.attempt([&] {
    if (is_study) return registry.study.read(reader, document, registry, *this);
    const auto type = std::ranges::find(registry.models, scenario["model"].form().name,
                                        [](const ModelType& each) { return each.declaration.name; });
    model = type->read(reader, scenario);
    check_analysis(scenario, *model);
    results = model->output_schema().results;
    formulas = read_formulas(reader, scenario["measure"], model->output_schema(), results);
    expectations = read_expectations(reader, scenario["expect"], results);
  });
  diagnostics.attempt([&] { reader.value(scenario["version"]); });
  diagnostics.attempt([&] { seed = reader.number(scenario["seed"]); });
  diagnostics.attempt([&] {
    title = scenario["title"] ? scenario["title"].text() : "";
    table_file = output_file(scenario["output"]["table"]);
    summary_file = output_file(scenario["output"]["summary"]);
    events_file = output_file(scenario["output"]["events"]);
  });
  if (diagnostics.empty()) kept_results = read_kept_results(reader, scenario["output"]["results"], results);
  diagnostics.attempt(
      [&] { origin = scenario["time"]["origin"] ? read_time_origin(scenario["time"]["origin"]) : reader.first_date; });
  if (diagnostics.empty())
    diagnostics.attempt([&] { presentation = Presentation(scenario, model->output_schema(), results, expectations); });
  for (Expectation& expectation : expectations) {
    const Result subject = result_of(results[expectation.result], 0);
    if (names_a_unit(scenario["expect"][subject.name])) continue;
    if (const std::string unit = presentation.shown(subject).unit; unit != subject.unit) expectation.unit = unit;
  }
  if (diagnostics.empty() && !is_study) check_set_parameters(document, scenario["parameters"], reader);
  if (diagnostics.empty()) diagnostics.attempt([&] { figure_set = read_plots(reader, scenario, *model, results); });
  if (model)
    diagnostics.attempt([&] { baseline = read_baseline(reader, scenario["baseline"], model->output_schema()); });
  diagnostics.throw_if_any();

  reader.warnings.insert(reader.warnings.end(), reader.parameters.warnings.begin(), reader.parameters.warnings.end());
  notes = std::move(reader.notes);
  for (const InputWarning& warning : reader.warnings) {
    if (std::ranges::count(warnings, warning.message, &Warning::message) == 0) warnings.push_back(warning);
  }
  input_files.insert(input_files.end(), reader.data_files.begin(), reader.data_files.end());
  values = std::move(reader.values_read);
  for (const ConfigNode& parameter : scenario["parameters"].items()) {
    if (!reader.parameters.is_used(array_name_in(parameter.key()))) unused_parameters.push_back(parameter.path());
  }
  assumptions = graph->take_assumptions();
}

void CompiledScenario::add_formulas(RunResults& report, std::span<const double> parameters, bool complete) const {
  std::vector<double>& found = report.results;
  for (const ResultFormula& formula : formulas) {
    found.push_back(complete ? formula(found, parameters) : not_a_number);
    if (complete && formula.has_inputs(found) && !std::isfinite(found.back())) {
      report.warnings.push_back(
          {"not_finite", results[found.size() - 1].name + " has no value, because its formula is not a finite number"});
    }
  }
}

Result result_of(const OutputVariable& result, double value) {
  const auto& dimension = result.term.dimension;
  return {result.name, std::isfinite(value) ? std::optional(value) : std::nullopt,
          dimension && *dimension != dimensions::none ? si_unit(*dimension) : ""};
}

}  // namespace simrun::sim
