#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "models/nbody/particles/particle_motion.hpp"
#include "models/nbody/particles/particle_stepper.hpp"
#include "ode/methods.hpp"
#include "sim/integrator_options.hpp"

namespace simrun::models::particles {
namespace {

/// How many bodies a Jacobian may be factored for. Its factors fill in fastest where all pairs act, and then in a
/// solid.
struct JacobianLimits {
  std::size_t chosen;     ///< by the user
  std::size_t automatic;  ///< by `auto`
};

JacobianLimits jacobian_limits(const std::vector<ForceSpec>& forces, const World& world) {
  if (std::ranges::any_of(forces, &ForceSpec::joins_all_pairs)) return {500, 32};
  if (world.dimensions == 3 && std::ranges::any_of(forces, &ForceSpec::has_range)) return {20'000, 1000};
  return {200'000, 10'000};
}

System stand_in_system() {
  System system{std::make_shared<Graph>()};
  const Expr position = system.add_state("position", system.graph->constant(0));
  system.set_derivative(position, system.add_state("velocity", system.graph->constant(0)));
  return system;
}

const Method* method_named(const std::string& name) { return &*std::ranges::find(methods(), name, &Method::name); }

bool is_left_to_auto(const ConfigNode& integrator) {
  const auto is_default = [&](const char* key) { return is_default_option(integrator, key); };
  return integrator.form().name == "auto" && is_default("rtol") && is_default("atol") && is_default("max_step");
}

/// The force jumps whenever a pair crosses the cutoff, and an adaptive method would stop to resolve each jump.
bool is_fluid_of_atoms(const std::vector<ForceSpec>& forces, const World& world) {
  return world.bodies.size() > 64 && forces.size() == 1 && forces.front().potential_scales && forces.front().has_range;
}

/// The usual step of molecular dynamics, or a shorter one for fast atoms.
void choose_verlet(int halvings, const World& world, ParticleSpec& spec) {
  const PotentialScales potential_scales = spec.forces.front().potential_scales.value_or(PotentialScales{});
  const double mass = std::ranges::min(world.bodies, {}, &Body::mass).mass;
  double speed = 10 * std::sqrt(potential_scales.depth / mass);
  for (const BodyState& state : trial_start(world)) speed = std::max(speed, norm(state.velocity));
  const double rounded = parse_number(rounded_text(0.04 * potential_scales.width / speed, 1)).value_or(infinity);
  spec.integrator.method = method_named("verlet");
  spec.integrator.step = std::ldexp(rounded, -halvings);
  spec.choice = fmt::format("auto chose verlet with a step of {} s, as suits many atoms; energy_drift shows its error",
                            rounded_text(spec.integrator.step));
}

}  // namespace

void choose_method(BuildContext& reader, const ConfigNode& integrator, const World& world, ParticleSpec& spec) {
  spec.dummy_system = stand_in_system();
  IntegratorSettings& settings = spec.integrator = read_integrator(reader, integrator, spec.dummy_system, world.span);
  if (settings.method->name == "taylor") integrator.fail("taylor cannot expand the forces of particles; choose dop853");
  if (settings.method->takes_noise) integrator.fail("particles have no noise to follow; choose verlet or auto");
  if (!settings.locate_events) integrator["locate_events"].fail("particles would ignore this; remove it");
  if (is_left_to_auto(integrator) && is_fluid_of_atoms(spec.forces, world))
    return choose_verlet(static_cast<int>(reader.number(integrator["tighten"])), world, spec);
  if (!settings.atol.empty()) {
    const std::size_t half = world.bodies.size() * world.dimensions;
    std::vector<double> atol(half, settings.atol[0]);
    atol.resize(2 * half, settings.atol[1]);
    settings.atol = std::move(atol);
    std::vector<bool> scales_atol(half, settings.scales_atol[0]);
    scales_atol.resize(2 * half, settings.scales_atol[1]);
    settings.scales_atol = std::move(scales_atol);
  }
  const JacobianLimits limits = jacobian_limits(spec.forces, world);
  if (settings.method->name == "auto") {
    if (world.bodies.size() > limits.automatic)
      settings.method = method_named(settings.rtol < 1e-5 ? "dop853" : "dopri5");
  } else if (uses_jacobian(settings) && world.bodies.size() > limits.chosen) {
    integrator.fail(fmt::format("with these forces {} is limited to {} bodies, and there are {}; choose verlet or auto",
                                settings.method->name, limits.chosen, world.bodies.size()));
  }
}

}  // namespace simrun::models::particles
