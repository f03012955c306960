#include "models/actors/analyses/report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace simrun::models::actors {
namespace {

TypedExpr of_dimension(const Dimension& dimension) { return {.dimension = dimension, .has_units = true}; }

void add_actor_columns(ReferenceFrame frame, const std::string& prefix, std::vector<OutputVariable>& columns) {
  const TypedExpr length = of_dimension(dimensions::length);
  const TypedExpr across = frame == ReferenceFrame::globe ? TypedExpr{} : length;
  const std::array terms{across, across, length, of_dimension(dimensions::speed), of_dimension(dimensions::none)};
  const auto names = actor_column_names(frame);
  for (std::size_t k = 0; k < columns_of_actor; ++k) columns.push_back({prefix + names[k], terms[k]});
}

/// The count, the first entry, the last exit and the time spent.
std::array<double, 4> spells_of(const std::vector<double>& changes, double end) {
  double duration = 0;
  for (std::size_t i = 0; i < changes.size(); i += 2)
    duration += (i + 1 < changes.size() ? changes[i + 1] : end) - changes[i];
  const std::size_t exits = changes.size() / 2;
  return {static_cast<double>(changes.size() - exits), changes.empty() ? not_a_number : changes.front(),
          exits == 0 ? not_a_number : changes[2 * exits - 1], duration};
}

constexpr std::array analysis_events{".enter", ".leave", ".closest"};

}  // namespace

std::vector<OutputVariable> columns_of(const Scene& scene) {
  std::vector<OutputVariable> columns{{"t", {.dimension = dimensions::time}}};
  for (const PairAnalysis& analysis : scene.analyses)
    columns.push_back({analysis.name, of_dimension(analysis.dimension())});
  for (const Actor& actor : scene.actors) add_actor_columns(scene.frame, actor.name + ".", columns);
  if (scene.actors.size() == 1) add_actor_columns(scene.frame, "", columns);
  return columns;
}

std::vector<OutputVariable> result_names(const Scene& scene) {
  const TypedExpr time = of_dimension(dimensions::time);
  std::vector<OutputVariable> results{{"finish_time", time}};
  for (const PairAnalysis& analysis : scene.analyses) {
    const std::string& name = analysis.name;
    const TypedExpr value = of_dimension(analysis.dimension());
    results.insert(
        results.end(),
        {{name + ".min", value}, {name + ".min_time", time}, {name + ".max", value}, {name + ".max_time", time}});
    if (!analysis.has_condition()) continue;
    results.insert(results.end(), {{name + ".count", of_dimension(dimensions::none)},
                                   {name + ".enter_time", time},
                                   {name + ".leave_time", time},
                                   {name + ".duration", time}});
  }
  for (const Actor& actor : scene.actors)
    results.insert(results.end(),
                   {{actor.name + ".finish_time", time}, {actor.name + ".distance", of_dimension(dimensions::length)}});
  return results;
}

std::vector<double> result_values(const Scene& scene, std::span<const AnalysisResult> analysis_results) {
  const auto if_reached = [&](double time) { return time <= scene.end ? time : not_a_number; };
  std::vector<double> values{if_reached(scene.finish_time)};
  for (std::size_t i = 0; i < analysis_results.size(); ++i) {
    const AnalysisResult& found = analysis_results[i];
    values.insert(values.end(), {found.lowest.value, found.lowest.time, found.highest.value, found.highest.time});
    if (scene.analyses[i].has_condition())
      std::ranges::copy(spells_of(found.changes, scene.end), std::back_inserter(values));
  }
  for (const Actor& actor : scene.actors) {
    RouteCursor cursor(scene.frame, actor);
    const double before = cursor.at(scene.start).travelled;
    values.insert(values.end(), {if_reached(actor.finish_time()), cursor.at(scene.end).travelled - before});
  }
  return values;
}

