#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "core/text.hpp"
#include "observe/figures/figure.hpp"
#include "observe/output_spec.hpp"
#include "study/evaluators/gradients.hpp"
#include "study/evaluators/nested.hpp"
#include "study/search/iterative_study.hpp"
#include "study/search/least_squares.hpp"
#include "study/search/observations.hpp"

namespace simrun::study {
namespace {

/// The columns of a fit's history: `rmse`, and then the runs' own results.
class ResidualEvaluator final : public MemberEvaluator {
 public:
  ResidualEvaluator(std::unique_ptr<MemberEvaluator> runs, Observations observed, std::vector<double> row_times)
      : data(std::move(observed)), times(std::move(row_times)), runs_(std::move(runs)) {
    const auto is_like_first = [&](const OutputVariable& column) {
      return column.term.dimension == data.columns.front().term.dimension;
    };
    results = runs_->results;
    results.insert(
        results.begin(),
        {"rmse", std::ranges::all_of(data.columns, is_like_first) ? data.columns.front().term : TypedExpr{}});
    const bool runs_back = times.front() > times.back();
    for (const Observations::Value& value : data.values) {
      const auto row =
          std::ranges::partition_point(times, [&](double t) { return runs_back ? t > value.time : t < value.time; });
      cells.push_back({data.columns[value.column].name, value.time,
                       static_cast<std::size_t>(row - times.begin()) * row_width() + 2 + value.column});
    }
  }

  void run(Batch& batch, const StopToken& stop_token) const override {
    for (std::size_t i = 0; i < batch.count; ++i) {
      Batch own = run_at(*runs_, batch.point(i), stop_token);
      add_rmse(own);
      std::ranges::copy(own.results, batch.results_of(i).begin());
      adopt_messages(own, batch, i);
    }
  }

  /// Turns one plain run into a member of this evaluator.
  void add_rmse(Batch& run) const {
    double sum = 0;
    for (std::size_t k = 0; k < cells.size() && run.failure_of(0) == nullptr; ++k) {
      const Gradients::Request::Cell& cell = cells[k];
      const bool is_there =
          cell.cell < run.rows.size() && same_output_time(cell.time, run.rows[cell.cell - cell.cell % row_width() + 1]);
      if (is_there) sum += std::pow(run.rows[cell.cell] - data.values[k].value, 2);
      if (is_there && !std::isfinite(run.rows[cell.cell]))
        run.add_message(0, MemberMessage::Kind::failure, "",
                        cell.column + " is not a finite number at " + data.time.name + " = " + rounded_text(cell.time) +
                            ", where there are data");
      if (!is_there)
        run.add_message(0, MemberMessage::Kind::failure, "",
                        "the run has no single row at " + data.time.name + " = " + rounded_text(cell.time) +
                            ", where there are data");
    }
    run.results.insert(run.results.begin(), run.failure_of(0) == nullptr
                                                ? std::sqrt(sum / static_cast<double>(cells.size()))
                                                : not_a_number);
    ++run.width;
  }

  /// The member, the time and the columns.
  std::size_t row_width() const { return 2 + data.columns.size(); }

  Observations data;
  std::vector<double> times;  ///< of the rows
  std::vector<Gradients::Request::Cell> cells;

 private:
  std::unique_ptr<MemberEvaluator> runs_;
};

Gradients::Request request_for(const std::vector<Variable>& variables, const ResidualEvaluator& residual_evaluator) {
  Gradients::Request request{.cells = residual_evaluator.cells, .method = Differentiator::Method::forward};
  for (const Variable& variable : variables) request.factors.push_back(variable.factor);
  return request;
}

class Fit final : public IterativeStudy {
 public:
  Fit(std::unique_ptr<ModelCache> model_cache, std::unique_ptr<ResidualEvaluator> residual_evaluator,
      const SingleRunEvaluator& runs, std::vector<Variable> variables, std::size_t max_trials, std::size_t starts,
      const Document& whole)
      : IterativeStudy(std::move(model_cache), std::move(residual_evaluator), std::move(variables), whole),
        residual_evaluator_(dynamic_cast<const ResidualEvaluator&>(evaluator())),
        gradients_(runs, this->model_cache(), request_for(variables_, residual_evaluator_)),
        max_trials_(max_trials),
        starts_(starts) {
    for (std::size_t j = 0; j < variables_.size(); ++j)
      outline_.results.push_back({outline_.results[j].name + ".se", outline_.results[j].term});
    std::ranges::copy(residual_evaluator_.results, std::back_inserter(outline_.results));
  }

