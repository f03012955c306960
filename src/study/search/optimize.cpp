#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "core/text.hpp"
#include "study/evaluators/gradients.hpp"
#include "study/search/iterative_study.hpp"
#include "study/search/optimization_run.hpp"

namespace simrun::study {
namespace {

class Optimization final : public IterativeStudy {
 public:
  Optimization(std::unique_ptr<ModelCache> model_cache, std::unique_ptr<MemberEvaluator> evaluator,
               const SingleRunEvaluator* runs, std::vector<Variable> variables, OptimizeSettings settings,
               const Document& whole)
      : IterativeStudy(std::move(model_cache), std::move(evaluator), std::move(variables), whole),
        settings_(std::move(settings)) {
    schema_.results.push_back(plain_result("best.member"));
    std::ranges::copy(this->evaluator().results, std::back_inserter(schema_.results));
    if (runs == nullptr || !settings_.may_use_gradient) return;
    Gradients::Request request;
    for (const Variable& variable : variables_) {
      if (!variable.is_whole) request.factors.push_back(variable.factor);
    }
    for (Goal& goal : settings_.goals) {
      if (std::ranges::count(request.results, goal.result) == 0) request.results.push_back(goal.result);
      goal.gradient_row =
          static_cast<std::size_t>(std::ranges::find(request.results, goal.result) - request.results.begin());
    }
    gradients_.emplace(*runs, this->model_cache(), std::move(request));
  }

  void run_study(StudyContext& context) const override {
    run_optimization(evaluator(), gradients_ ? &*gradients_ : nullptr, variables_, settings_, context);
  }

  std::string format_summary(const Results& results) const override {
    if (!results.error.empty()) return "\n  no best design was found";
    TextTable lines = format_best(results);
    for (const Goal& goal : settings_.goals) {
      const std::string& name = name_of(goal);
      if (lines.back().front() != name) lines.push_back({name, shown(results, name, 8)});
    }
    return aligned(lines);
  }

  void declare_figures(plot::FigureSet& figure_set) const override {
    declare_history_figure(name_of(settings_.goals.front()), figure_set);
  }

 private:
  const std::string& name_of(const Goal& goal) const { return evaluator().results[goal.result].name; }

  OptimizeSettings settings_;
  std::optional<Gradients> gradients_;
};

class OptimizeSpec final : public SearchSpec {
 public:
  OptimizeSpec(StudyBuildContext& build_context, const ConfigNode& entry) : entry_(entry) {
    if (entry["minimize"].given() == entry["maximize"].given()) entry.fail("needs either 'minimize' or 'maximize'");
    variables = read_variables(build_context, entry["over"], true);
    settings_.starts = static_cast<std::size_t>(build_context.reader.number(entry["starts"]));
    settings_.max_trials = static_cast<std::size_t>(
        build_context.reader.number_or(entry["max_trials"], 1000 * static_cast<double>(variables.size())));
    settings_.may_use_gradient = entry["method"].text() == "auto";
  }

  std::unique_ptr<Study> make(BuildContext& reader, std::unique_ptr<ModelCache> model_cache,
                              std::unique_ptr<MemberEvaluator> evaluator, const SingleRunEvaluator* runs,
                              const Document& whole) override {
    const std::vector<OutputVariable>& results = evaluator->results;
    const ConfigNode objective = entry_[entry_["minimize"] ? "minimize" : "maximize"];
    settings_.goals = {{find_result(objective, objective.text(), results), entry_["minimize"] ? 1.0 : -1.0}};
    for (const ConfigNode& constraint : entry_["subject_to"].items()) {
      const std::size_t result = find_result(constraint, constraint.key(), results);
      const auto limit = [&](const char* key, double absent) {
        return constraint[key] ? reader.bound(constraint[key], results[result].term, constraint.key()) : absent;
      };
      const double lower = limit("min", -infinity);
      const double upper = limit("max", infinity);
      if (!constraint["min"] && !constraint["max"]) constraint.fail("needs 'min' or 'max'");
      if (lower > upper) constraint["max"].fail("is below 'min', so no value could keep to both");
      if (constraint["min"]) settings_.goals.push_back({result, -1, lower, lower == upper});
      if (constraint["max"]) settings_.goals.push_back({result, 1, upper, lower == upper});
    }
    return std::make_unique<Optimization>(std::move(model_cache), std::move(evaluator), runs, variables, settings_,
                                          whole);
  }

 private:
  ConfigNode entry_;
  OptimizeSettings settings_;
};

}  // namespace

FieldSchema optimize_field() {
  const FieldSchemas limits{field::value("min", std::nullopt, "The least that it may be."),
                            field::value("max", std::nullopt, "The most that it may be.")};
  const FieldSchemas keys{
      field::text("minimize", "The result to make small."),
      field::text("maximize", "The result to make large."),
      variables_field(true),
      field::map("subject_to", field::object("", limits, ""), "Limits on other results."),
      starts_field(),
      field::whole("max_trials", "The most runs for each start; by default 1000 for each path.").between(1, 1e8),
      field::choice("method", {"auto", "derivative_free"}, "auto uses exact gradients where there are any.")
          .with_default("auto"),
  };
  return field::object("optimize", keys, "Finds the values that make a result best.");
}

std::unique_ptr<SearchSpec> read_optimize(StudyBuildContext& build_context, const ConfigNode& optimize) {
  return std::make_unique<OptimizeSpec>(build_context, optimize);
}

}  // namespace simrun::study
