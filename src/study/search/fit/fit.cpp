#include "study/search/fit/fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "core/math/elementary.hpp"
#include "core/text.hpp"
#include "observe/figures/figure.hpp"
#include "study/search/fit/fit_figures.hpp"
#include "study/search/fit/least_squares.hpp"
#include "study/search/fit/uncertainty.hpp"

namespace simrun::study {
namespace {

/// The pairs of variables whose correlation is a result. Among many, they are those of the first that are shared.
std::vector<std::pair<std::size_t, std::size_t>> correlated_pairs(const std::vector<Variable>& variables) {
  constexpr std::size_t max = 50;
  std::vector<std::size_t> chosen;
  for (std::size_t j = 0; j < variables.size() && chosen.size() < max; ++j) {
    if (variables.size() <= max || !variables[j].group) chosen.push_back(j);
  }
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t a = 0; a < chosen.size(); ++a) {
    for (std::size_t b = a + 1; b < chosen.size(); ++b) pairs.emplace_back(chosen[a], chosen[b]);
  }
  return pairs;
}

/// The weighted sum of squares that a constant for each output would leave. Infinite if the data do not vary.
double cost_of_means(const Observations& data) {
  std::vector<double> weights(data.outputs.size());
  std::vector<double> means(weights.size());
  double cost = 0;
  for (const Experiment& experiment : data.experiments) {
    for (const Observation& observed : experiment.values) {
      const double value = data.error == ErrorModel::log ? elementary().log(observed.value) : observed.value;
      const double deviation = value - means[observed.output];
      means[observed.output] += deviation * (observed.weight / (weights[observed.output] += observed.weight));
      cost += observed.weight * deviation * (value - means[observed.output]);
    }
  }
  return cost > 0 ? cost : infinity;
}

/// With enough digits to tell its ends apart. Nothing if it has none.
std::string interval_text(const Results& results, const std::string& name) {
  const std::optional<double> low = results.at(name + ".ci_low");
  const std::optional<double> high = results.at(name + ".ci_high");
  if (!low || !high) return "";
  int digits = 4;
  while (digits < 10 && rounded_text(*low, digits - 1) == rounded_text(*high, digits - 1)) ++digits;
  return fmt::format("(95%: {} to {})", rounded_text(*low, digits), shown(results, name + ".ci_high", digits));
}

class Fit final : public IterativeStudy {
 public:
  Fit(std::unique_ptr<ModelCache> model_cache, std::unique_ptr<ResidualEvaluator> residual_evaluator,
      std::vector<Variable> variables, const FitSettings& settings, Document whole)
      : IterativeStudy(std::move(model_cache), std::move(residual_evaluator), std::move(variables), std::move(whole)),
        residuals_(dynamic_cast<const ResidualEvaluator&>(evaluator())),
        data_(residuals_.data),
        settings_(settings),
        pairs_(correlated_pairs(variables_)) {
    std::vector<OutputVariable>& results = schema_.results;
    const std::vector<OutputVariable> best = results;
    for (const OutputVariable& each : best) results.push_back({each.name + ".se", each.term});
    std::ranges::copy(std::span(residuals_.results).subspan(residuals_.rmse_position()), std::back_inserter(results));
    for (const OutputVariable& each : best)
      results.insert(results.end(), {{each.name + ".ci_low", each.term}, {each.name + ".ci_high", each.term}});
    for (const auto& pair : pairs_) results.push_back(plain_result(correlation_name(pair)));
    for (std::size_t e = 0; has_results_by_group() && e < data_.groups.size(); ++e) {
      for (const OutputVariable& each : residuals_.run_results())
        results.push_back({each.name + "." + data_.groups[e], each.term});
    }
  }

  void run_study(StudyContext& context) const override {
    std::uint64_t trials = 0;
    FitTrial last;
    FitTrial best;
    LeastSquares problem{.max_trials = settings_.max_trials};
    problem.evaluate = [&](std::span<const double> x, bool with_jacobian) {
      last = residuals_.trial(context.origin, x, with_jacobian, context.stop_token);
      add_stats(context.report.stats, std::exchange(last.row.stats, {}));
      return std::move(last.residuals);
    };
    problem.on_trial = [&] { add_trial(context, trials++, last.row); };
    problem.on_better = [&] { best = last; };
    std::vector<double> start;
    for (const Variable& variable : variables_) {
      problem.lower.push_back(variable.lower);
      problem.upper.push_back(variable.upper);
      start.push_back(variable.start);
    }
    Solution solution = solve(problem, start);
    FitTrial kept = best;
    for (std::size_t again = 0; again + 1 < settings_.starts; ++again) {
      start = spread_point(start.size(), again);
      for (std::size_t j = 0; j < start.size(); ++j) start[j] = std::lerp(problem.lower[j], problem.upper[j], start[j]);
      Solution other = solve(problem, start);
      if (!other.is_better_than(solution)) continue;
      solution = std::move(other);
      kept = best;
    }
    if (const std::string* failure = last.row.failure_of(0); solution.x.empty() && failure != nullptr) {
      context.report.error =
          "the fit cannot start, because its run fails: " + *failure + "; give other values to 'start' from";
    } else if (!solution.has_converged) {
      const char* advice = solution.is_out_of_trials ? "raise 'max_trials', or start nearer"
                                                     : "no step helps from there, so start nearer, give more "
                                                       "'starts', or lower integrator.atol if the data are tiny";
      context.report.error = fmt::format("the fit did not converge in {} trials, with an rmse of {} so far; {}", trials,
                                         rounded_text(kept.row.results[residuals_.rmse_position()], 4), advice);
    } else {
      finalize(solution, kept, context);
    }
  }

