#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "models/nbody/common/world.hpp"

namespace simrun::models::particles {

/// The bodies at one instant, as forces read them. Each array has `dimensions` numbers for each body, by id.
struct Configuration {
  std::size_t dimensions = 0;
  std::span<const double> positions;  ///< not wrapped into a periodic box
  const double* velocities = nullptr;
  /// True when evaluated for output, which must not affect later steps, not even the order of a sum.
  bool is_output_query = false;
  /// Where the step started, if a contact is to be damped only when it was there already. A dashpot that sets in at
  /// once leaves an implicit step with no solution: the bodies touch without it, and do not with it.
  const double* damps_from = nullptr;

  Vec3 position(std::size_t id) const { return vec3_of(positions.data(), id); }
  Vec3 velocity(std::size_t id) const { return vec3_of(velocities, id); }
  Vec3 vec3_of(const double* values, std::size_t id) const {
    const double* const v = values + id * dimensions;
    return {{v[0], dimensions > 1 ? v[1] : 0, dimensions > 2 ? v[2] : 0}};
  }
};

/// The state that integrators advance: all the positions, and then all the velocities.
std::vector<double> flattened(const std::vector<BodyState>& states, std::size_t dimensions);

/// A central force between two bodies at distance r. A positive radial force repels.
struct PairForceTerms {
  double force_over_r = 0;      ///< the radial force over r, without damping
  double force_derivative = 0;  ///< of the radial force, by r
  double damping = 0;           ///< the radial force per unit of closing speed

  bool acts() const { return force_over_r != 0 || force_derivative != 0 || damping != 0; }
};

/// Two bodies that act on each other, or may soon.
struct PairInteraction {
  static constexpr std::uint32_t wall = UINT32_MAX;

  std::uint32_t a = 0;
  std::uint32_t b = 0;  ///< or `wall`, and then `apart` is its normal
  Vec3 apart;           ///< from b to a
  PairForceTerms terms;
};

using PairVisitor = std::function<void(const PairInteraction&)>;

struct PotentialEnergy {
  double continuous = 0;  ///< what the motion conserves, with the kinetic energy
  double jumps = 0;       ///< what a potential that is not 0 at its cutoff adds
};

/// The distances at which a force begins to act. An adaptive step must not carry a pair in and out of them unseen.
struct ForceRanges {
  std::vector<double> distances;
  bool at_contact = false;
  double unknown_below = 0;  ///< it may set in anywhere nearer than this
};

/// One of a run's forces.
class Force {
 public:
  virtual ~Force() = default;

  /// Adds the force on each body to `forces`. Where there is none, as for two bodies at one point, it adds NaN.
  virtual void add_to(const Configuration& at, double* forces) = 0;
  virtual PotentialEnergy energy(const Configuration& at) = 0;
  /// Visits each pair once. It is slow, and serves Jacobians and messages.
  virtual void for_each_interaction(const Configuration& at, const PairVisitor& visit) = 0;
  virtual void add_ranges(ForceRanges& /*force_ranges*/) const {}
};

/// What a run gives its forces. The world and the parameters outlive them.
struct ForceSetup {
  const World& world;
  const std::vector<BodyState>& start;
  std::span<const double> parameters;
};

/// The scales of a potential between atoms.
struct PotentialScales {
  double depth = 0;
  double width = 0;
};

/// One of a scenario's `forces`, read and checked.
struct ForceSpec {
  std::function<std::unique_ptr<Force>(const ForceSetup&)> make;
  bool is_damped = false;
  bool joins_all_pairs = false;
  bool has_range = false;   ///< so the interacting pairs may change
  bool is_contact = false;  ///< so the walls are soft
  std::optional<PotentialScales> potential_scales{};
  std::vector<std::pair<std::uint32_t, std::uint32_t>> drawn{};  ///< the pairs that pictures join by a line
};

/// The declaration of `forces`.
FieldSchema forces_field();
/// Reads `forces`, and records diagnostics in the reader.
std::vector<ForceSpec> read_forces(BuildContext& reader, const ConfigNode& forces, const World& world);

/// Where the bodies start under the scenario's own seed, for checks made before any run.
std::vector<BodyState> trial_start(const World& world);

/// A force's `cutoff`, or infinity. It is checked against a periodic box.
double read_cutoff(BuildContext& reader, const ConfigNode& force, const World& world);

ForceSpec read_contact(BuildContext& reader, const ConfigNode& force, const World& world);
ForceSpec read_gravity(BuildContext& reader, const ConfigNode& force, const World& world);
ForceSpec read_coulomb(BuildContext& reader, const ConfigNode& force, const World& world);
ForceSpec read_lennard_jones(BuildContext& reader, const ConfigNode& force, const World& world);
ForceSpec read_springs(BuildContext& reader, const ConfigNode& force, const World& world);
ForceSpec read_pair_formula(BuildContext& reader, const ConfigNode& force, const World& world);

}  // namespace simrun::models::particles
