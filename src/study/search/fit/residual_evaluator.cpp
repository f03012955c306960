#include "study/search/fit/residual_evaluator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "core/math/elementary.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "observe/output_spec.hpp"
#include "study/evaluators/nested.hpp"
#include "study/search/fit/formula.hpp"

namespace simrun::study {
namespace {

Json table_of(const std::vector<double>& times, const std::vector<std::string>& columns) {
  Json at = Json::array();
  for (const double time : times) at.append(Json(time));
  Json names = Json::array();
  for (const std::string& column : columns) names.append(Json(column));
  return Json::object({{"at", std::move(at)}, {"columns", std::move(names)}});
}

/// Keeps one message of each kind and topic, and says which experiment it is about.
void adopt_new_messages(const Batch& run, const std::string& experiment, Batch& row) {
  for (const MemberMessage& message : run.messages) {
    const auto is_like = [&](const MemberMessage& other) {
      return other.kind == message.kind && other.topic == message.topic;
    };
    const bool is_general = experiment.empty() || message.kind == MemberMessage::Kind::note;
    if (experiment.empty() || std::ranges::none_of(row.messages, is_like))
      row.add_message(0, message.kind, message.topic, (is_general ? "" : "for " + experiment + ", ") + message.message);
  }
}

}  // namespace

Document with_span(Document run, const Observations& data, const Experiment& experiment) {
  if (data.sets_start) run.set("time.start", Json(experiment.span.start));
  if (data.sets_stop) run.set("time.stop", Json(experiment.span.stop));
  return run;
}

ResidualEvaluator::ResidualEvaluator(BuildContext& reader, const ModelCache& like, Document run, Observations observed,
                                     std::vector<Variable> fitted)
    : data(std::move(observed)),
      variables(std::move(fitted)),
      like_(like),
      run_(std::move(run)),
      variables_of_(data.groups.size()) {
  std::vector<double> start;
  for (std::size_t j = 0; j < variables.size(); ++j) {
    const Variable& variable = variables[j];
    start.push_back(variable.start);
    if (variable.group.value_or(0) == 0) factors_.push_back(variable.factor);
    if (variable.group) results.push_back({variable.name, like.factors()[variable.factor].kind});
    for (std::size_t group = 0; group < variables_of_.size(); ++group) {
      if (variable.group.value_or(group) == group) variables_of_[group].push_back(j);
    }
  }
  const TypedExpr& first = data.outputs.front().term;
  const auto is_like_first = [&](const OutputVariable& output) { return output.term.dimension == first.dimension; };
  results.push_back({"rmse", std::ranges::all_of(data.outputs, is_like_first) ? first : TypedExpr{}});
  std::ranges::copy(run_results(), std::back_inserter(results));

  for (const Experiment& experiment :
       std::span(data.experiments).first(data.are_results ? 1 : data.experiments.size())) {
    std::vector<Reading> readings;
    readings.reserve(experiment.values.size());
    for (const Observation& value : experiment.values) readings.push_back({value.output, value.time});
    predictors_.push_back(
        make_predictor(experiment, std::move(readings), point_of(experiment, like.origin(), start), &reader));
  }
}

std::vector<double> ResidualEvaluator::point_of(const Experiment& experiment, Point origin,
                                                std::span<const double> x) const {
  std::vector<double> point(origin.begin(), origin.end());
  for (const auto& [factor, value] : experiment.settings) point[factor] = value;
  for (const std::size_t j : variables_of_[experiment.group]) point[variables[j].factor] = x[j];
  return point;
}

std::unique_ptr<Predictor> ResidualEvaluator::make_predictor(const Experiment& experiment,
                                                             std::vector<Reading> readings, Point point,
                                                             BuildContext* reader) const {
  const std::vector<std::string> outputs = names_of(data.outputs);
  const bool reads_formula = !data.are_results && is_formula(*like_.last_discovered().model);
  std::vector<double> times;
  Document run = with_span(run_, data, experiment);
  if (!data.are_results) {
    for (std::size_t i = 0; i < readings.size() && !reads_formula; ++i) times.push_back(readings[i].time);
    times = in_run_order(std::move(times), experiment.span);
    run.root.set("output", table_of(times, outputs));
  }
  std::unique_ptr<ModelCache> model_cache = like_.for_scenario(std::move(run));
  const CompiledScenario& sample = model_cache->discover_outputs(point);
  for (const std::string& file : sample.input_files) {
    if (reader != nullptr && std::ranges::count(run_.files, file) + std::ranges::count(reader->data_files, file) == 0)
      reader->data_files.push_back(file);
  }
  Predictor::Setup setup{std::move(model_cache), sample, outputs, std::move(readings), factors_};
  if (data.are_results) return result_predictor(std::move(setup));
  return reads_formula ? formula_predictor(std::move(setup)) : column_predictor(std::move(setup), times);
}

std::pair<double, double> ResidualEvaluator::residual(const Observation& observed, double predicted) const {
  const double root = std::sqrt(observed.weight);
  if (data.error == ErrorModel::log) return {root * elementary().log(predicted / observed.value), root / predicted};
  return {root * (predicted - observed.value), root};
}

std::string ResidualEvaluator::fault_of(const Experiment& experiment, const Prediction& prediction) const {
  for (std::size_t k = 0; k < experiment.values.size(); ++k) {
    const Observation& observed = experiment.values[k];
    const double value = prediction.values[data.are_results ? observed.output : k];
    if (std::isfinite(value) && (data.error != ErrorModel::log || value > 0)) continue;
    const std::string where = data.are_results ? ""
                                               : fmt::format(" at {} = {}, where there are data", data.time.name,
                                                             rounded_text(observed.time));
    const std::string& name = data.outputs[observed.output].name;
    if (std::isfinite(value))
      return fmt::format("{} is {}{}, and that has no logarithm", name, rounded_text(value), where);
    return fmt::format("{} {}{}", name, data.are_results ? "has no value" : "is not a finite number", where);
  }
  return "";
}

void ResidualEvaluator::add_residuals(const Experiment& experiment, const Prediction& prediction,
                                      std::span<const double> x, FitTrial& trial) const {
  Residuals& residuals = trial.residuals;
  residuals.rank_tolerance = std::max(residuals.rank_tolerance, prediction.rank_tolerance);
  for (std::size_t k = 0; k < experiment.values.size(); ++k) {
    const std::size_t reading = data.are_results ? experiment.values[k].output : k;
    const double value = prediction.values[reading];
    const auto [weighted, slope] = residual(experiment.values[k], value);
    trial.predicted.push_back(value);
    residuals.values.push_back(weighted);
    if (prediction.jacobian.empty()) continue;
    const std::size_t row = residuals.jacobian.size();
    residuals.jacobian.resize(row + x.size());
    // Terms that cancel leave their roundings behind, and each is about as large as x times the derivative by x.
    double noise = prediction.accuracy * std::abs(slope * value);
    for (std::size_t f = 0; f < factors_.size(); ++f) {
      const std::size_t j = variables_of_[experiment.group][f];
      residuals.jacobian[row + j] = slope * prediction.jacobian[reading * factors_.size() + f];
      noise += 4 * epsilon * std::abs(residuals.jacobian[row + j] * x[j]);
    }
    residuals.noise += noise * noise;
  }
}

void ResidualEvaluator::add_results(std::size_t experiment, const Batch& run, FitTrial& trial) const {
  const std::vector<OutputVariable>& own = predictor_of(experiment).model_cache().results();
  std::vector<double>& found = trial.results.emplace_back();
  for (std::size_t k = 0; k < run_results().size(); ++k) {
    // An experiment whose arrays have other sizes has other results.
    const std::string& name = run_results()[k].name;
    const std::size_t position =
        k < own.size() && own[k].name == name
            ? k
            : static_cast<std::size_t>(std::ranges::find(own, name, &OutputVariable::name) - own.begin());
    found.push_back(position < own.size() ? run.results[position] : not_a_number);
    double& agreed = trial.row.results[rmse_position() + 1 + k];
    agreed = experiment == 0 || agreed == found.back() ? found.back() : not_a_number;
  }
}

FitTrial ResidualEvaluator::trial(Point origin, std::span<const double> x, bool with_jacobian,
                                  const StopToken& stop_token) const {
  std::vector<Prediction> predictions(data.experiments.size());
  parallel_for(predictions.size(), [&](std::size_t e) {
    predictions[e] = predictor_of(e).at(point_of(data.experiments[e], origin, x), with_jacobian, stop_token);
  });

  FitTrial trial;
  Batch& row = trial.row;
  row.reset(0, 1, origin.size(), results.size());
  row.points = point_of(data.experiments.front(), origin, x);
  for (std::size_t j = 0, column = 0; j < x.size(); ++j) {
    if (variables[j].group) row.results[column++] = x[j];
  }
  double squares = 0;
  for (std::size_t e = 0; e < predictions.size(); ++e) {
    const Experiment& experiment = data.experiments[e];
    Batch& run = predictions[e].run;
    const std::string fault = run.failure_of(0) == nullptr ? fault_of(experiment, predictions[e]) : "";
    if (!fault.empty()) run.add_message(0, MemberMessage::Kind::failure, "", fault);
    adopt_new_messages(run, data.name_of(experiment), row);
    add_stats(row.stats, run.stats);
    add_results(e, run, trial);
    if (row.failure_of(0) != nullptr) continue;
    add_residuals(experiment, predictions[e], x, trial);
    const std::span<const double> predicted = std::span(trial.predicted).last(experiment.values.size());
    for (std::size_t k = 0; k < predicted.size(); ++k)
      squares += (predicted[k] - experiment.values[k].value) * (predicted[k] - experiment.values[k].value);
  }

  Residuals& residuals = trial.residuals;
  residuals.noise = std::sqrt(residuals.noise);
  if (row.failure_of(0) == nullptr && !std::isfinite(sum_of_squares(residuals.values)))
    row.add_message(0, MemberMessage::Kind::failure, "", "it is so far from the data that the squares overflow");
  if (row.failure_of(0) == nullptr && !std::isfinite(residuals.noise))
    row.add_message(0, MemberMessage::Kind::failure, "", "its derivatives have no value");
  if (row.failure_of(0) != nullptr) {
    residuals = {};
  } else {
    row.results[rmse_position()] = std::sqrt(squares / static_cast<double>(trial.predicted.size()));
  }
  return trial;
}

void ResidualEvaluator::run(Batch& batch, const StopToken& stop_token) const {
  for (std::size_t i = 0; i < batch.count; ++i) {
    std::vector<double> x;
    x.reserve(variables.size());
    for (const Variable& variable : variables) x.push_back(batch.point(i)[variable.factor]);
    const Batch row = trial(batch.point(i), x, false, stop_token).row;
    std::ranges::copy(row.results, batch.results_of(i).begin());
    adopt_messages(row, batch, i);
  }
}

std::vector<double> ResidualEvaluator::curve(std::size_t experiment, Point origin, std::span<const double> x,
                                             const StopToken& stop_token) const {
  const Experiment& own = data.experiments[experiment];
  const auto [first, last] = std::ranges::minmax(own.values, {}, &Observation::time);
  const TimeSpan& span = own.span;
  const double end = span.direction() > 0 ? last.time : first.time;
  std::vector<double> times{end};
  // The odd spacing keeps the times off round numbers, where events are.
  constexpr int count = 300;
  for (int k = 0; k < count; ++k) {
    const double time = std::lerp(span.start, end, k / (count - 0.618));
    times.push_back(data.time.name == "n" ? std::floor(time) : time);
  }
  times = in_run_order(std::move(times), span);
  std::vector<Reading> readings;
  for (const double time : times) {
    for (std::size_t k = 0; k < data.outputs.size(); ++k) readings.push_back({k, time});
  }
  const std::vector<double> point = point_of(own, origin, x);
  const std::vector<double> values = make_predictor(own, readings, point, nullptr)->at(point, false, stop_token).values;
  std::vector<double> cells;
  for (std::size_t i = 0; i < values.size() - values.size() % data.outputs.size(); ++i) {
    if (readings[i].output == 0) cells.push_back(readings[i].time);
    cells.push_back(std::isfinite(values[i]) ? values[i] : not_a_number);
  }
  return cells;
}

}  // namespace simrun::study
