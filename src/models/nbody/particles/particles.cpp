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
void refuse_coincidence(BuildContext& reader, const ConfigNode& bodies, const World& world, const ParticlePlan& plan) {
  if (plan.forces.empty() || world.bodies.size() > 100'000) return;
  const std::vector<BodyState> start = trial_start(world);
  std::vector<std::array<double, 3>> points;
  points.reserve(start.size());
  for (const BodyState& state : start) points.push_back(world.box.wrapped(state.position).parts);
  std::ranges::sort(points);
  if (std::ranges::adjacent_find(points) == points.end()) return;
  ParticleRhs flow(plan.forces, {world, start, reader.graph().parameters()});
  const std::vector<double> state = flattened(start, world.dimensions);
  std::vector<double> accelerations(state.size() / 2);
  flow.accelerate(world.span.start, state.data(), accelerations.data());
  if (!flow.failure_reason().empty()) bodies.fail(flow.failure_reason() + "; move one of them");
}

std::unique_ptr<Model> read(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode model = scenario["model"];
  const std::shared_ptr<const World> world = read_world(reader, scenario, Hardness::soft);
  const auto plan = std::make_shared<ParticlePlan>();
  plan->forces = read_forces(reader, model["forces"], *world);
  reader.diagnostics.attempt([&] { choose_method(reader, scenario["integrator"], *world, *plan); });
  reader.diagnostics.attempt([&] { refuse_coincidence(reader, model["bodies"], *world, *plan); });

  BodyModelSpec spec;
  spec.start = [plan](const World& shared, const std::vector<BodyState>& start, const RunSetup& setup) {
    return start_particles(*plan, shared, start, setup);
  };
  spec.results = {named("potential_energy", dimensions::energy), named("kinetic_energy", dimensions::energy),
                  named("energy_drift", dimensions::none), named("momentum_drift", dimensions::none)};
  spec.has_fixed_steps = plan->integrator.step > 0 && plan->choice.empty();
  for (ForcePlan& force : plan->forces)
    std::ranges::copy(std::exchange(force.drawn, {}), std::back_inserter(spec.drawn_pairs));
  return build_body_model(reader, scenario, world, std::move(spec));
}

FieldSchemas model_keys() { return world_fields() + FieldSchemas{forces_field()}; }

}  // namespace
}  // namespace simrun::models::particles

namespace simrun::models {

ModelType particles_model() {
  return {field::object("particles", particles::model_keys,
                        "Bodies under forces between pairs: soft contact, gravity, springs, or your own formula."),
          particles::read, "10"};
}

}  // namespace simrun::models
