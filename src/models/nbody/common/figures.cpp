#include "models/nbody/common/figures.hpp"

#include <algorithm>
#include <numeric>

#include "observe/figures/figure.hpp"

namespace simrun::models {
namespace {

constexpr std::size_t max_drawn = 4000;
constexpr std::size_t max_paths = 12;

}  // namespace

FramePlan plan_trace(const World& world) {
  std::vector<BodyColumn> columns = system_columns(world, {});
  std::ranges::move(columns_of_each_body(world), std::back_inserter(columns));
  FramePlan plan;
  for (const std::string_view name :
       {"t", "id", "x", "y", "z", "radius", "charge", "kinetic_energy", "potential_energy", "energy"}) {
    const auto column = std::ranges::find_if(columns, [&](const BodyColumn& each) { return each.label.name == name; });
    if (column == columns.end()) continue;
    plan.readings.push_back(column->reading);
    plan.table.headings.push_back({.name = column->label.name, .dimension = column->label.term.dimension});
  }
  plan.table.units.resize(plan.readings.size());
  mark_extents(plan, world.box);
  plan.ids.resize(std::min(world.bodies.size(), max_drawn));
  std::iota(plan.ids.begin(), plan.ids.end(), 0);
  const double length = std::abs(world.span.stop - world.span.start);
  plan.table.every = length > 0 ? length / (world.bodies.size() <= max_paths ? 2400 : 300) : 1;
  return plan;
}

void declare_body_figures(const World& world, const BodyModelSpec& spec, plot::FigureSet& figure_set) {
  figure_set.trace = plan_trace(world).table.headings;
  const bool is_line = world.dimensions == 1;
  const bool has_paths = world.bodies.size() <= max_paths;
  plot::Sprite sprite{.x = "x", .group = "id", .radius = "radius"};
  if (std::ranges::any_of(world.bodies, [](const Body& body) { return body.charge != 0; })) sprite.colour = "charge";
  std::ranges::copy_if(spec.drawn_pairs, std::back_inserter(sprite.links),
                       [](const auto& pair) { return std::max(pair.first, pair.second) < max_drawn; });
  const auto add_view = [&](const char* title, const char* upward) {
    sprite.y = upward;
    plot::Figure view{.title = title, .frame = plot::Frame::equal, .sprite = sprite};
    if (has_paths && !is_line) view.layers.push_back({.x = "x", .y = upward, .group = "id"});
    figure_set.figures.push_back(std::move(view));
  };
  if (world.dimensions < 3) {
    add_view("Bodies", is_line ? "" : "y");
  } else {
    add_view("Bodies, along z", "y");
    add_view("Bodies, along y", "z");
    const bool z_is_up = std::abs(world.acceleration[2]) > std::abs(world.acceleration[1]);
    if (z_is_up) std::swap(figure_set.figures.back(), figure_set.figures[figure_set.figures.size() - 2]);
  }
  if (has_paths && is_line)
    figure_set.figures.push_back({.title = "Positions", .layers = {{.x = "t", .y = "x", .group = "id"}}});
  figure_set.figures.push_back(
      {.title = "Energy",
       .layers = {{.x = "t", .y = "kinetic_energy"}, {.x = "t", .y = "potential_energy"}, {.x = "t", .y = "energy"}}});
}

}  // namespace simrun::models
