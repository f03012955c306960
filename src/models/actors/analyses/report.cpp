#include "models/actors/analyses/report.hpp"

#include <algorithm>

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
  for (const Analysis& analysis : scene.analyses)
    columns.push_back({analysis.name, of_dimension(analysis.dimension())});
  for (const Actor& actor : scene.actors) add_actor_columns(scene.frame, actor.name + ".", columns);
  if (scene.actors.size() == 1) add_actor_columns(scene.frame, "", columns);
  return columns;
}

std::vector<OutputVariable> result_names(const Scene& scene) {
  const TypedExpr time = of_dimension(dimensions::time);
  std::vector<OutputVariable> results{{"finish_time", time}};
  for (const Analysis& analysis : scene.analyses) {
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
  for (const Analysis& analysis : scene.analyses) {
    for (const char* what : analysis_events) event.labels.push_back(analysis.name + what);
  }
  return {{"t"}, event, {"value"}};
}

std::vector<std::array<double, 3>> event_rows(const Scene& scene, std::span<const AnalysisResult> analysis_results) {
  std::vector<std::array<double, 3>> rows;
  double label = 0;
  for (const Actor& actor : scene.actors) {
    for (std::size_t i = 1; i < actor.arrivals.size(); ++i) {
      if (actor.arrivals[i] >= scene.start) rows.push_back({actor.arrivals[i], label, static_cast<double>(i)});
    }
    ++label;
  }
  SceneEvaluator evaluator(scene);
  for (std::size_t i = 0; i < analysis_results.size(); ++i, label += analysis_events.size()) {
    const Analysis& analysis = scene.analyses[i];
    for (std::size_t k = 0; k < analysis_results[i].changes.size(); ++k) {
      const double time = analysis_results[i].changes[k];
      const double leaves = k % 2 == 0 ? 0 : 1;
      const double metric_value = time == scene.start ? evaluator.value(1 + i, time) : analysis.threshold;
      rows.push_back({time, label + leaves, analysis.kind == Analysis::Kind::truth ? 1 - leaves : metric_value});
    }
    for (const MetricSample& approach : analysis_results[i].closest)
      rows.push_back({approach.time, label + 2, approach.value});
  }
  std::ranges::stable_sort(rows, {}, [](const std::array<double, 3>& row) { return row[0]; });
  return rows;
}

}  // namespace simrun::models::actors
