#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "study/search/fit/fit.hpp"

namespace simrun::study {
namespace {

class FitSpec final : public SearchSpec {
 public:
  FitSpec(StudyBuildContext& build_context, const ConfigNode& fit) : entry_(fit) {
    variables = read_variables(build_context, fit["over"], false);
    settings_.max_trials = static_cast<std::size_t>(build_context.reader.number(fit["max_trials"]));
    settings_.starts = static_cast<std::size_t>(build_context.reader.number(fit["starts"]));
    const auto is_unbounded = [](const Variable& variable) { return std::isinf(variable.upper - variable.lower); };
    if (settings_.starts > 1 && std::ranges::any_of(variables, is_unbounded))
      fit["starts"].fail("spreads over the bounds, so every path needs 'min' and 'max'");
    data_ = read_observations(build_context, fit);
    if (!build_context.reader.diagnostics.empty()) return;
    repeat_for_groups(build_context);
    if (data_.value_count() < std::max<std::size_t>(variables.size(), 1))
      fit["file"].fail(
          fmt::format("has {} values to match, which are too few for {} paths", data_.value_count(), variables.size()));
    fixed = data_.experiments.front().settings;
  }

  Document trial_scenario(Document run) override {
    run.root.erase("output");
    run_ = run;
    if (data_.are_results) return run;
    Json columns = Json::array();
    for (const OutputVariable& column : data_.outputs) columns.append(Json(column.name));
    run.root.set("output", Json::object({{"columns", std::move(columns)}}));
    return with_span(std::move(run), data_, data_.experiments.front());
  }

  std::unique_ptr<Study> make(BuildContext& reader, std::unique_ptr<ModelCache> model_cache,
                              std::unique_ptr<MemberEvaluator> evaluator, const SingleRunEvaluator* /*runs*/,
                              const Document& whole) override {
    if (std::ranges::count(evaluator->results, "rmse", &OutputVariable::name) > 0)
      entry_.fail("gives the result 'rmse'; choose another name for that measure");
    if (!data_.are_results && model_cache->columns().size() != 1 + data_.outputs.size())
      entry_.fail("needs a model whose table has one row for each time");
    std::vector<double> first = model_cache->origin();
    for (const auto& [factor, value] : fixed) first[factor] = value;
    Document runnable = model_cache->with_settings(with_span(whole, data_, data_.experiments.front()), first);
    auto residuals = std::make_unique<ResidualEvaluator>(reader, *model_cache, run_, data_, variables);
    return make_fit(std::move(model_cache), std::move(residuals), settings_, std::move(runnable));
  }

 private:
  /// Makes each variable that `each` names into one for every group.
  void repeat_for_groups(StudyBuildContext& build_context) {
    const ConfigNode each = entry_["each"];
    if (!each) return;
    if (!entry_["by"]) each.fail("needs 'by', the column that tells the experiments apart");
    std::vector<bool> is_repeated(variables.size());
    for (const ConfigNode& item : one_or_many(each)) {
      for (const std::string& name : paths_in_range(build_context.reader, item, item.text())) {
        const auto found = std::ranges::find(variables, name, &Variable::name);
        if (found == variables.end())
          item.fail(quote(name) + " is not in 'over'" + suggestion(name, names_of(variables)));
        is_repeated[static_cast<std::size_t>(found - variables.begin())] = true;
      }
    }
    const std::size_t count =
        variables.size() + static_cast<std::size_t>(std::ranges::count(is_repeated, true)) * (data_.groups.size() - 1);
    if (static_cast<double>(count) > limits::unknowns)
      each.fail(fmt::format("makes {} values to fit, and the limit is {}", count, limits::unknowns));
    std::vector<Variable> all;
    for (std::size_t j = 0; j < variables.size(); ++j) {
      if (!is_repeated[j]) all.push_back(variables[j]);
      for (std::size_t group = 0; is_repeated[j] && group < data_.groups.size(); ++group) {
        Variable& own = all.emplace_back(variables[j]);
        own.name += "." + data_.groups[group];
        own.group = group;
      }
    }
    variables = std::move(all);
  }

  ConfigNode entry_;
  FitSettings settings_;
  Observations data_;
  Document run_;
};

}  // namespace

FieldSchema fit_field() {
  const FieldSchemas search{
      variables_field(false), names_field("each", "Those of 'over' that are fitted for each experiment apart."),
      starts_field(), field::whole("max_trials", "The most trials for each start.").between(1, 1e8).with_default(1000)};
  return field::object("fit", observation_fields() + search,
                       "Finds the values that bring columns or results nearest to a table, by least squares.");
}

std::unique_ptr<SearchSpec> read_fit(StudyBuildContext& build_context, const ConfigNode& fit) {
  return std::make_unique<FitSpec>(build_context, fit);
}

}  // namespace simrun::study
