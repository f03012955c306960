#include "models/nbody/common/figures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/text.hpp"
#include "models/nbody/common/placement/initial_bodies.hpp"
#include "observe/figures/figure.hpp"
#include "sim/user_plots.hpp"

namespace simrun::models {
namespace {

constexpr std::size_t max_drawn = 4000;
constexpr std::size_t max_paths = 12;

std::size_t drawn_count(const World& world) { return std::min(world.bodies.size(), max_drawn); }
const std::string& heading_of(const BodyColumn& column) { return column.label.name; }

bool has_styles(const World& world) {
  return std::ranges::any_of(world.initial_bodies->groups,
                             [](const Group& group) { return !group.name.empty() || !group.colour.empty(); });
}

/// The bodies of one entry share its name, and are told apart by their ids.
std::vector<std::string> body_labels(const World& world) {
  std::vector<std::string> labels;
  for (std::size_t id = 0; world.initial_bodies->has_names() && id < drawn_count(world); ++id) {
    const Group& group = world.initial_bodies->group_of(id);
    const bool is_unique = group.count == 1 && !group.name.empty();
    labels.push_back(is_unique ? group.name : fmt::format("{} {}", group.name.empty() ? "body" : group.name, id));
  }
  return labels;
}

std::vector<std::string> body_colours(const World& world) {
  std::vector<std::string> colours;
  colours.reserve(drawn_count(world));
  for (std::size_t id = 0; id < drawn_count(world); ++id) colours.push_back(world.initial_bodies->group_of(id).colour);
  return colours;
}

/// The walls as they are seen with x across and the axis `up` upward.
class WallDrawing {
 public:
  WallDrawing(const World& world, std::size_t up) : world_(world), up_(up) {}

  void add_to(plot::Figure& view) const {
    const auto add = [&](plot::ColourRole colour_role, bool is_backdrop, const auto& rows) {
      view.layers.push_back({.x = "x",
                             .y = "y",
                             .colour_role = colour_role,
                             .dashed = colour_role == plot::ColourRole::faint,
                             .compute = rows,
                             .is_guide = true,
                             .is_backdrop = is_backdrop});
    };
    const WallDrawing copy = *this;
    if (world_.box.exists()) {
      add(plot::ColourRole::faint, true, [copy](const plot::LayerContext& /*seen*/) { return copy.sides(true); });
      add(plot::ColourRole::strong, true, [copy](const plot::LayerContext& /*seen*/) { return copy.sides(false); });
      view.x = with_margin(0);
      if (world_.dimensions > 1) view.y = with_margin(up_);
    }
    if (world_.obstacles.empty()) return;
    add(plot::ColourRole::strong, false, [copy](const plot::LayerContext& /*seen*/) { return copy.segments(); });
    add(plot::ColourRole::strong, true, [copy](const plot::LayerContext& seen) { return copy.planes(seen); });
  }

 private:
  using Point = plot::Point;

  plot::Axis with_margin(std::size_t axis) const {
    const Box& box = world_.box;
    const double margin =
        box.periodic[axis] ? 0 : 0.02 * std::max(box.length(0), world_.dimensions > 1 ? box.length(up_) : 0);
    return {.min = box.min[axis] - margin, .max = box.max[axis] + margin};
  }

  static Dataset no_lines() {
    return {
        .headings = {{.name = "x", .dimension = dimensions::length}, {.name = "y", .dimension = dimensions::length}}};
  }

  static void add_line(Dataset& lines, Point from, Point to) {
    lines.cells.insert(lines.cells.end(), {from.x, from.y, to.x, to.y, not_a_number, not_a_number});
  }

  Point seen_at(const Vec3& position) const { return {position[0], position[up_]}; }

  Dataset sides(bool periodic) const {
    const Box& box = world_.box;
    const bool is_line = world_.dimensions == 1;
    const Point low{box.min[0], is_line ? -box.length(0) : box.min[up_]};
    const Point high{box.max[0], is_line ? box.length(0) : box.max[up_]};
    Dataset lines = no_lines();
    if (box.periodic[0] == periodic) {
      for (const double x : {low.x, high.x}) add_line(lines, {x, low.y}, {x, high.y});
    }
    if (!is_line && box.periodic[up_] == periodic) {
      for (const double y : {low.y, high.y}) add_line(lines, {low.x, y}, {high.x, y});
    }
    return lines;
  }

  Dataset segments() const {
    Dataset lines = no_lines();
    const Obstacle* last = nullptr;
    for (const Obstacle& wall : world_.obstacles) {
      const bool is_image = last != nullptr && last->index == wall.index;
      if (!wall.is_plane() && !is_image) add_line(lines, seen_at(wall.point), seen_at(wall.end()));
      last = &wall;
    }
    return lines;
  }

  /// Those that are seen edge on, as lines that reach well past the frame.
  Dataset planes(const plot::LayerContext& seen) const {
    Dataset lines = no_lines();
    const Point middle = 0.5 * (seen.min + seen.max);
    const double reach = 4 * (seen.max.x - seen.min.x + seen.max.y - seen.min.y);
    for (const Obstacle& wall : world_.obstacles) {
      if (!wall.is_plane() || wall.normal[3 - up_] != 0) continue;
      const Point along = seen_at(wall.normal).left();
      const Point offset = middle - seen_at(wall.point);
      const Point nearest = seen_at(wall.point) + (offset.x * along.x + offset.y * along.y) * along;
      add_line(lines, nearest - reach * along, nearest + reach * along);
    }
    return lines;
  }

