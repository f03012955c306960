#include "support/scenarios.hpp"

#include <algorithm>
#include <stdexcept>

#include "api/registry.hpp"
#include "core/text.hpp"
#include "scenario/schema/schema_export.hpp"

namespace simrun::tests {
namespace {

CompiledScenario plan_of(const std::string& scenario, const std::vector<std::string>& settings) {
  Document document = Document::parse(scenario, "test.json", registry().schema);
  for (const std::string& setting : settings) {
    document.set(setting.substr(0, setting.find('=')), setting.substr(setting.find('=') + 1));
  }
  return {document, registry()};
}

Outcome run_compiled(const CompiledScenario& compiled, bool with_tables) {
  Outcome outcome;
  Execution execution(compiled, with_tables ? Sinks{&outcome.table, &outcome.events} : Sinks{});
  while (execution.advance(1000)) {
  }
  outcome.complete = execution.state() == Execution::State::complete;
  outcome.results = execution.results();
  outcome.stats = execution.stats();
  return outcome;
}

}  // namespace

std::vector<std::string> Rows::header() const { return names_of(headings); }

std::vector<double> Rows::column(const std::string& name) const {
  const auto k = static_cast<std::size_t>(std::ranges::find(headings, name, &ColumnInfo::name) - headings.begin());
  if (k == headings.size()) throw std::invalid_argument("no column " + name);
  std::vector<double> values;
  values.reserve(rows.size());
  for (const std::vector<double>& row : rows) values.push_back(row[k]);
  return values;
}

std::vector<std::string> Outcome::warning_codes() const {
  std::vector<std::string> codes;
  codes.reserve(results.warnings.size());
  for (const Warning& warning : results.warnings) codes.push_back(warning.code);
  return codes;
}

Outcome run(const std::string& scenario, const std::vector<std::string>& settings) {
  return run_compiled(plan_of(scenario, settings), true);
}

Outcome run_without_tables(const std::string& scenario, const std::vector<std::string>& settings) {
  return run_compiled(plan_of(scenario, settings), false);
}

std::string refusal(const std::string& scenario, const std::vector<std::string>& settings) {
  try {
    plan_of(scenario, settings);
    return "accepted";
  } catch (const InputError& error) {
    return error.what();
  }
}

Scenario sample_of(const ModelType& model) {
  Scenario scenario = Scenario::parse(R"({"model": {"type": ")" + model.declaration.name + "\",\n" +
                                      starter_members(model.declaration, 0) + "}}");
  if (!model.sample_stop.empty()) scenario.set("time.stop", model.sample_stop);
  return scenario;
}

}  // namespace simrun::tests
