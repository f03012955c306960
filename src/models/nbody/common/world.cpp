#include "models/nbody/common/world.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "models/nbody/common/huge_pages.hpp"
#include "models/nbody/common/placement/initial_bodies.hpp"

namespace simrun::models {
namespace {

FieldSchema box_field() {
  const FieldSchema flag = field::boolean("", "");
  return field::object("box",
                       {field::vector("min", dimensions::length, 1, 3, "The lowest corner.").required(),
                        field::vector("max", dimensions::length, 1, 3, "The highest corner.").required(),
                        field::one_of("periodic", {flag, field::list("", flag, "").between(1, 3)},
                                      "True joins opposite sides in place of walls. A list says it for each axis.")
                            .with_default(Json::boolean(false))},
                       "What holds the bodies. Without one, space has no ends.")
      .with_sample(R"({"min": [-10, -10], "max": [10, 10]})");
}

FieldSchema fields_field(FieldSchemas own) {
  return field::object("fields",
                       FieldSchemas{field::vector("gravity", dimensions::acceleration, 1, 3,
                                                  "Such as [0, -9.81]. There is none by default."),
                                    field::vector("acceleration", dimensions::acceleration, 1, 3,
                                                  "Any other push on all alike, such as a wind's."),
                                    field::vector("electric", dimensions::voltage / dimensions::length, 1, 3,
                                                  "Pushes each body by its charge.")} +
                           std::move(own),
                       "What acts on each body from outside.");
}

/// The length of the first vector that the model has, or 0.
std::size_t count_dimensions(const ConfigNode& model) {
  const auto length = [](const ConfigNode& entry) {
    return entry.is(Json::Type::array) ? entry.json().items().size() : 0;
  };
  std::size_t count = length(model["box"]["min"]);
  for (const ConfigNode& group : count == 0 ? group_entries(model["bodies"]) : std::vector<ConfigNode>{}) {
    for (const ConfigNode& vector : {group["position"], group["region"]["min"], group["velocity"]}) {
      if (count == 0) count = length(vector);
    }
  }
  return count;
}

void read_box(BuildContext& reader, const ConfigNode& entry, World& world) {
  const Vec3 low = read_vec3(reader, entry["min"], world.dimensions);
  const Vec3 high = read_vec3(reader, entry["max"], world.dimensions);
  const ConfigNode periodic = entry["periodic"];
  const std::vector<ConfigNode> flags =
      periodic.is(Json::Type::array) ? periodic.items() : std::vector<ConfigNode>(world.dimensions, periodic);
  if (flags.size() != world.dimensions)
    periodic.fail(fmt::format("has {} values, but the box has {} dimensions", flags.size(), world.dimensions));
  for (std::size_t k = 0; k < world.dimensions; ++k) {
    if (!(low[k] < high[k]) || !std::isfinite(high[k] - low[k])) {
      entry["max"].items()[k].fail(
          fmt::format("must be above 'min', which is {}, but is {}", rounded_text(low[k]), rounded_text(high[k])));
    }
    world.box.min[k] = low[k];
    world.box.max[k] = high[k];
    world.box.periodic[k] = flags[k].boolean();
  }
}

void read_fields(BuildContext& reader, const ConfigNode& entry, World& world) {
  for (const char* key : {"gravity", "acceleration"}) {
    if (entry[key]) world.acceleration += read_vec3(reader, entry[key], world.dimensions);
  }
  if (entry["electric"]) world.electric = read_vec3(reader, entry["electric"], world.dimensions);
}

TimeSpan read_span(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode time = scenario["time"];
  if (time["stop"]) return {reader.number(time["start"]), reader.number(time["stop"])};
  if (!time.keys_are_known() || (!time && !scenario.keys_are_known())) throw InputError();
  time["stop"].fail(R"(is required, because nothing else ends this run; add "time": {"stop": 10})");
}

}  // namespace

std::string World::name_of(std::size_t id) const {
  const Group& group = initial_bodies->group_of(id);
  return fmt::format("body {} ({})", id, group.name.empty() ? group.path : printable(group.name));
}

Vec3 read_vec3(BuildContext& reader, const ConfigNode& entry, std::size_t dimensions) {
  const Exprs values = reader.vector(entry);
  if (values.size() != dimensions) {
    entry.fail(fmt::format("has {} components, but the model's first vector has {}; give them all the same number",
                           values.size(), dimensions));
  }
  Vec3 components;
  for (std::size_t k = 0; k < dimensions; ++k) components[k] = values[k].specialize();
  return components;
}

const Obstacle* World::obstacle_at(const Vec3& position, double radius) const {
  const auto found = std::ranges::find_if(obstacles, [&](const Obstacle& wall) {
    const double rounding = wall.is_plane() ? 4 * epsilon * (norm(position) + norm(wall.point)) : 0;
    return wall.separation(position).distance < (1 - 1e-9) * wall.reach(radius) - rounding;
  });
  return found == obstacles.end() ? nullptr : &*found;
}

FieldSchemas world_fields(FieldSchemas own_fields) {
  return {bodies_field(), box_field(), walls_field(), fields_field(std::move(own_fields))};
}

std::shared_ptr<const World> read_world(BuildContext& reader, const ConfigNode& scenario, Hardness hardness) {
  const ConfigNode model = scenario["model"];
  const auto world = std::make_shared<World>();
  const auto initial_bodies = std::make_shared<InitialBodies>();
  world->initial_bodies = initial_bodies;
  world->hardness = hardness;
  DiagnosticList& diagnostics = reader.diagnostics;
  bool is_sound = diagnostics.attempt([&] { world->span = read_span(reader, scenario); });
  world->dimensions = count_dimensions(model);
  if (model["box"]) read_box(reader, model["box"], *world);
  // With a misspelt box, every body would seem to have nowhere to go.
  if (!model["bodies"] || (!model["box"] && !model.keys_are_known())) throw InputError();

  const std::vector<ConfigNode> entries = group_entries(model["bodies"]);
  double count = 0;
  for (const ConfigNode& entry : entries) {
    if (entries.size() > 1) diagnostics.attempt([&] { count += reader.number_or(entry["count"], 0); });
    if (count > max_bodies)
      entry.fail(fmt::format("brings the count to {} bodies, and the limit is {}", count, max_bodies));
  }
  for (const ConfigNode& entry : entries)
    is_sound &= diagnostics.attempt([&] { read_group(reader, entry, *world, *initial_bodies); });
  if (world->dimensions > 0) is_sound &= diagnostics.attempt([&] { read_fields(reader, model["fields"], *world); });
  if (!is_sound) throw InputError();
  if (world->bodies.empty()) model["bodies"].fail("makes no bodies; give a count of at least 1");
  std::vector<Body> bodies = vector_in_huge_pages<Body>(world->bodies.size());
  std::ranges::copy(world->bodies, bodies.begin());
  world->bodies = std::move(bodies);
  diagnostics.attempt(
      [&] { initial_bodies->trial_key.seed = static_cast<std::uint64_t>(reader.number(scenario["seed"])); });
  world->obstacles = read_obstacles(reader, model["walls"], world->box, world->dimensions);
  world->draw_masses(initial_bodies->trial_key);
  place_bodies(*world, *initial_bodies, entries);
  return world;
}

}  // namespace simrun::models