std::vector<ColumnInfo> event_headings(const Scene& scene) {
  ColumnInfo event{"event"};
  for (const Actor& actor : scene.actors) event.labels.push_back(actor.name + ".arrive");
  for (const PairAnalysis& analysis : scene.analyses) {
    for (const char* what : analysis_events) event.labels.push_back(analysis.name + what);
  }
  const auto names = actor_column_names(scene.frame);
  return {{"t"}, event, {"value"}, {names[0]}, {names[1]}, {names[2]}};
}

std::vector<EventRow> event_rows(const Scene& scene, std::span<const AnalysisResult> analysis_results) {
  std::vector<EventRow> rows;
  SceneEvaluator evaluator(scene);
  const auto add = [&](double time, double label, double value, std::size_t actor) {
    const GeodeticPosition& position = evaluator.pose(actor, time).position;
    rows.push_back({time, label, value, position[0], position[1], position[2]});
  };
  double label = 0;
  for (std::size_t a = 0; a < scene.actors.size(); ++a, ++label) {
    const std::vector<double>& arrivals = scene.actors[a].arrivals;
    for (std::size_t i = 1; i < arrivals.size(); ++i) {
      if (arrivals[i] >= scene.start) add(arrivals[i], label, static_cast<double>(i), a);
    }
  }
  for (std::size_t i = 0; i < analysis_results.size(); ++i, label += analysis_events.size()) {
    const PairAnalysis& analysis = scene.analyses[i];
    const TimeSpan span = scene.span_of(analysis);
    for (std::size_t k = 0; k < analysis_results[i].changes.size(); ++k) {
      const double time = analysis_results[i].changes[k];
      const double leaves = k % 2 == 0 ? 0 : 1;
      const double metric_value =
          time == span.start || time == span.stop ? evaluator.value(1 + i, time) : analysis.threshold;
      add(time, label + leaves, analysis.kind == PairAnalysis::Kind::truth ? 1 - leaves : metric_value, analysis.first);
    }
    for (const MetricSample& approach : analysis_results[i].closest)
      add(approach.time, label + 2, approach.value, analysis.first);
  }
  std::ranges::stable_sort(rows, {}, [](const EventRow& row) { return row[0]; });
  return rows;
}

std::vector<Warning> presence_warnings(const Scene& scene, std::span<const AnalysisResult> analysis_results) {
  std::vector<Warning> warnings;
  for (std::size_t i = 0; i < analysis_results.size(); ++i) {
    const PairAnalysis& analysis = scene.analyses[i];
    std::vector<std::pair<std::string, double>> findings;
    if (analysis.kind == PairAnalysis::Kind::length) findings.emplace_back("is least", analysis_results[i].lowest.time);
    for (std::size_t k = 0; k < analysis_results[i].changes.size(); k += 2)
      findings.emplace_back("begins to hold", analysis_results[i].changes[k]);
    const auto warn_of = [&](const Actor& actor) {
      const auto found = std::ranges::find_if(findings, [&](const auto& finding) {
        const double time = finding.second;
        return (time > actor.finish_time() && !same_output_time(time, actor.finish_time())) ||
               (actor.is_recorded && time < actor.arrivals.front());
      });
      if (!actor.is_presence_assumed || found == findings.end()) return false;
      const bool is_late = found->second > actor.finish_time();
      warnings.push_back(
          {"finished_actor",
           fmt::format(
               R"({} {} at t = {} s, but {} {} at {} s, and is taken to stand there; give it "present": "while_moving", or "always" if that is meant)",
               analysis.name, found->first, rounded_text(found->second), actor.name,
               is_late ? "reached its last point" : "is first recorded",
               rounded_text(is_late ? actor.finish_time() : actor.arrivals.front()))});
      return true;
    };
    if (!warn_of(scene.actors[analysis.first])) warn_of(scene.actors[analysis.second]);
  }
  return warnings;
}

}  // namespace simrun::models::actors
