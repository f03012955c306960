#include "study/read/scenario_split.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

namespace simrun::study {
namespace {

/// Visits each key and each text.
template <class Visit>
void for_each_text(const Json* json, const Visit& visit) {
  if (json == nullptr) return;
  visit(json->text());
  for (const std::string& key : json->keys()) visit(key);
  for (const Json& item : json->items()) for_each_text(&item, visit);
}

std::vector<std::string> initial_elements_in(const Json& root) {
  std::set<std::string> elements;
  for_each_text(root.find("study"), [&](std::string_view path) {
    if (path.starts_with("model.")) path.remove_prefix(path.find('.') + 1);
    if (path.starts_with("states.") && path.ends_with(']')) elements.emplace(path.substr(path.find('.') + 1));
  });
  return {elements.begin(), elements.end()};
}

/// Such as u[3] and final.u[3], which may be a part of the name of a statistic or a derivative.
std::vector<std::string> final_elements_in(const Json& root) {
  std::vector<std::string> elements;
  const auto note = [&](std::string_view name) {
    if (name.starts_with("d(")) name = name.substr(2, name.find(")/d(") - 2);
    if (name.find('[') < name.rfind(']') && name.rfind(']') < name.size())
      elements.emplace_back(name.substr(0, name.rfind(']') + 1));
  };
  for (const char* section : {"study", "expect", "output"}) for_each_text(root.find(section), note);
  return elements;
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
  document.varied_elements = initial_elements_in(root);
  document.studied_elements = final_elements_in(root);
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