  std::string format_summary(const Results& results) const override {
    if (!results.error.empty()) return "\n  no best values were found";
    TextTable lines = format_best(results);
    for (std::vector<std::string>& line : lines) {
      const std::string name = line.front();
      line.insert(line.begin() + 2, {"± " + shown(results, name + ".se", 2), interval_text(results, name)});
    }
    const std::size_t runs = data_.experiments.size();
    lines.push_back({"rmse", shown(results, "rmse", 4), fmt::format("over {} values", data_.value_count()),
                     runs > 1 ? fmt::format("of {} experiments", runs) : ""});
    return aligned(lines) + aligned(format_correlations(results));
  }

  void declare_figures(plot::FigureSet& figure_set) const override {
    figure_set.trace = table().trace();
    declare_fit_figures(data_, figure_set);
  }

 private:
  bool has_results_by_group() const { return !data_.by.empty() && !data_.are_results; }

  std::string correlation_name(const std::pair<std::size_t, std::size_t>& pair) const {
    return "correlation." + variables_[pair.first].name + "." + variables_[pair.second].name;
  }

  /// The few strongest.
  TextTable format_correlations(const Results& results) const {
    std::vector<const Result*> found;
    const auto first =
        std::ranges::find(results.values, pairs_.empty() ? "" : correlation_name(pairs_.front()), &Result::name);
    for (auto each = first; each != results.values.end() && found.size() < pairs_.size(); ++each)
      found.push_back(&*each);
    std::ranges::stable_sort(found, std::greater(),
                             [](const Result* each) { return std::abs(each->value.value_or(0)); });
    TextTable lines;
    for (const Result* each : found) {
      if (lines.size() < 3 && each->value) lines.push_back({each->name, shown(results, each->name, 4)});
    }
    return lines;
  }

  void finalize(const Solution& solution, const FitTrial& best, StudyContext& context) const {
    std::vector<double>& found = context.report.results;
    const std::vector<double>& x = solution.x;
    const Uncertainty uncertainty(x, solution.residuals);
    found = x;
    for (std::size_t j = 0; j < x.size(); ++j) found.push_back(uncertainty.standard_error(j));
    std::ranges::copy(std::span(best.row.results).subspan(residuals_.rmse_position()), std::back_inserter(found));
    for (std::size_t j = 0; j < x.size(); ++j)
      found.insert(found.end(), {x[j] - uncertainty.margin(j), x[j] + uncertainty.margin(j)});
    for (const auto& [a, b] : pairs_) found.push_back(uncertainty.correlation(a, b));
    for (std::size_t e = 0; has_results_by_group() && e < best.results.size(); ++e)
      std::ranges::copy(best.results[e], std::back_inserter(found));
    pass_on_messages(best.row, context.report);
    warn_of_doubts(solution, uncertainty, context.report);
    if (context.has_figures) add_fit_datasets(residuals_, x, best, context);
  }

  void warn_of_doubts(const Solution& solution, const Uncertainty& uncertainty, RunResults& report) const {
    const double noise = solution.residuals.noise;
    if (solution.cost() > cost_of_means(data_) * (1 + 1e-6) + noise * noise) {
      report.warnings.push_back({"poor_fit",
                                 "the fit is further from the data than their mean is; check their units, or start "
                                 "nearer, or give more 'starts'"});
    }
    for (const std::vector<std::size_t>& group : uncertainty.confounded) {
      std::vector<std::string> names(group.size());
      std::ranges::transform(group, names.begin(), [&](std::size_t j) { return variables_[j].name; });
      report.warnings.push_back(
          {"unidentifiable",
           names.size() == 1
               ? "the data say nothing of " + names.front() + ", which has no effect on what is matched"
               : "the data cannot tell " + listed(names) +
                     " apart, since other values would fit as well; fix one of them, or match another column"});
    }
    for (std::size_t j = 0; j < variables_.size(); ++j) {
      if (solution.x[j] == variables_[j].lower || solution.x[j] == variables_[j].upper)
        report.notes.push_back(variables_[j].name + " is at its bound, so its standard error is only a guide");
    }
  }

  const ResidualEvaluator& residuals_;
  const Observations& data_;
  FitSettings settings_;
  std::vector<std::pair<std::size_t, std::size_t>> pairs_;
};

}  // namespace

std::unique_ptr<Study> make_fit(std::unique_ptr<ModelCache> model_cache, std::unique_ptr<ResidualEvaluator> evaluator,
                                const FitSettings& settings, Document whole) {
  std::vector<Variable> variables = evaluator->variables;
  return std::make_unique<Fit>(std::move(model_cache), std::move(evaluator), std::move(variables), settings,
                               std::move(whole));
}

}  // namespace simrun::study
