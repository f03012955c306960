#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "expr/eval/kernel.hpp"
#include "models/nbody/common/placement/body_file.hpp"
#include "models/nbody/common/placement/initial_bodies.hpp"
#include "observe/figures/colour_names.hpp"
#include "scenario/schema/distributions.hpp"
#include "scenario/tables/signal_reader.hpp"

namespace simrun::models {
namespace {

using Placement = Group::Placement;

/// A distribution, or else one of the `plain` forms.
FieldSchema drawn_or(const char* name, const Dimension& dimension, FieldSchemas plain, const char* help) {
  const FieldSchema drawn = distribution_field("", dimension, "");
  plain.insert(plain.end(), drawn.children.begin() + 1, drawn.children.end());
  FieldSchema declaration = field::one_of(name, std::move(plain), help);
  declaration.common_name = drawn.common_name;
  return declaration;
}

FieldSchema drawn_components(const Dimension& dimension) {
  return field::list("", distribution_field("", dimension, ""), "").between(1, 3);
}

FieldSchemas group_keys() {
  const FieldSchemas corners{field::vector("min", dimensions::length, 1, 3, "The lowest corner.").required(),
                             field::vector("max", dimensions::length, 1, 3, "The highest corner.").required()};
  return {
      drawn_or("position", dimensions::length, {drawn_components(dimensions::length)},
               "Of the centre: a value or a distribution for each dimension."),
      drawn_or("velocity", dimensions::speed,
               {drawn_components(dimensions::speed), field::value("", dimensions::speed, "")},
               "A value or a distribution for each component, or one for them all. At rest by default."),
      drawn_or("mass", dimensions::mass, {field::value("", dimensions::mass, "").positive()}, "The mass.")
          .with_default(1),
      field::value("radius", dimensions::length, "The radius.").between(0).with_default(0.0),
      field::value("charge", dimensions::charge, "The electric charge.").with_default(0.0),
      field::one_of("fixed", {field::boolean("", ""), field::expression("", "")},
                    "True, or a condition in i: the body never moves.")
          .with_default(Json::boolean(false)),
      field::whole("count", "Makes this many bodies, whose values may use the index i, from 0.").between(0, max_bodies),
      field::object("region", corners, "Where they are placed; the whole box by default."),
      field::choice("lattice", {"square", "hex", "fcc"}, "Places them on a lattice, and not at random."),
      field::value("kT", dimensions::energy, "Adds thermal velocities, with kT/2 of energy for each component.")
          .between(0),
      field::file("file",
                  "A table with a row for each body: x, and any of y, z, vx, vy, vz, mass, radius, charge, fixed."),
      units_field(),
      field::text("name", "For tables, plots and messages. An entry's bodies share it."),
      field::text("color", "In pictures: a CSS name such as red, or #rrggbb."),
      where_field(),
  };
}

/// Reads the values of one entry, each of which is the same for all its bodies or depends on `i`.
class GroupReader {
 public:
  GroupReader(BuildContext& reader, const ConfigNode& entry, World& world, InitialBodies& initial_bodies)
      : reader_(reader),
        entry_(entry),
        world_(world),
        initial_bodies_(initial_bodies),
        group_{entry.path(), world.bodies.size()} {}

  void read() {
    check_keys();
    const std::optional<BodyFile> file = entry_["file"] ? std::optional(BodyFile(reader_, entry_)) : std::nullopt;
    if (file && world_.dimensions == 0) world_.dimensions = file->dimensions();
    group_.count = file ? file->count() : static_cast<std::size_t>(reader_.number_or(entry_["count"], 1));
    if (static_cast<double>(group_.end()) > max_bodies)
      entry_.fail(fmt::format("brings the count to {} bodies, and the limit is {}", group_.end(), max_bodies));
    if (!file) read_placement();
    world_.bodies.resize(group_.end());
    initial_bodies_.states.resize(group_.end());

    bool is_sound = true;
    const auto attempt = [&](const auto& action) { is_sound &= reader_.diagnostics.attempt(action); };
    attempt([&] { read_mass(entry_["mass"]); });
    attempt([&] { group_.name = entry_["name"] ? entry_["name"].text() : ""; });
    attempt([&] { group_.colour = entry_["color"] ? plot::read_colour(entry_["color"]) : ""; });
    attempt([&] { read_each(entry_["radius"], [&](std::size_t id, double x) { world_.bodies[id].radius = x; }); });
    attempt([&] { read_each(entry_["charge"], [&](std::size_t id, double x) { world_.bodies[id].charge = x; }); });
    attempt([&] { read_fixed(entry_["fixed"]); });
    attempt([&] { read_position(entry_["position"]); });
    attempt([&] { read_velocity(entry_["velocity"]); });
    if (!is_sound) throw InputError();
    if (file) file->fill(world_, initial_bodies_.states, group_.first);
    check_fixed_bodies_rest();
    initial_bodies_.groups.push_back(std::move(group_));
  }

