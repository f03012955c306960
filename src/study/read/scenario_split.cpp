#include "study/read/scenario_split.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

namespace simrun::study {
namespace {

void find_initial_elements(const Json& json, std::set<std::string>& elements) {
  const auto note = [&](std::string_view path) {
    if (path.starts_with("model.")) path.remove_prefix(path.find('.') + 1);
    if (path.starts_with("states.") && path.ends_with(']')) elements.emplace(path.substr(path.find('.') + 1));
  };
  note(json.text());
  for (const std::string& key : json.keys()) note(key);
  for (const Json& item : json.items()) find_initial_elements(item, elements);
}

/// Loops have exact derivatives of fewer models than unrolling has.
void choose_ranges_for_study(Json& root) {
  const Json* study = root.find("study");
  Json* model = root.find("model");
  const Json* type = model != nullptr ? model->find("type") : nullptr;
  if (study == nullptr || type == nullptr || (type->text() != "equations" && type->text() != "recurrence")) return;
  if (const Json* ranges = model->find("ranges"); ranges != nullptr && ranges->text() != "auto") return;
  for (const char* key : {"sensitivity", "optimize", "fit"}) {
    if (study->find(key) != nullptr) model->set("ranges", Json(std::string("differentiable")));
  }
}

void erase_study_keys(Document& document) {
  Json& root = document.root;
  std::set<std::string> elements;
  if (const Json* study = root.find("study")) find_initial_elements(*study, elements);
  document.varied_elements.assign(elements.begin(), elements.end());
  choose_ranges_for_study(root);
  for (const char* key : {"study", "plots", "baseline"}) root.erase(key);
  if (Json* output = root.find("output")) output->erase("results");
}

/// Knows the names that can only be columns of the study's table.
class StudyColumns {
 public:
  explicit StudyColumns(const StudyBuildContext& build_context)
      : names_{"member", "variant", "status", "warnings", "reason", "replications"} {
    for (const Factor& factor : build_context.factors) names_.insert({factor.name, factor.path});
    for (const OutputVariable& result : build_context.compiled().results) names_.insert(result.name);
    for (const OutputVariable& column : build_context.compiled().model->output_schema().columns)
      of_runs_.insert(column.name);
  }

  bool has(std::string name) const {
    if (of_runs_.contains(name)) return false;
    if (name.starts_with("d(")) return true;
    for (; !names_.contains(name); name.resize(name.rfind('.'))) {
      if (name.find('.') == std::string::npos) return false;
    }
    return true;
  }

  /// As best.angle or four.wait.mean is.
  bool may_be_statistic(const std::string& name) const {
    return name.find('.') < name.find('[') && !of_runs_.contains(name);
  }

 private:
  std::unordered_set<std::string> names_;
  std::unordered_set<std::string> of_runs_;
};

}  // namespace

Document bare_run(Document document) {
  erase_study_keys(document);
  document.root.erase("expect");
  if (Json* output = document.root.find("output")) {
    output->erase("columns");
    output->erase("units");
  }
  return document;
}

ScenarioSplit::ScenarioSplit(Document document, const ConfigNode& scenario, const StudyBuildContext& build_context,
                             bool checks_each_run)
    : for_runs(std::move(document)) {
  Json& root = for_runs.root;
  erase_study_keys(for_runs);
  for_runs.warnings.clear();
  for (const ConfigNode& check : scenario["expect"].items()) {
    const bool is_of_run =
        checks_each_run && std::ranges::count(build_context.compiled().results, check.key(), &OutputVariable::name) > 0;
    (is_of_run ? run_checks : study_checks).push_back(check);
    if (!is_of_run) root.find("expect")->erase(check.key());
  }

  const StudyColumns of_study(build_context);
  Json kept = Json::array();
  for (const ConfigNode& column : scenario["output"]["columns"].items()) {
    if (of_study.has(column.text())) {
      study_columns.push_back(column);
    } else {
      kept.append(column.json());
    }
  }
  if (!study_columns.empty()) root.find("output")->erase("columns");
  if (!kept.items().empty()) root.find("output")->set("columns", std::move(kept));
  for (const ConfigNode& unit : scenario["output"]["units"].items()) {
    if (!of_study.has(unit.key()) && !of_study.may_be_statistic(unit.key())) continue;
    study_units.push_back(unit);
    root.find("output")->find("units")->erase(unit.key());
  }
}

}  // namespace simrun::study
