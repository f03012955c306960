#include <algorithm>
#include <iterator>
#include <utility>

#include "models/nbody/common/body_model.hpp"
#include "models/nbody/particles/particle_motion.hpp"
#include "models/nbody/particles/particle_rhs.hpp"
#include "sim/model.hpp"

namespace simrun::models::particles {
namespace {

/// A run finds the same error, but this way it is bad input. Bodies at one point are fine if no force minds.
void refuse_coincidence(BuildContext& reader, const ConfigNode& bodies, const World& world, const ParticleSpec& spec) {
  if (spec.forces.empty() || world.bodies.size() > 100'000) return;
  const std::vector<BodyState> start = trial_start(world);
  std::vector<std::array<double, 3>> points;
  points.reserve(start.size());
  for (const BodyState& state : start) points.push_back(world.box.wrapped(state.position).parts);
  std::ranges::sort(points);
  if (std::ranges::adjacent_find(points) == points.end()) return;
  ParticleRhs rhs(spec.forces, nullptr, {world, start, reader.graph().parameters()});
  const std::vector<double> state = flattened(start, world.dimensions);
  std::vector<double> accelerations(state.size() / 2);
  rhs.accelerate(world.span.start, state.data(), accelerations.data());
  if (!rhs.failure_reason().empty()) bodies.fail(rhs.failure_reason() + "; move one of them");
}

void require_contact_at_walls(const ConfigNode& walls, const World& world, const ParticleSpec& spec) {
  if (world.obstacles.empty()) return;
  if (std::ranges::none_of(spec.forces, &ForceSpec::is_contact))
    walls.fail(
        R"(push particles by the contact force, and there is none; add {"type": "contact", "stiffness": ...} to forces, or use balls)");
  if (std::ranges::all_of(world.obstacles, &Obstacle::is_plane)) return;
  for (std::size_t id = 0; id < world.bodies.size(); ++id) {
    if (world.bodies[id].radius == 0 && !world.bodies[id].fixed)
      walls.fail(world.name_of(id) + " has no radius, so no segment could stop it; give it one");
  }
}

std::unique_ptr<Model> read(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode model = scenario["model"];
  const std::shared_ptr<const World> world = read_world(reader, scenario, Hardness::soft);
  const auto spec = std::make_shared<ParticleSpec>();
  spec->forces = read_forces(reader, model["forces"], *world);
  if (reader.diagnostics.empty())
    reader.diagnostics.attempt([&] { require_contact_at_walls(model["walls"], *world, *spec); });
  reader.diagnostics.attempt([&] { spec->field = read_field_formula(reader, model["fields"]["force"], *world); });
  reader.diagnostics.attempt([&] { choose_method(reader, scenario["integrator"], *world, *spec); });
  reader.diagnostics.attempt([&] { refuse_coincidence(reader, model["bodies"], *world, *spec); });

  BodyModelSpec body_spec;
  body_spec.start = [spec](const World& shared, const std::vector<BodyState>& start, const RunSetup& setup) {
    return start_particles(*spec, shared, start, setup);
  };
  body_spec.results = {named("potential_energy", dimensions::energy), named("kinetic_energy", dimensions::energy),
                       named("energy_drift", dimensions::none), named("momentum_drift", dimensions::none)};
  body_spec.has_fixed_steps = spec->integrator.step > 0 && spec->choice.empty();
  for (ForceSpec& force : spec->forces)
    std::ranges::copy(std::exchange(force.drawn, {}), std::back_inserter(body_spec.drawn_pairs));
  return build_body_model(reader, scenario, world, std::move(body_spec));
}

FieldSchemas model_keys() { return world_fields({force_field()}) + FieldSchemas{forces_field()}; }

}  // namespace
}  // namespace simrun::models::particles

namespace simrun::models {

ModelType particles_model() {
  return {field::object("particles", particles::model_keys,
                        "Bodies under forces between pairs: soft contact, gravity, springs, or your own formula."),
          particles::read, "10"};
}

}  // namespace simrun::models
