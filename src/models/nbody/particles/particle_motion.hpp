#pragma once

#include <memory>
#include <string>
#include <vector>

#include "models/nbody/common/body_integrator.hpp"
#include "models/nbody/particles/forces/force_field.hpp"

namespace simrun::models::particles {

/// What the runs of a `particles` model share, beside the world.
struct ParticleSpec {
  std::vector<ForceSpec> forces;
  std::shared_ptr<const FieldFormula> field;  ///< or null
  System dummy_system;                        ///< one position and its velocity, for solver code that needs a `System`
  IntegratorSettings integrator;
  std::string choice;  ///< what `auto` chose, if the user should be told
};

/// Reads `integrator` into a spec that has its forces.
void choose_method(BuildContext& reader, const ConfigNode& integrator, const World& world, ParticleSpec& spec);

/// Its results are the potential and the kinetic energy, and the drifts of the energy and the momentum.
std::unique_ptr<BodyIntegrator> start_particles(const ParticleSpec& spec, const World& world,
                                                const std::vector<BodyState>& start, const RunSetup& setup);

}  // namespace simrun::models::particles
