#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "models/bodies/body_model.hpp"
#include "models/models.hpp"
#include "models/particles/particle_motion.hpp"
#include "models/particles/particle_stepper.hpp"
#include "ode/methods.hpp"

namespace simrun::particles {
namespace {

/// How many bodies a Jacobian may be factored for. Its factors fill in fastest where all pairs act, and then in a
/// solid.
struct JacobianLimits {
  std::size_t chosen;     ///< by the user
  std::size_t automatic;  ///< by `auto`
};

JacobianLimits jacobian_limits(const std::vector<ForcePlan>& forces, const World& world) {
  if (std::ranges::any_of(forces, &ForcePlan::joins_all_pairs)) return {500, 32};
  if (world.dimensions == 3 && std::ranges::any_of(forces, &ForcePlan::has_range)) return {20'000, 1000};
  return {200'000, 10'000};
}

System stand_in_system() {
  System system{std::make_shared<Graph>()};
  const Expr position = system.add_state("position", system.graph->constant(0));
  system.set_derivative(position, system.add_state("velocity", system.graph->constant(0)));
  return system;
}

void read_settings(Reader& reader, const Entry& integrator, const World& world, ParticlePlan& plan) {
  IntegratorSettings& settings = plan.integrator = read_integrator(reader, integrator, plan.stand_in, world.span);
  if (settings.method->takes_noise) integrator.fail("particles have no noise to follow; choose verlet or auto");
  if (!settings.locate_events) integrator["locate_events"].fail("particles would ignore this; remove it");
  if (!settings.atol.empty()) {
    const std::size_t half = world.bodies.size() * world.dimensions;
    std::vector<double> atol(half, settings.atol[0]);
    atol.resize(2 * half, settings.atol[1]);
    settings.atol = std::move(atol);
  }
  const JacobianLimits limits = jacobian_limits(plan.forces, world);
  if (settings.method->name == "auto") {
    if (world.bodies.size() > limits.automatic)
      settings.method = &*std::ranges::find(methods(), settings.rtol < 1e-5 ? "dop853" : "dopri5", &Method::name);
  } else if (uses_jacobian(settings) && world.bodies.size() > limits.chosen) {
    integrator.fail(fmt::format("with these forces {} is limited to {} bodies, and there are {}; choose verlet or auto",
                                settings.method->name, limits.chosen, world.bodies.size()));
  }
}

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
  const auto plan = std::make_shared<ParticlePlan>(read_forces(reader, model["forces"], *world), stand_in_system());
  reader.faults.attempt([&] { read_settings(reader, scenario["integrator"], *world, *plan); });
  reader.faults.attempt([&] { refuse_coincidence(reader, model["bodies"], *world, *plan); });

  Mechanics mechanics;
  mechanics.start = [plan](const World& shared, const std::vector<BodyState>& start, const RunSetup& setup) {
    return start_particles(*plan, shared, start, setup);
  };
  mechanics.results = {named("potential_energy", dimensions::energy), named("kinetic_energy", dimensions::energy),
                       named("energy_drift", dimensions::none), named("momentum_drift", dimensions::none)};
  mechanics.has_fixed_steps = plan->integrator.step > 0;
  for (ForcePlan& force : plan->forces)
    std::ranges::copy(std::exchange(force.drawn, {}), std::back_inserter(mechanics.links));
  return build_body_model(reader, scenario, world, std::move(mechanics));
}

Fields model_keys() { return world_fields() + Fields{forces_field()}; }

}  // namespace
}  // namespace simrun::particles

simrun::ModelType simrun::particles_model() {
  return {field::object("particles", particles::model_keys,
                        "Bodies under forces between pairs: soft contact, gravity, springs, or your own formula."),
          particles::read, "10"};
}
