#include "models/bodies/world.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "models/bodies/crowd.hpp"

namespace simrun {
namespace {

Field box_field() {
  const Field flag = field::boolean("", "");
  return field::object("box",
                       {field::vector("min", dimensions::length, 1, 3, "The lowest corner.").required(),
                        field::vector("max", dimensions::length, 1, 3, "The highest corner.").required(),
                        field::one_of("periodic", {flag, field::list("", flag, "").between(1, 3)},
                                      "True joins opposite sides in place of walls. A list says it for each axis.")
                            .with_default(Json::boolean(false))},
                       "What holds the bodies. Without one, space has no ends.")
      .with_sample(R"({"min": [-10, -10], "max": [10, 10]})");
}

Field fields_field() {
  return field::object(
      "fields",
      {field::vector("gravity", dimensions::acceleration, 1, 3, "Such as [0, -9.81]. There is none by default."),
       field::vector("acceleration", dimensions::acceleration, 1, 3, "Any other push on all alike, such as a wind's."),
       field::vector("electric", dimensions::voltage / dimensions::length, 1, 3, "Pushes each body by its charge.")},
      "Uniform fields.");
}

/// The length of the first vector that the model has, or 0.
std::size_t count_dimensions(const Entry& model) {
  const auto length = [](const Entry& entry) { return entry.is(Json::Type::array) ? entry.json().items().size() : 0; };
  std::size_t count = length(model["box"]["min"]);
  for (const Entry& group : count == 0 ? group_entries(model["bodies"]) : std::vector<Entry>{}) {
    for (const Entry& vector : {group["position"], group["region"]["min"], group["velocity"]}) {
      if (count == 0) count = length(vector);
    }
  }
  return count;
}

void read_box(Reader& reader, const Entry& entry, World& world) {
  const Vec3 low = read_triple(reader, entry["min"], world.dimensions);
  const Vec3 high = read_triple(reader, entry["max"], world.dimensions);
  const Entry periodic = entry["periodic"];
  const std::vector<Entry> flags =
      periodic.is(Json::Type::array) ? periodic.items() : std::vector<Entry>(world.dimensions, periodic);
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

void read_fields(Reader& reader, const Entry& entry, World& world) {
  for (const char* key : {"gravity", "acceleration"}) {
    if (entry[key]) world.acceleration += read_triple(reader, entry[key], world.dimensions);
  }
  if (entry["electric"]) world.electric = read_triple(reader, entry["electric"], world.dimensions);
}

TimeSpan read_span(Reader& reader, const Entry& scenario) {
  const Entry time = scenario["time"];
  if (time["stop"]) return {reader.number(time["start"]), reader.number(time["stop"])};
  if (!time.keys_are_known() || (!time && !scenario.keys_are_known())) throw InputError();
  time["stop"].fail(R"(is required, because nothing else ends this run; add "time": {"stop": 10})");
}

}  // namespace

std::string World::name_of(std::size_t id) const {
  const auto group = std::ranges::upper_bound(crowd->groups, id, {}, &Group::first) - 1;
  return fmt::format("body {} ({})", id, group->path);
}

Vec3 read_triple(Reader& reader, const Entry& entry, std::size_t dimensions) {
  const Exprs values = reader.vector(entry);
  if (values.size() != dimensions) {
    entry.fail(fmt::format("has {} components, but the model's first vector has {}; give them all the same number",
                           values.size(), dimensions));
  }
  Vec3 triple;
  for (std::size_t k = 0; k < dimensions; ++k) triple[k] = values[k].value();
  return triple;
}

Fields world_fields() { return {bodies_field(), box_field(), fields_field()}; }

std::shared_ptr<const World> read_world(Reader& reader, const Entry& scenario, Hardness hardness) {
  const Entry model = scenario["model"];
  const auto world = std::make_shared<World>();
  const auto crowd = std::make_shared<Crowd>();
  world->crowd = crowd;
  Faults& faults = reader.faults;
  bool is_sound = faults.attempt([&] { world->span = read_span(reader, scenario); });
  world->dimensions = count_dimensions(model);
  if (model["box"]) read_box(reader, model["box"], *world);
  // With a misspelt box, every body would seem to have nowhere to go.
  if (!model["bodies"] || (!model["box"] && !model.keys_are_known())) throw InputError();

  const std::vector<Entry> entries = group_entries(model["bodies"]);
  for (const Entry& entry : entries) is_sound &= faults.attempt([&] { read_group(reader, entry, *world, *crowd); });
  if (world->dimensions > 0) is_sound &= faults.attempt([&] { read_fields(reader, model["fields"], *world); });
  if (!is_sound) throw InputError();
  if (world->bodies.empty()) model["bodies"].fail("makes no bodies; give a count of at least 1");
  faults.attempt([&] { crowd->trial_key.seed = static_cast<std::uint64_t>(reader.number(scenario["seed"])); });
  place_bodies(*world, *crowd, entries, hardness);
  return world;
}

}  // namespace simrun