  void run_study(StudyContext& context) const override {
    std::uint64_t trials = 0;
    Batch last;
    Batch best;
    LeastSquares problem{{}, {}, max_trials_, noise(), {}, [&] { best = last; }};
    problem.evaluate = [&](std::span<const double> x) {
      Gradients::Evaluation found = gradients_.at(point_at(context, x), context.stop_token);
      last = std::move(found.run);
      residual_evaluator_.add_rmse(last);
      Residuals residuals = weighted(last, found.jacobian);
      add_trial(context, trials++, last);
      return residuals;
    };
    std::vector<double> start;
    for (const Variable& variable : variables_) {
      problem.lower.push_back(variable.lower);
      problem.upper.push_back(variable.upper);
      start.push_back(variable.start);
    }
    Solution solution = solve(problem, start);
    Batch kept = best;
    for (std::size_t again = 0; again + 1 < starts_; ++again) {
      start = spread_point(start.size(), again);
      for (std::size_t j = 0; j < start.size(); ++j) start[j] = std::lerp(problem.lower[j], problem.upper[j], start[j]);
      Solution other = solve(problem, start);
      if (!other.is_better_than(solution)) continue;
      solution = std::move(other);
      kept = best;
    }
    if (const std::string* failure = last.failure_of(0); solution.x.empty() && failure != nullptr) {
      context.report.error =
          "the fit cannot start, because its run fails: " + *failure + "; give other values to 'start' from";
    } else if (!solution.has_converged) {
      const char* advice = trials >= max_trials_ * starts_ ? "raise 'max_trials', or start nearer"
                                                           : "no step helps from there, so start nearer, give more "
                                                             "'starts', or lower integrator.atol if the data are tiny";
      context.report.error = fmt::format("the fit did not converge in {} trials, with an rmse of {} so far; {}", trials,
                                         rounded_text(kept.results.front(), 4), advice);
    } else {
      finalize(solution, kept, context);
    }
  }

  std::string explain(const Results& results) const override {
    if (!results.error.empty()) return "\n  no best values were found";
    TextTable lines = explain_best(results);
    for (std::vector<std::string>& line : lines)
      line.insert(line.begin() + 2, "± " + shown(results, line.front() + ".se", 2));
    lines.push_back(
        {"rmse", shown(results, "rmse", 4), fmt::format("over {} values", residual_evaluator_.cells.size())});
    return aligned(lines);
  }

  void declare_figures(plot::FigureSet& figure_set) const override {
    const Observations& data = residual_evaluator_.data;
    figure_set.trace = table().trace();
    for (std::size_t k = 0; k < std::min<std::size_t>(data.columns.size(), 6); ++k) {
      const std::string& name = data.columns[k].name;
      Dataset& measured = figure_set.datasets.emplace_back(
          Dataset{"measured " + name, {heading_of(data.time), heading_of(data.columns[k])}});
      for (const Observations::Value& value : data.values) {
        if (value.column == k) measured.cells.insert(measured.cells.end(), {value.time, value.value});
      }
      const plot::Layer points{.mark = plot::Mark::points,
                               .x = data.time.name,
                               .y = name,
                               .label = "data",
                               .ink = plot::ColourRole::strong,
                               .source = measured.name};
      figure_set.figures.push_back(
          {name, {{.x = data.time.name, .y = name, .label = "fit", .source = "fitted"}, points}});
    }
    figure_set.figures.push_back({"rmse in each trial",
                                  {{.mark = plot::Mark::points, .x = "member", .y = "rmse", .flag = "outcome"}},
                                  {.label = "trial"},
                                  {.log = true}});
  }

 private:
  static ColumnInfo heading_of(const OutputVariable& column) {
    return {.name = column.name, .dimension = column.term.dimension};
  }

  /// The weighted sum of squares that a constant for each column would leave. Infinite if the data do not vary.
  double cost_of_means() const {
    std::vector<double> weights(residual_evaluator_.data.columns.size());
    std::vector<double> means(weights.size());
    double cost = 0;
    for (const Observations::Value& value : residual_evaluator_.data.values) {
      const double deviation = value.value - means[value.column];
      means[value.column] += deviation * (value.weight / (weights[value.column] += value.weight));
      cost += value.weight * deviation * (value.value - means[value.column]);
    }
    return cost > 0 ? cost : infinity;
  }

  double noise() const {
    double sum = 0;
    for (const Observations::Value& value : residual_evaluator_.data.values)
      sum += value.weight * value.value * value.value;
    return 1e-7 * std::sqrt(sum);
  }

  Residuals weighted(Batch& run, const std::vector<double>& jacobian) const {
    if (run.failure_of(0) == nullptr && !all_finite(jacobian.data(), jacobian.size()))
      run.add_message(0, MemberMessage::Kind::failure, "", "its derivatives have no value");
    if (run.failure_of(0) != nullptr) return {};
    Residuals residuals{{}, jacobian};
    for (std::size_t k = 0; k < residual_evaluator_.cells.size(); ++k) {
      const double root = std::sqrt(residual_evaluator_.data.values[k].weight);
      residuals.values.push_back(
          root * (run.rows[residual_evaluator_.cells[k].cell] - residual_evaluator_.data.values[k].value));
      for (double& derivative : std::span(residuals.jacobian).subspan(k * variables_.size(), variables_.size()))
        derivative *= root;
    }
    return residuals;
  }

