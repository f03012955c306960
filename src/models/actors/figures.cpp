#include "models/actors/figures.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "models/actors/analyses/geofence.hpp"
#include "models/actors/table.hpp"
#include "observe/figures/figure.hpp"

namespace simrun::models::actors {
namespace {

std::size_t analyses_drawn(const Scene& scene) { return std::min<std::size_t>(scene.analyses.size(), 6); }

bool changes_altitude(const Actor& actor) {
  return std::ranges::any_of(actor.legs, [](const RouteLeg& leg) { return leg.from[2] != leg.to[2]; });
}

Dataset fences_of(const Scene& scene, const std::vector<ColumnInfo>& coordinates) {
  constexpr std::size_t enough_corners = 20'000;
  Dataset fences{"fences", coordinates};
  for (const Analysis& analysis : scene.analyses) {
    if (!analysis.fence) continue;
    const std::vector<GeodeticPosition>& outline = analysis.fence->outline();
    for (std::size_t i = 0; i < outline.size(); i += 1 + outline.size() / enough_corners)
      fences.cells.insert(fences.cells.end(), {outline[i][0], outline[i][1]});
    fences.cells.insert(fences.cells.end(), {not_a_number, not_a_number});
  }
  return fences;
}

plot::Figure figure_of(const Analysis& analysis) {
  const bool is_truth = analysis.kind == Analysis::Kind::truth;
  plot::Figure figure{
      .title = analysis.name,
      .layers = {{.mark = is_truth ? plot::Mark::steps : plot::Mark::line, .x = "t", .y = analysis.name}}};
  if (is_truth) figure.y = {.least = -0.05, .most = 1.05};
  if (!is_truth && analysis.kind != Analysis::Kind::length) figure.y.unit = "deg";
  if (is_truth || !analysis.has_condition()) return figure;
  figure.layers.push_back({.mark = plot::Mark::rules,
                           .y = analysis.name,
                           .ink = plot::ColourRole::faint,
                           .dashed = true,
                           .source = analysis.name + ".threshold"});
  return figure;
}

}  // namespace

std::size_t actors_drawn(const Scene& scene) { return std::min<std::size_t>(scene.actors.size(), 1000); }

void declare_scene_figures(const Scene& scene, plot::FigureSet& figure_set) {
  const bool is_globe = scene.frame == ReferenceFrame::globe;
  const auto names = actor_column_names(scene.frame);
  std::vector<ColumnInfo> coordinates{{names[0]}, {names[1]}};
  for (ColumnInfo& heading : coordinates) heading.dimension = is_globe ? dimensions::none : dimensions::length;
  figure_set.trace = {{.name = "t", .dimension = dimensions::time},
                      {"actor", names_of(std::span(scene.actors).first(actors_drawn(scene)))},
                      coordinates[0],
                      coordinates[1],
                      {.name = names[2], .dimension = dimensions::length}};

  const std::string& x = names[is_globe ? 1 : 0];
  const std::string& y = names[is_globe ? 0 : 1];
  plot::Figure map{.title = "Tracks",
                   .frame = is_globe ? plot::Frame::globe : plot::Frame::equal,
                   .sprite = plot::Sprite{.x = x, .y = y, .group = "actor"}};
  if (Dataset fences = fences_of(scene, coordinates); !fences.cells.empty()) {
    map.layers.push_back(
        {.mark = plot::Mark::shapes, .x = x, .y = y, .ink = plot::ColourRole::faint, .source = fences.name});
    figure_set.datasets.push_back(std::move(fences));
  }
  map.layers.push_back({.x = x, .y = y, .group = "actor"});
  figure_set.figures.push_back(std::move(map));

  for (const Analysis& analysis : std::span(scene.analyses).first(analyses_drawn(scene))) {
    figure_set.trace.push_back({.name = analysis.name, .dimension = analysis.dimension()});
    figure_set.datasets.push_back({analysis.name + ".threshold", {figure_set.trace.back()}, {analysis.threshold}});
    figure_set.figures.push_back(figure_of(analysis));
  }
  if (std::ranges::any_of(scene.actors, changes_altitude))
    figure_set.figures.push_back({.title = "Altitude", .layers = {{.x = "t", .y = names[2], .group = "actor"}}});
}

OutputSpec plan_scene_trace(const Scene& scene, std::span<const double> breaks) {
  constexpr int frames = 500;
  constexpr std::size_t max_rows_at_breaks = 200'000;
  std::vector<double> times;
  for (int k = 0; k <= frames; ++k) times.push_back(std::lerp(scene.start, scene.end, static_cast<double>(k) / frames));
  if (breaks.size() * actors_drawn(scene) <= max_rows_at_breaks)
    times.insert(times.end(), breaks.begin(), breaks.end());
  // The end has one frame, so a break that is a rounding before it must not take that frame.
  std::erase_if(times, [&](double time) { return time != scene.end && same_output_time(time, scene.end); });
  OutputSpec plan = plan_tracks(analyses_drawn(scene));
  plan.at = in_run_order(std::move(times), {scene.start, scene.end});
  return plan;
}

}  // namespace simrun::models::actors
