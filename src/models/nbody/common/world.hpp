#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/random/random.hpp"
#include "core/time_span.hpp"
#include "models/nbody/common/obstacle.hpp"
#include "scenario/build_context.hpp"

namespace simrun::models {

/// What does not change about a body.
struct Body {
  double mass = 1;
  double radius = 0;
  double charge = 0;
  bool fixed = false;  ///< it stays where it is, at rest, whatever pushes it
};

struct BodyState {
  Vec3 position;
  Vec3 velocity;
};

/// Soft bodies may be given positions at which they overlap each other or a side of the box, with their centres in it.
enum class Hardness : std::uint8_t { soft, hard };

struct InitialBodies;

/// The `bodies`, `box`, `walls`, `fields` and `time` of a scenario.
struct World {
  std::size_t dimensions = 0;
  Box box;
  std::vector<Obstacle> obstacles;
  Hardness hardness = Hardness::hard;
  Vec3 acceleration;  ///< gravity and any other uniform acceleration
  Vec3 electric;
  std::vector<Body> bodies;  ///< by id
  TimeSpan span;
  std::shared_ptr<const InitialBodies> initial_bodies;  ///< how the bodies start

  Vec3 acceleration_of(const Body& body) const {
    return body.fixed ? Vec3{} : acceleration + (body.charge / body.mass) * electric;
  }
  /// Of a body in the fields, 0 at the origin.
  double field_energy(const Body& body, const Vec3& position) const {
    return -body.mass * dot(acceleration_of(body), position);
  }
  /// Where one run's bodies start, by id, inside the box. What is random is drawn from `key`.
  std::vector<BodyState> start(RandomKey key) const;
  /// True if masses are random, so that each run has a world of its own.
  bool draws_masses() const;
  void draw_masses(RandomKey key);
  /// The first wall that a body of this radius would be inside, by more than rounding, or null.
  const Obstacle* obstacle_at(const Vec3& position, double radius) const;
  /// "body 3 (model.bodies[1])", for messages.
  std::string name_of(std::size_t id) const;
};

/// The declarations of `bodies`, `box`, `walls` and `fields`, which gets the model's own keys too.
FieldSchemas world_fields(FieldSchemas own_fields = {});

/// Reads the world. Throws `InputError` if anything is invalid, the initial state included.
std::shared_ptr<const World> read_world(BuildContext& reader, const ConfigNode& scenario, Hardness hardness);

}  // namespace simrun::models