 private:
  using Store = std::function<void(std::size_t id, double value)>;

  void check_keys() const {
    if (!entry_.keys_are_known()) throw InputError();
    const auto exclude = [&](const char* key, std::initializer_list<const char*> others) {
      for (const char* other : others) {
        if (entry_.has(key) && entry_.has(other))
          entry_[other].fail(fmt::format("does not go with '{}'; remove one of them", key));
      }
    };
    exclude("file", {"position", "count", "region", "lattice"});
    exclude("position", {"region", "lattice"});
    for (const char* key : {"units", "where"}) {
      if (entry_.has(key) && !entry_.has("file")) entry_[key].fail("needs 'file'");
    }
    if (!entry_.has("position") && !entry_.has("count") && !entry_.has("file"))
      entry_.fail("needs a 'position', a 'count' of bodies to place, or a 'file'");
  }

  void read_placement() {
    if (entry_["position"]) return;
    if (!entry_["region"] && !world_.box.exists())
      entry_["count"].fail("needs somewhere to put them: a 'box', a 'region', or a 'position' that uses i");
    group_.region = world_.box;
    if (entry_["region"]) read_region(entry_["region"]);
    group_.placement = Placement::random;
    const ConfigNode lattice = entry_["lattice"];
    if (!lattice) return;
    group_.placement = Placement::square;
    if (lattice.text() == "square") return;
    group_.placement = lattice.text() == "hex" ? Placement::hex : Placement::fcc;
    const std::size_t needed = group_.placement == Placement::hex ? 2 : 3;
    if (world_.dimensions == needed) return;
    lattice.fail(fmt::format("{} is a lattice in {} dimensions, and this model has {}; use square{}", lattice.text(),
                             needed, world_.dimensions, std::array{"", " or hex", " or fcc"}[world_.dimensions - 1]));
  }

  void read_region(const ConfigNode& entry) {
    const Vec3 low = read_vec3(reader_, entry["min"], world_.dimensions);
    const Vec3 high = read_vec3(reader_, entry["max"], world_.dimensions);
    Box& region = group_.region;
    for (std::size_t k = 0; k < world_.dimensions; ++k) {
      if (high[k] < low[k]) entry["max"].items()[k].fail("is below 'min', which is " + rounded_text(low[k]));
      if (high[k] < region.min[k] || low[k] > region.max[k]) entry.fail("lies outside the box");
      region.periodic[k] = region.periodic[k] && low[k] <= region.min[k] && high[k] >= region.max[k];
      region.min[k] = std::max(region.min[k], low[k]);
      region.max[k] = std::min(region.max[k], high[k]);
    }
  }

  std::vector<ConfigNode> components(const ConfigNode& vector) const {
    if (!vector.is(Json::Type::array)) return {world_.dimensions, vector};
    std::vector<ConfigNode> items = vector.items();
    if (items.size() != world_.dimensions) {
      vector.fail(fmt::format("has {} components, but the model's first vector has {}; give them all the same number",
                              items.size(), world_.dimensions));
    }
    return items;
  }

  void read_mass(const ConfigNode& entry) {
    if (!entry.is(Json::Type::object))
      return read_each(entry, [&](std::size_t id, double x) { world_.bodies[id].mass = x; });
    const Distribution mass = read_nonnegative_distribution(reader_, entry);
    if (!(mass.quantile(1e-12) > 0)) entry.fail("may be 0, and a mass must be above 0; give it a 'min' above 0");
    group_.mass = mass;
  }

  /// `drawn` gets the distributions, if any component has one.
  void read_components(const ConfigNode& entry, Vec3 BodyState::* vector,
                       std::vector<std::optional<Distribution>>& drawn) {
    if (!entry) return;
    if (world_.dimensions == 0)
      entry.fail("does not tell the number of dimensions; give a list, with an item for each");
    std::size_t k = 0;
    for (const ConfigNode& component : components(entry)) {
      if (component.is(Json::Type::object)) {
        drawn.resize(world_.dimensions);
        drawn[k] = read_distribution(reader_, component);
      } else {
        read_each(component, [&](std::size_t id, double x) { (initial_bodies_.states[id].*vector)[k] = x; });
      }
      ++k;
    }
  }

