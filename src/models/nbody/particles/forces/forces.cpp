#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "models/nbody/common/placement/initial_bodies.hpp"
#include "models/nbody/particles/forces/force.hpp"

namespace simrun::models::particles {
namespace {

/// One evaluation then takes about a minute.
constexpr std::size_t max_bodies_for_all_pairs = 200'000;

FieldSchema stiffness_field() {
  return field::value("stiffness", dimensions::force / dimensions::length, "The force for each metre.")
      .between(0)
      .required();
}

FieldSchema damping_field() {
  return field::value("damping", dimensions::force / dimensions::speed,
                      "The force for each m/s at which the two approach or part.")
      .between(0)
      .with_default(0.0);
}

FieldSchema cutoff_field() {
  return field::value("cutoff", dimensions::length,
                      "There is no force from this distance on. Without it, all pairs act.")
      .positive();
}

FieldSchemas inverse_square_keys(const Dimension& source, double constant, const std::string& help) {
  return {
      field::value("constant", dimensions::force * dimensions::area / source.to_the(2), help)
          .between(0)
          .with_default(constant),
      field::value("softening", dimensions::length, "s, where sqrt(r^2 + s^2) stands for r in the potential.")
          .between(0)
          .with_default(0.0),
  };
}

FieldSchemas lennard_jones_keys() {
  return {
      field::value("epsilon", dimensions::energy, "The depth of the well.").positive().with_default(1),
      field::value("sigma", dimensions::length, "The distance at which the potential is 0.").positive().with_default(1),
      cutoff_field(),
      field::boolean("shift", "Raises the potential so that it is 0 at the cutoff. The force is the same.")
          .with_default(Json::boolean(false)),
  };
}

FieldSchemas spring_keys() {
  const FieldSchema pair = field::list("", field::whole("", "").between(0), "").between(2, 2);
  const FieldSchema within = field::object(
      "",
      {field::value("within", dimensions::length, "Joins all the bodies that start at most this far apart.")
           .positive()
           .required()},
      "");
  return {
      field::one_of("pairs", {field::list("", pair, "").between(1), within},
                    "The ids of the two bodies that each spring joins, counted from 0; or a distance.")
          .required(),
      stiffness_field(),
      field::value("length", dimensions::length, "At rest. By default, each spring's length at the start.").between(0),
      damping_field(),
  };
}

struct ForceType {
  FieldSchema declaration;
  ForceSpec (*read)(BuildContext&, const ConfigNode&, const World&);
};

const std::vector<ForceType>& force_types() {
  static const std::vector<ForceType> types{
      {field::object("contact", {stiffness_field(), damping_field()},
                     "A spring and a dashpot, while a body overlaps another or a wall."),
       read_contact},
      {field::object("gravity", inverse_square_keys(dimensions::mass, 6.6743e-11, "G."), "Masses attract."),
       read_gravity},
      {field::object("coulomb", inverse_square_keys(dimensions::charge, 8.9875517862e9, "1/(4 pi epsilon_0)."),
                     "Like charges repel."),
       read_coulomb},
      {field::object("lennard_jones", lennard_jones_keys(), "The potential 4*epsilon*((sigma/r)^12 - (sigma/r)^6)."),
       read_lennard_jones},
      {field::object("springs", spring_keys(), "Hooke's law, between chosen pairs."), read_springs},
      {field::object("pair",
                     {field::expression("force",
                                        "Positive when it repels. It may use r, the parameters, and the mass, charge "
                                        "and radius of a and b, as in a.mass.")
                          .required(),
                      cutoff_field()},
                     "Your own formula."),
       read_pair_formula},
  };
  return types;
}

}  // namespace

FieldSchema forces_field() {
  FieldSchemas forms;
  for (const ForceType& type : force_types()) forms.push_back(type.declaration);
  return field::list("forces", field::tagged("", "type", std::move(forms), ""), "Forces between pairs. They add up.")
      .with_sample(R"([{"type": "contact", "stiffness": 1000}])");
}

std::vector<ForceSpec> read_forces(BuildContext& reader, const ConfigNode& forces, const World& world) {
  std::vector<ForceSpec> specs;
  for (const ConfigNode& force : forces.items()) {
    reader.diagnostics.attempt([&] {
      const auto is_named = [&](const ForceType& type) { return type.declaration.name == force.form().name; };
      specs.push_back(std::ranges::find_if(force_types(), is_named)->read(reader, force, world));
      if (specs.back().joins_all_pairs && world.bodies.size() > max_bodies_for_all_pairs) {
        force.fail(fmt::format(
            "acts on all pairs, which is limited to {} bodies, and there are {}; use fewer, or a force with a cutoff",
            max_bodies_for_all_pairs, world.bodies.size()));
      }
    });
  }
  return specs;
}

double read_cutoff(BuildContext& reader, const ConfigNode& force, const World& world) {
  const double cutoff = reader.number_or(force["cutoff"], infinity);
  double period = infinity;
  for (std::size_t axis = 0; axis < world.dimensions; ++axis) {
    if (world.box.periodic[axis]) period = std::min(period, world.box.length(axis));
  }
  if (2 * cutoff <= period * (1 + 4 * epsilon)) return cutoff;
  if (std::isfinite(cutoff)) {
    force["cutoff"].fail(
        fmt::format("is {} m, which is more than half of the periodic box, {} m, so a body could reach another on both "
                    "sides; shorten the cutoff, or enlarge the box",
                    rounded_text(cutoff), rounded_text(period)));
  }
  reader.warn("nearest_image", force,
              "has no cutoff, but in a periodic box only the nearest image of each body acts, and the further ones are "
              "left out");
  return cutoff;
}

std::vector<BodyState> trial_start(const World& world) { return world.start(world.initial_bodies->trial_key); }

std::vector<double> flattened(const std::vector<BodyState>& states, std::size_t dimensions) {
  const std::size_t half = states.size() * dimensions;
  std::vector<double> state(2 * half);
  for (std::size_t id = 0; id < states.size(); ++id) {
    std::copy_n(states[id].position.parts.begin(), dimensions, &state[id * dimensions]);
    std::copy_n(states[id].velocity.parts.begin(), dimensions, &state[half + id * dimensions]);
  }
  return state;
}

}  // namespace simrun::models::particles
