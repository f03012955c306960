#include "study/search/fit/fit_figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "observe/figures/figure.hpp"

namespace simrun::study {
namespace {

constexpr std::size_t max_drawn_outputs = 6;
constexpr std::size_t max_drawn_experiments = 100;

ColumnInfo heading_of(const OutputVariable& column) {
  return {.name = column.name, .dimension = column.term.dimension};
}

std::span<const OutputVariable> drawn_outputs(const Observations& data) {
  return std::span(data.outputs).first(std::min(data.outputs.size(), max_drawn_outputs));
}

/// Where results are matched, an experiment is a single point, and has no panel.
std::size_t panel_count(const Observations& data) {
  return data.are_results ? 0 : std::min(data.experiments.size(), max_drawn_experiments);
}

void declare_panel(const Observations& data, std::size_t e, std::size_t k, plot::FigureSet& figure_set) {
  const Experiment& experiment = data.experiments[e];
  const std::string& name = data.outputs[k].name;
  Dataset measured{fmt::format("measured {} {}", e, k), {heading_of(data.time), heading_of(data.outputs[k])}};
  for (const Observation& value : experiment.values) {
    if (value.output == k) measured.cells.insert(measured.cells.end(), {value.time, value.value});
  }
  if (measured.cells.empty()) return;
  const plot::Layer fitted{.x = data.time.name, .y = name, .label = "fit", .source = fmt::format("fitted {}", e)};
  const plot::Layer points{.mark = plot::Mark::points,
                           .x = data.time.name,
                           .y = name,
                           .label = "data",
                           .colour_role = plot::ColourRole::strong,
                           .source = measured.name};
  const std::string whose = data.name_of(experiment);
  figure_set.figures.push_back({whose.empty() ? name : name + ", " + whose, {fitted, points}});
  figure_set.datasets.push_back(std::move(measured));
}

void declare_residuals(const Observations& data, const std::string& name, plot::FigureSet& figure_set) {
  plot::Layer points{.mark = plot::Mark::points, .x = "fitted", .y = "measured", .source = "residuals " + name};
  if (data.groups.size() > 1) points.group = "experiment";
  if (data.are_results) {
    const plot::Layer equal{
        .x = "fitted", .y = "fitted", .colour_role = plot::ColourRole::faint, .source = points.source};
    figure_set.figures.push_back({name + ", measured against fitted", {equal, points}, {}, {.label = "measured"}});
  } else {
    points.x = data.time.name;
  }
  points.y = "residual";
  const plot::Layer zero{
      .mark = plot::Mark::rules, .y = "residual", .colour_role = plot::ColourRole::faint, .source = "zero"};
  const char* label = data.error == ErrorModel::relative ? "(data - fit)/data" : "data - fit";
  figure_set.figures.push_back(
      {"Residuals of " + name, {zero, points}, {}, {.label = data.error == ErrorModel::log ? "log(data/fit)" : label}});
}

/// They are on the scale of the error model, and not weighted.
Dataset residuals_of(const ResidualEvaluator& evaluator, std::size_t k, const FitTrial& best) {
  const Observations& data = evaluator.data;
  const std::optional<Dimension> dimension = data.outputs[k].term.dimension;
  Dataset rows{"residuals " + data.outputs[k].name,
               {heading_of(data.time),
                {"experiment", data.groups},
                {.name = "fitted", .dimension = dimension},
                {.name = "measured", .dimension = dimension},
                {.name = "residual", .dimension = data.error == ErrorModel::constant ? dimension : dimensions::none}}};
  auto next = best.predicted.begin();
  for (const Experiment& experiment : data.experiments) {
    for (Observation value : experiment.values) {
      const double predicted = *next++;
      if (value.output != k) continue;
      value.weight = data.error == ErrorModel::relative ? 1 / (value.value * value.value) : 1;
      rows.cells.insert(rows.cells.end(), {value.time, static_cast<double>(experiment.group), predicted, value.value,
                                           -evaluator.residual(value, predicted).first});
    }
  }
  return rows;
}

}  // namespace

void declare_fit_figures(const Observations& data, plot::FigureSet& figure_set) {
  for (std::size_t k = 0; k < drawn_outputs(data).size(); ++k) {
    for (std::size_t e = 0; e < panel_count(data); ++e) declare_panel(data, e, k, figure_set);
  }
  for (const OutputVariable& output : drawn_outputs(data)) declare_residuals(data, output.name, figure_set);
  figure_set.datasets.push_back({"zero", {{"residual"}}, {0}});
  figure_set.figures.push_back({"rmse in each trial",
                                {{.mark = plot::Mark::points, .x = "member", .y = "rmse", .flag = "outcome"}},
                                {.label = "trial"},
                                {.log = true}});
}

void add_fit_datasets(const ResidualEvaluator& evaluator, std::span<const double> x, const FitTrial& best,
                      StudyContext& context) {
  const Observations& data = evaluator.data;
  for (std::size_t e = 0; e < panel_count(data); ++e) {
    Dataset& fitted = context.datasets.emplace_back(Dataset{fmt::format("fitted {}", e),
                                                            {heading_of(data.time)},
                                                            evaluator.curve(e, context.origin, x, context.stop_token)});
    std::ranges::transform(data.outputs, std::back_inserter(fitted.headings), heading_of);
  }
  for (std::size_t k = 0; k < drawn_outputs(data).size(); ++k)
    context.datasets.push_back(residuals_of(evaluator, k, best));
}

}  // namespace simrun::study
