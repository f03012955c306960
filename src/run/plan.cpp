#include "run/plan.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "ode/methods.hpp"
#include "run/baseline/baseline.hpp"
#include "run/measure.hpp"
#include "run/own_plots.hpp"
#include "run/table_plan.hpp"
#include "scenario/array_key.hpp"
#include "scenario/text_file.hpp"

namespace simrun {
namespace {

Field scenario_field(const std::vector<ModelType>& models, const StudyType& study) {
  Fields types;
  for (const ModelType& model : models) types.push_back(model.declaration);
  Fields keys;
  keys.push_back(field::text("$schema", "For editors: the file that 'simrun schema' wrote."));
  keys.push_back(field::whole("version", "The version of the format.").between(1, 1).with_default(1));
  keys.push_back(field::text("title", "A name for people."));
  keys.push_back(field::text("description", "Notes for people."));
  keys.push_back(field::text("extends", "A scenario file that this one overrides, key by key."));
  keys.push_back(parameters_field());
  keys.push_back(field::tagged("model", "type", std::move(types), "What is simulated.").required());
  keys.push_back(integrator_field());
  keys.push_back(field::object(
      "time",
      {field::value("start", dimensions::time, "When the run starts.").with_default(0.0),
       field::value("stop", dimensions::time, "When it stops, unless the model or an event ends it sooner.")},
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
void validate_around_members(const Entry& scenario, Faults& faults) {
  for (const Field& key : scenario.form().children) {
    if (scenario[key.name].given() && key.name != "model" && key.name != "integrator")
      validate(scenario[key.name], faults);
  }
}

std::string output_file(const Entry& entry) {
  if (!entry) return "";
  if (entry.text().empty()) entry.fail("expected the name of a file, found empty text");
  return entry.text() == "-" ? "-" : path_relative_to(entry.location(), entry.text());
}

void check_set_parameters(const Document& document, const Entry& parameters, Reader& reader) {
  for (const std::string& name : document.set_parameters) {
    if (!reader.parameters.owns(array_name_in(name)) || reader.parameters.is_used(name)) continue;
    reader.faults.add(parameters[parameters.has(name) ? name : array_name_in(name)].fault(
        "nothing uses " + quote(name) + ", so setting it would change nothing"));
  }
}

}  // namespace

Registry::Registry(std::vector<ModelType> types, StudyType study_type)
    : models(std::move(types)), study(std::move(study_type)), schema(scenario_field(models, study)) {}

Plan::Plan(const Document& document, const Registry& registry, std::function<bool(const std::string&)> needs_handle)
    : warnings(document.warnings), input_files(document.files) {
  const Entry scenario(document.root, registry.schema);
  Reader reader;
  Faults& faults = reader.faults;
  graph = reader.shared_graph;
  reader.needs_handle = std::move(needs_handle);
  const bool is_study = scenario["study"].given();
  is_study ? validate_around_members(scenario, faults) : validate(scenario, faults);
  // Without the parameters, every use of one would be reported as an unknown name.
  const bool parameters_lost = !faults.attempt([&] { reader.read_parameters(scenario["parameters"]); }) ||
                               std::ranges::any_of(document.root.keys(), [](const std::string& key) {
                                 return key != "parameters" && nearest_name(key, {"parameters"});
                               });
  if (parameters_lost) faults.throw_if_any();

  faults.attempt([&] {
    if (is_study) return registry.study.read(reader, document, registry, *this);
    const auto type = std::ranges::find(registry.models, scenario["model"].form().name,
                                        [](const ModelType& each) { return each.declaration.name; });
    model = type->read(reader, scenario);
    results = model->outline().results;
    formulas = read_formulas(reader, scenario["measure"], model->outline(), results);
    expectations = read_expectations(reader, scenario["expect"], results);
  });
  faults.attempt([&] { reader.value(scenario["version"]); });
  faults.attempt([&] { seed = reader.number(scenario["seed"]); });
  faults.attempt([&] {
    title = scenario["title"] ? scenario["title"].text() : "";
    table_file = output_file(scenario["output"]["table"]);
    summary_file = output_file(scenario["output"]["summary"]);
    events_file = output_file(scenario["output"]["events"]);
  });
  if (faults.empty() && !is_study) check_set_parameters(document, scenario["parameters"], reader);
  if (faults.empty()) faults.attempt([&] { gallery = read_plots(reader, scenario, *model, results); });
  if (model) faults.attempt([&] { baseline = read_baseline(reader, scenario["baseline"], model->outline()); });
  faults.throw_if_any();

  for (const InputWarning& warning : reader.warnings) {
    if (std::ranges::count(warnings, warning.message, &Warning::message) == 0) warnings.push_back(warning);
  }
  input_files.insert(input_files.end(), reader.data_files.begin(), reader.data_files.end());
  values = std::move(reader.values_read);
  for (const Entry& parameter : scenario["parameters"].items()) {
    if (!reader.parameters.is_used(array_name_in(parameter.key()))) unused_parameters.push_back(parameter.path());
  }
  assumptions = graph->take_assumptions();
}

void Plan::add_formulas(Report& report, std::span<const double> parameters, bool complete) const {
  std::vector<double>& found = report.results;
  for (const Formula& formula : formulas) {
    found.push_back(complete ? formula(found, parameters) : not_a_number);
    if (complete && formula.has_inputs(found) && !std::isfinite(found.back())) {
      report.warnings.push_back(
          {"not_finite", results[found.size() - 1].name + " has no value, because its formula is not a finite number"});
    }
  }
}

Result result_of(const Named& result, double value) {
  const auto& dimension = result.term.dimension;
  return {result.name, std::isfinite(value) ? std::optional(value) : std::nullopt,
          dimension && *dimension != dimensions::none ? si_unit(*dimension) : ""};
}

}  // namespace simrun