  void read_position(const ConfigNode& entry) {
    read_components(entry, &BodyState::position, group_.positions);
    if (!group_.positions.empty()) group_.placement = Placement::drawn;
  }

  void read_velocity(const ConfigNode& entry) {
    if (entry_["kT"]) group_.kT = reader_.number(entry_["kT"]);
    read_components(entry, &BodyState::velocity, group_.velocities);
  }

  void read_fixed(const ConfigNode& entry) {
    const Store store = [&](std::size_t id, double value) { world_.bodies[id].fixed = value != 0; };
    if (entry.is(Json::Type::string)) return read_by_index(entry, store);
    for (std::size_t id = group_.first; id < group_.end(); ++id) store(id, entry.json().number());
  }

  void check_fixed_bodies_rest() {
    const bool all_fixed = entry_["fixed"].is(Json::Type::boolean) && entry_["fixed"].boolean();
    bool would_move = group_.kT.value_or(0) > 0 || !group_.velocities.empty();
    for (std::size_t id = group_.first; id < group_.end(); ++id) {
      would_move = would_move || initial_bodies_.states[id].velocity != Vec3{};
      if (world_.bodies[id].fixed) initial_bodies_.states[id].velocity = {};
    }
    if (all_fixed && would_move) entry_["fixed"].fail("a fixed body cannot move; remove this, or its velocity");
  }

  void read_each(const ConfigNode& entry, const Store& store) {
    if (!entry_.has("position") || entry_.has("count")) {
      if (std::ranges::count(names_in(entry), "i") > 0) return read_by_index(entry, store);
    }
    const double value = reader_.number(entry);
    for (std::size_t id = group_.first; id < group_.end(); ++id) store(id, value);
  }

  TypedExpr term_at(const ConfigNode& entry, Expr index) {
    Scope scope(&reader_.parameters);
    scope.add("i", {index});
    if (entry.form().kind == FieldSchema::Kind::expression) return {reader_.condition(entry, scope)};
    return reader_.expression_like(entry, scope, {.dimension = entry.form().dimension, .has_units = true}, "this");
  }

  void read_by_index(const ConfigNode& entry, const Store& store) {
    const auto is_element = [](const PostfixOp& item) { return item.kind == PostfixOp::Kind::indexed; };
    // An element of a list must be known when it is read, so such an expression is read afresh for each body.
    if (!names_in(entry).empty() && std::ranges::any_of(parse_expression(entry.json().text()).items, is_element)) {
      for (std::size_t i = 0; i < group_.count; ++i) {
        const Expr index = reader_.graph().constant(static_cast<double>(i));
        store(group_.first + i, checked(entry, i, term_at(entry, index).expr.specialize()));
      }
      return;
    }
    const Expr formula = term_at(entry, reader_.graph().variable(0, 0)).expr;
    const Kernel kernel(in_order({&formula, 1}), Backend::interpreter);
    Evaluator evaluate(kernel, reader_.graph().parameters());
    for (std::size_t i = 0; i < group_.count; ++i) {
      const auto index = static_cast<double>(i);
      double value = 0;
      evaluate(&index, nullptr, nullptr, &value);
      store(group_.first + i, checked(entry, i, value));
    }
  }

  static double checked(const ConfigNode& entry, std::size_t i, double value) {
    const FieldSchema& field = entry.form();
    const bool in_range = value >= field.min && !(field.excludes_min && value == field.min);
    if (std::isfinite(value) && in_range) return value;
    entry.fail(fmt::format("must be {}, but is {} where i = {}",
                           std::isfinite(value) ? field.range_text() : "a finite number", rounded_text(value), i));
  }

  BuildContext& reader_;
  const ConfigNode& entry_;
  World& world_;
  InitialBodies& initial_bodies_;
  Group group_;
};

}  // namespace

FieldSchema bodies_field() {
  const FieldSchema group = field::object("", group_keys, "One body, a count of them, or a file of them.");
  FieldSchema alone = group;
  alone.common_name = "entry";
  return field::one_of("bodies", {field::list("", group, "").between(1), alone},
                       "A list of entries, or just one. Bodies get their ids in this order, from 0.")
      .required()
      .with_sample(R"([{"count": 7, "radius": 0.2, "velocity": {"uniform": {"min": -2, "max": 2}}}])");
}

std::vector<ConfigNode> group_entries(const ConfigNode& bodies) {
  return bodies.is(Json::Type::object) ? std::vector{bodies} : bodies.items();
}

void read_group(BuildContext& reader, const ConfigNode& entry, World& world, InitialBodies& initial_bodies) {
  GroupReader(reader, entry, world, initial_bodies).read();
}

}  // namespace simrun::models
