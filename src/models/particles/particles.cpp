#include <algorithm>
#include <iterator>
#include <utility>

#include "models/bodies/body_model.hpp"
#include "models/particles/particle_flow.hpp"
#include "models/particles/particle_motion.hpp"
#include "run/model.hpp"

namespace simrun::particles {
namespace {

/// A run finds the same fault, but this way it is bad input. Bodies at one point are fine if no force minds.
void refuse_coincidence(Reader& reader, const Entry& bodies, const World& world, const ParticlePlan& plan) {
  if (plan.forces.empty() || world.bodies.size() > 100'000) return;
  const std::vector<BodyState> start = trial_start(world);
  std::vector<std::array<double, 3>> points;
  points.reserve(start.size());
  for (const BodyState& state : start) points.push_back(world.box.wrapped(state.position).parts);
  std::ranges::sort(points);
  if (std::ranges::adjacent_find(points) == points.end()) return;
  ParticleFlow flow(plan.forces, {world, start, reader.graph().parameters()});
  const std::vector<double> state = flattened(start, world.dimensions);
  std::vector<double> accelerations(state.size() / 2);
  flow.accelerate(world.span.start, state.data(), accelerations.data());
  if (!flow.trouble().empty()) bodies.fail(flow.trouble() + "; move one of them");
}

std::unique_ptr<Model> read(Reader& reader, const Entry& scenario) {
  const Entry model = scenario["model"];
  const std::shared_ptr<const World> world = read_world(reader, scenario, Hardness::soft);
  const auto plan = std::make_shared<ParticlePlan>();
  plan->forces = read_forces(reader, model["forces"], *world);
  reader.faults.attempt([&] { choose_method(reader, scenario["integrator"], *world, *plan); });
  reader.faults.attempt([&] { refuse_coincidence(reader, model["bodies"], *world, *plan); });

  Mechanics mechanics;
  mechanics.start = [plan](const World& shared, const std::vector<BodyState>& start, const RunSetup& setup) {
    return start_particles(*plan, shared, start, setup);
  };
  mechanics.results = {named("potential_energy", dimensions::energy), named("kinetic_energy", dimensions::energy),
                       named("energy_drift", dimensions::none), named("momentum_drift", dimensions::none)};
  mechanics.has_fixed_steps = plan->integrator.step > 0 && plan->choice.empty();
  for (ForcePlan& force : plan->forces)
    std::ranges::copy(std::exchange(force.drawn, {}), std::back_inserter(mechanics.links));
  return build_body_model(reader, scenario, world, std::move(mechanics));
}

Fields model_keys() { return world_fields() + Fields{forces_field()}; }

}  // namespace
}  // namespace simrun::particles

namespace simrun {

ModelType particles_model() {
  return {field::object("particles", particles::model_keys,
                        "Bodies under forces between pairs: soft contact, gravity, springs, or your own formula."),
          particles::read, "10"};
}

}  // namespace simrun
