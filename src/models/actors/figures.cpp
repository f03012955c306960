#include "models/actors/figures.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "models/actors/analyses/geofence.hpp"
#include "models/actors/table.hpp"
#include "observe/figures/figure.hpp"
#include "sim/user_plots.hpp"

namespace simrun::models::actors {
namespace {

std::size_t analyses_drawn(const Scene& scene) { return std::min<std::size_t>(scene.analyses.size(), 6); }

bool changes_altitude(const Actor& actor) {
  return std::ranges::any_of(actor.legs, [](const RouteLeg& leg) { return leg.from[2] != leg.to[2]; });
}

Dataset fences_of(const Scene& scene, const std::vector<ColumnInfo>& coordinates) {
  constexpr std::size_t enough_corners = 20'000;
  Dataset fences{"fences", coordinates};
  for (const PairAnalysis& analysis : scene.analyses) {
    if (!analysis.fence) continue;
    const std::vector<Geofence::Ring>& rings = analysis.fence->outline();
    std::size_t corners = 0;
    for (const Geofence::Ring& ring : rings) corners += ring.size();
    for (const Geofence::Ring& ring : rings) {
      for (std::size_t i = 0; i < ring.size(); i += 1 + corners / enough_corners)
        fences.cells.insert(fences.cells.end(), {ring[i][0], ring[i][1]});
      fences.cells.insert(fences.cells.end(), {not_a_number, not_a_number});
    }
  }
  return fences;
}

plot::Figure figure_of(const PairAnalysis& analysis) {
  const bool is_truth = analysis.kind == PairAnalysis::Kind::truth;
  plot::Figure figure{
      .title = analysis.name,
      .layers = {{.mark = is_truth ? plot::Mark::steps : plot::Mark::line, .x = "t", .y = analysis.name}}};
  if (is_truth) figure.y = {.min = -0.05, .max = 1.05};
  if (!is_truth && analysis.kind != PairAnalysis::Kind::length) figure.y.unit = "deg";
  if (is_truth || !analysis.has_condition()) return figure;
  figure.layers.push_back({.mark = plot::Mark::rules,
                           .y = analysis.name,
                           .colour_role = plot::ColourRole::faint,
                           .dashed = true,
                           .source = analysis.name + ".threshold"});
  return figure;
}

}  // namespace

std::size_t actors_drawn(const Scene& scene) { return std::min<std::size_t>(scene.actors.size(), 1000); }

void declare_scene_figures(const Scene& scene, const OutputSpec& trace, plot::FigureSet& figure_set) {
  const bool is_globe = scene.frame == ReferenceFrame::globe;
  const auto names = actor_column_names(scene.frame);
  std::vector<ColumnInfo> coordinates{{names[0]}, {names[1]}};
  for (ColumnInfo& heading : coordinates) heading.dimension = is_globe ? dimensions::none : dimensions::length;
  figure_set.trace = trace.headings;
  const std::string& x = names[is_globe ? 1 : 0];
  const std::string& y = names[is_globe ? 0 : 1];
  plot::Figure map{.title = "Tracks",
                   .frame = is_globe ? plot::Frame::globe : plot::Frame::equal,
                   .sprite = plot::Sprite{.x = x, .y = y, .group = "actor"}};
  if (Dataset fences = fences_of(scene, coordinates); !fences.cells.empty()) {
    map.layers.push_back(
        {.mark = plot::Mark::shapes, .x = x, .y = y, .colour_role = plot::ColourRole::faint, .source = fences.name});
    figure_set.datasets.push_back(std::move(fences));
  }
  map.layers.push_back({.x = x, .y = y, .group = "actor"});
  figure_set.figures.push_back(std::move(map));

  for (const PairAnalysis& analysis : std::span(scene.analyses).first(analyses_drawn(scene))) {
    const ColumnInfo heading{.name = analysis.name, .dimension = analysis.dimension()};
    figure_set.datasets.push_back({analysis.name + ".threshold", {heading}, {analysis.threshold}});
    figure_set.figures.push_back(figure_of(analysis));
  }
  if (std::ranges::any_of(scene.actors, changes_altitude))
    figure_set.figures.push_back({.title = "Altitude", .layers = {{.x = "t", .y = names[2], .group = "actor"}}});
}

OutputSpec scene_trace_spec(const ConfigNode& plots, const Scene& scene, const OutputSchema& schema) {
  std::vector<std::string> names = names_of(std::span(scene.analyses).first(analyses_drawn(scene)));
  for (const ConfigNode& item : plotted_names(plots)) names.push_back(item.text());
  OutputSpec spec = track_spec(scene, schema, names);
  spec.headings[1].labels = names_of(std::span(scene.actors).first(actors_drawn(scene)));
  return spec;
}

std::vector<double> trace_times(const Scene& scene, std::span<const double> breaks) {
  constexpr int frames = 500;
  constexpr std::size_t max_rows_at_breaks = 200'000;
  std::vector<double> times;
  for (int k = 0; k <= frames; ++k) times.push_back(std::lerp(scene.start, scene.end, static_cast<double>(k) / frames));
  if (breaks.size() * actors_drawn(scene) <= max_rows_at_breaks)
    times.insert(times.end(), breaks.begin(), breaks.end());
  // The end has one frame, so a break that is a rounding before it must not take that frame.
  std::erase_if(times, [&](double time) { return time != scene.end && same_output_time(time, scene.end); });
  return in_run_order(std::move(times), {scene.start, scene.end});
}

}  // namespace simrun::models::actors
