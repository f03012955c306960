#include <fmt/core.h>

#include <algorithm>

#include "models/nbody/common/placement/initial_bodies.hpp"
#include "models/nbody/common/placement/random_packing.hpp"

namespace simrun::models {
namespace {

/// The trial has shown that the bodies can be placed, so another draw is given much longer.
constexpr std::size_t run_patience = 20'000;

/// Maxwell's velocities, shifted to no total momentum and scaled to exactly the temperature.
void add_heat(const World& world, const Group& group, double kT, RandomStream stream, std::vector<BodyState>& states) {
  std::vector<std::pair<std::size_t, Vec3>> drawn;
  Vec3 momentum;
  double mass = 0;
  for (std::size_t id = group.first; id < group.end(); ++id) {
    const Body& body = world.bodies[id];
    if (body.fixed) continue;
    Vec3 velocity;
    for (std::size_t k = 0; k < world.dimensions; ++k) velocity[k] = stream.normal() / std::sqrt(body.mass);
    drawn.emplace_back(id, velocity);
    momentum += body.mass * velocity;
    mass += body.mass;
  }
  double twice_energy = 0;
  for (auto& [id, velocity] : drawn) {
    if (drawn.size() > 1) velocity -= (1 / mass) * momentum;
    twice_energy += world.bodies[id].mass * dot(velocity, velocity);
  }
  const double scale = std::sqrt(static_cast<double>(world.dimensions * drawn.size()) * kT / twice_energy);
  for (const auto& [id, velocity] : drawn) states[id].velocity += scale * velocity;
}

}  // namespace

bool World::draws_masses() const {
  return std::ranges::any_of(initial_bodies->groups, [](const Group& group) { return group.mass.has_value(); });
}

void World::draw_masses(RandomKey key) {
  for (std::size_t g = 0; g < initial_bodies->groups.size(); ++g) {
    const Group& group = initial_bodies->groups[g];
    if (!group.mass) continue;
    RandomStream stream(key, fmt::format("bodies[{}].mass", g));
    for (std::size_t id = group.first; id < group.end(); ++id) bodies[id].mass = group.mass->sample(stream);
  }
}

std::vector<BodyState> World::start(RandomKey key) const {
  std::vector<BodyState> states = initial_bodies->states;
  const bool is_trial =
      key.seed == initial_bodies->trial_key.seed && key.replication == initial_bodies->trial_key.replication;
  if (!is_trial && draw_positions(*this, initial_bodies->groups, key, run_patience, states))
    fail_run("a distribution of positions gave no free place for a body; widen it, or lower the count");
  if (!is_trial && !pack_randomly(*this, initial_bodies->groups, key, run_patience, states))
    fail_run("found no way to place the bodies at random without overlap; lower their count, or use a lattice");
  for (std::size_t g = 0; g < initial_bodies->groups.size(); ++g) {
    const Group& group = initial_bodies->groups[g];
    for (std::size_t k = 0; k < group.velocities.size(); ++k) {
      const std::optional<Distribution>& distribution = group.velocities[k];
      if (!distribution) continue;
      RandomStream stream(key, fmt::format("bodies[{}].velocity[{}]", g, k));
      for (std::size_t id = group.first; id < group.end(); ++id) {
        if (!bodies[id].fixed) states[id].velocity[k] = distribution->sample(stream);
      }
    }
    if (group.kT) add_heat(*this, group, *group.kT, {key, fmt::format("bodies[{}].kT", g)}, states);
  }
  return states;
}

}  // namespace simrun::models