  const World& world_;
  std::size_t up_;
};

}  // namespace

std::vector<BodyColumn> read_plotted_columns(const ConfigNode& plots, const World& world,
                                             std::vector<BodyColumn> known) {
  std::ranges::move(columns_of_each_body(world), std::back_inserter(known));
  std::vector<BodyColumn> plotted;
  for (const ConfigNode& item : plotted_names(plots)) {
    add_named_body_column(item, world, known);
    const auto column = std::ranges::find(known, item.text(), heading_of);
    if (column != known.end()) plotted.push_back(*column);
  }
  return plotted;
}

FrameSpec trace_spec(const World& world, const std::vector<BodyColumn>& plotted, bool is_played) {
  std::vector<BodyColumn> columns = system_columns(world, {});
  std::ranges::move(columns_of_each_body(world), std::back_inserter(columns));
  FrameSpec spec;
  const auto add = [&](const BodyColumn& column) {
    if (std::ranges::count(spec.readings, column.reading) > 0) return;
    spec.readings.push_back(column.reading);
    spec.table.headings.push_back({.name = column.label.name,
                                   .dimension = column.label.term.dimension,
                                   .is_shared = !column.reading.is_of_each_body()});
  };
  for (const std::string_view name :
       {"t", "id", "x", "y", "z", "radius", "charge", "kinetic_energy", "potential_energy", "energy"}) {
    if (const auto column = std::ranges::find(columns, name, heading_of); column != columns.end()) add(*column);
  }
  std::ranges::for_each(plotted, add);
  if (has_styles(world)) {
    add({{"name"}, {BodyReading::Kind::group}});
    spec.table.headings.back().labels = names_of(world.initial_bodies->groups);
  }
  spec.table.headings[1].labels = body_labels(world);
  spec.table.units.resize(spec.readings.size());
  mark_extents(spec, world.box);
  spec.ids.resize(drawn_count(world));
  std::iota(spec.ids.begin(), spec.ids.end(), 0);

  // There are about as many frames as an animation can hold, or enough for the curves that were asked for.
  const double intervals =
      std::clamp(std::floor(130'000 / static_cast<double>(spec.ids.size())), plotted.empty() ? 1.0 : 300.0, 2400.0);
  const double length = std::abs(world.span.stop - world.span.start);
  spec.table.every = length > 0 ? length / intervals : 1;
  const bool plots_bodies = std::ranges::any_of(plotted, &BodyReading::is_of_each_body, &BodyColumn::reading);
  if (!is_played && !plots_bodies && world.bodies.size() > max_paths) spec.bodies_only_at = world.span.stop;
  return spec;
}

void declare_body_figures(const World& world, const BodyModelSpec& spec, const std::vector<BodyColumn>& plotted,
                          plot::FigureSet& figure_set) {
  figure_set.trace = trace_spec(world, plotted, true).table.headings;
  const bool is_line = world.dimensions == 1;
  const bool has_paths = world.bodies.size() <= max_paths;
  const std::vector<std::string> colours = body_colours(world);
  plot::Sprite sprite{.x = "x", .group = "id", .radius = "radius"};
  if (std::ranges::any_of(world.bodies, [](const Body& body) { return body.charge != 0; }) && !has_styles(world))
    sprite.colour = "charge";
  if (has_styles(world) && !has_paths) sprite.colour = "name";
  std::ranges::copy_if(spec.drawn_pairs, std::back_inserter(sprite.links),
                       [](const auto& pair) { return std::max(pair.first, pair.second) < max_drawn; });
  const std::string subject = world.bodies.size() > max_drawn
                                  ? fmt::format("The first {} bodies of {}", max_drawn, world.bodies.size())
                                  : "Bodies";
  const auto add_view = [&](std::size_t up) {
    sprite.y = is_line ? "" : std::string(1, "xyz"[up]);
    sprite.depth = world.dimensions < 3 ? "" : std::string(1, "xyz"[3 - up]);
    // The axes are right-handed, so with z upward, y leads away.
    sprite.toward_viewer = up == 1 ? 1 : -1;
    plot::Figure view{.title = subject + (sprite.depth.empty() ? "" : ", along " + sprite.depth),
                      .frame = plot::Frame::equal,
                      .sprite = sprite,
                      .colours = colours};
    if (has_paths && !is_line) view.layers.push_back({.x = "x", .y = sprite.y, .group = "id"});
    WallDrawing(world, up).add_to(view);
    figure_set.figures.push_back(std::move(view));
  };
  const bool z_is_up = std::abs(world.acceleration[2]) > std::abs(world.acceleration[1]);
  add_view(z_is_up ? 2 : 1);
  if (world.dimensions == 3) add_view(z_is_up ? 1 : 2);
  if (has_paths && is_line)
    figure_set.figures.push_back(
        {.title = "Positions", .layers = {{.x = "t", .y = "x", .group = "id"}}, .colours = colours});
  figure_set.figures.push_back(plot::lines("Energy", "t", {"kinetic_energy", "potential_energy", "energy"}));
}

}  // namespace simrun::models