  void finalize(const Solution& solution, const Batch& best, StudyContext& context) const {
    RunResults& report = context.report;
    const Uncertainty uncertainty = uncertainty_of(solution);
    for (const std::vector<double>* part : {&solution.x, &uncertainty.standard_errors, &best.results})
      report.results.insert(report.results.end(), part->begin(), part->end());
    pass_on_messages(best, report);
    if (solution.cost() > cost_of_means() * (1 + 1e-6) + noise() * noise()) {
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
    Dataset& fitted = context.datasets.emplace_back(
        Dataset{"fitted", {{"member"}, heading_of(residual_evaluator_.data.time)}, best.rows});
    std::ranges::transform(residual_evaluator_.data.columns, std::back_inserter(fitted.headings), heading_of);
  }

  const ResidualEvaluator& residual_evaluator_;
  Gradients gradients_;
  std::size_t max_trials_;
  std::size_t starts_;
};

class FitPlan final : public SearchPlan {
 public:
  FitPlan(StudyBuildContext& build_context, const ConfigNode& fit)
      : entry_(fit), needs_stop_(build_context.has_opened()) {
    variables = read_variables(build_context, fit["over"]);
    max_trials_ = static_cast<std::size_t>(build_context.reader.number(fit["max_trials"]));
    starts_ = static_cast<std::size_t>(build_context.reader.number(fit["starts"]));
    if (starts_ > 1 && std::ranges::any_of(variables, [](const Variable& v) { return std::isinf(v.upper - v.lower); }))
      fit["starts"].fail("spreads over the bounds, so every path needs 'min' and 'max'");
    data_ = read_observations(build_context, fit, !needs_stop_);
    if (data_.values.size() < std::max<std::size_t>(variables.size(), 1))
      fit["file"].fail(
          fmt::format("has {} values to match, which are too few for {} paths", data_.values.size(), variables.size()));
    const TimeSpan span{build_context.plan().model->outline().span.start, data_.last_time};
    for (const Observations::Value& value : data_.values) times_.push_back(value.time);
    // These make the curve of the picture smooth.
    constexpr int extra_rows = 200;
    for (int k = 0; k < extra_rows && data_.time.name != "n"; ++k)
      times_.push_back(std::lerp(span.start, span.stop, k / (extra_rows - 0.618)));
    times_ = in_run_order(std::move(times_), span);
  }

  bool reads_rows() const override { return true; }

  Document trial_scenario(Document run) const override {
    Json at = Json::array();
    for (const double time : times_) at.append(Json(time));
    Json columns = Json::array();
    for (const OutputVariable& column : data_.columns) columns.append(Json(column.name));
    run.root.set("output", Json::object({{"at", std::move(at)}, {"columns", std::move(columns)}}));
    if (needs_stop_) run.set("time.stop", Json(data_.last_time));
    return run;
  }

  std::unique_ptr<Study> make(BuildContext& /*reader*/, std::unique_ptr<ModelCache> model_cache,
                              std::unique_ptr<MemberEvaluator> evaluator, const SingleRunEvaluator* runs,
                              const Document& whole) override {
    if (std::ranges::count(runs->results, "rmse", &OutputVariable::name) > 0)
      entry_.fail("gives the result 'rmse'; choose another name for that measure");
    if (model_cache->columns().size() != 1 + data_.columns.size())
      entry_.fail("needs a model whose table has one row for each time");
    Document runnable = whole;
    if (needs_stop_) runnable.set("time.stop", Json(data_.last_time));
    auto residual_evaluator = std::make_unique<ResidualEvaluator>(std::move(evaluator), data_, times_);
    return std::make_unique<Fit>(std::move(model_cache), std::move(residual_evaluator), *runs, variables, max_trials_,
                                 starts_, runnable);
  }

 private:
  ConfigNode entry_;
  bool needs_stop_;
  std::size_t max_trials_ = 0;
  std::size_t starts_ = 1;
  Observations data_;
  std::vector<double> times_;
};

}  // namespace

FieldSchema fit_field() {
  const FieldSchemas search{
      variables_field(false), starts_field(),
      field::whole("max_trials", "The most runs for each start.").between(1, 1e8).with_default(1000)};
  return field::object("fit", observation_fields() + search,
                       "Finds the values that bring columns of the model nearest to a table, by least squares.");
}

std::unique_ptr<SearchPlan> read_fit(StudyBuildContext& build_context, const ConfigNode& fit) {
  return std::make_unique<FitPlan>(build_context, fit);
}

}  // namespace simrun::study
