#include <fmt/core.h>

#include "core/text.hpp"
#include "models/nbody/particles/forces/pair_force.hpp"

namespace simrun::models::particles {
namespace {

/// How far a body has moved in this step, where only older contacts are damped. Otherwise nothing.
Vec3 moved(const Configuration& at, std::uint32_t id) {
  return at.damps_from != nullptr ? at.position(id) - at.vec3_of(at.damps_from, id) : Vec3{};
}

bool is_damped(const Configuration& at, std::uint32_t a, std::uint32_t b, const Vec3& apart, double touching_at) {
  return at.damps_from == nullptr || norm(apart - (moved(at, a) - moved(at, b))) < touching_at;
}

/// A linear spring and dashpot, which act while two bodies overlap.
struct SpringAndDashpot : WithoutJump {
  [[gnu::always_inline]] Double4 force_over_r(const Pairs& pairs, const Configuration& at) const {
    const Double4 touching_at = pairs.mine + pairs.theirs;
    const LaneMask touches = pairs.squared < touching_at * touching_at;
    if (bits_of(touches) == 0) return Double4{};
    const Double4 r = square_root(pairs.squared);
    Double4 radial_force = stiffness * (touching_at - r);
    if (damping != 0) {
      std::array<double, lane_count> parting{};
      for (std::size_t lane = 0; lane < lane_count; ++lane) {
        if (touches[lane] == 0) continue;
        const std::uint32_t neighbour = pairs.neighbour(lane);
        if (is_damped(at, pairs.body, neighbour, pairs.apart_in(lane), touching_at[lane]))
          parting[lane] = dot(pairs.apart_in(lane), at.velocity(pairs.body) - at.velocity(neighbour));
      }
      radial_force -= damping * load_lanes(parting.data()) / r;
    }
    return only_where(touches, radial_force / r);
  }

  [[gnu::always_inline]] Double4 energy(const Pairs& pairs) const {
    const Double4 overlap = pairs.mine + pairs.theirs - square_root(pairs.squared);
    return only_where(overlap > 0, stiffness / 2 * overlap * overlap);
  }

  PairForceTerms force_terms(double r, const Body& a, const Body& b) const {
    const double overlap = a.radius + b.radius - r;
    return overlap > 0 ? PairForceTerms{stiffness * overlap / r, -stiffness, damping} : PairForceTerms{};
  }

  double stiffness;
  double damping;
};

/// The walls push by the same law.
class Contact final : public PairForce<SpringAndDashpot> {
 public:
  Contact(const World& world, const SpringAndDashpot& law)
      : PairForce(world, {0, &Body::radius, true}, law, {.distances = {}, .at_contact = true}),
        bodies_(world.bodies),
        box_(world.box),
        obstacles_(world.obstacles),
        law_(law) {}

  void add_to(const Configuration& at, double* forces) override {
    PairForce::add_to(at, forces);
    for_each_touched_wall(at, [&](const WallTouch& touch) {
      const double push =
          law_.stiffness * touch.overlap - damping_at_wall(at, touch) * dot(touch.normal, at.velocity(touch.id));
      for (std::size_t axis = 0; axis < at.dimensions; ++axis)
        forces[touch.id * at.dimensions + axis] += push * touch.normal[axis];
    });
  }

  PotentialEnergy energy(const Configuration& at) override {
    PotentialEnergy energy = PairForce::energy(at);
    for_each_touched_wall(
        at, [&](const WallTouch& touch) { energy.continuous += law_.stiffness / 2 * touch.overlap * touch.overlap; });
    return energy;
  }

  void for_each_interaction(const Configuration& at, const PairVisitor& visit) override {
    PairForce::for_each_interaction(at, [&](PairInteraction interaction) {
      if (!is_damped(at, interaction.a, interaction.b, interaction.apart,
                     bodies_[interaction.a].radius + bodies_[interaction.b].radius))
        interaction.terms.damping = 0;
      visit(interaction);
    });
    for_each_touched_wall(at, [&](const WallTouch& touch) {
      visit({touch.id,
             PairInteraction::wall,
             touch.normal,
             {law_.stiffness * touch.overlap * touch.curvature, -law_.stiffness, damping_at_wall(at, touch)}});
    });
  }

 private:
  struct WallTouch {
    std::uint32_t id;
    Vec3 normal;  ///< toward the body
    double overlap;
    double curvature = 0;  ///< 1/r, round the end of a segment
  };

  double damping_at_wall(const Configuration& at, const WallTouch& touch) const {
    return touch.overlap + dot(touch.normal, moved(at, touch.id)) > 0 ? law_.damping : 0;
  }

  template <class Visit>
  void for_each_touched_wall(const Configuration& at, const Visit& visit) const {
    for (std::size_t axis = 0; axis < at.dimensions; ++axis) {
      if (!box_.has_walls(axis)) continue;
      Vec3 upward;
      upward[axis] = 1;
      for (std::uint32_t id = 0; id < bodies_.size(); ++id) {
        const double x = at.positions[id * at.dimensions + axis];
        const double radius = bodies_[id].radius;
        if (x - box_.min[axis] < radius) visit({id, upward, radius - (x - box_.min[axis])});
        if (box_.max[axis] - x < radius) visit({id, -1 * upward, radius - (box_.max[axis] - x)});
      }
    }
    for (std::uint32_t id = 0; !obstacles_.empty() && id < bodies_.size(); ++id) {
      if (bodies_[id].fixed) continue;
      const Vec3 position = box_.wrapped(at.position(id));
      for (const Obstacle& wall : obstacles_) {
        const auto [distance, normal] = wall.separation(position);
        if (!(distance < bodies_[id].radius)) continue;
        const bool is_flat = normal == wall.normal || normal == -1 * wall.normal;
        visit({id, normal, bodies_[id].radius - distance, is_flat ? 0 : 1 / distance});
      }
    }
  }

  const std::vector<Body>& bodies_;
  Box box_;
  const std::vector<Obstacle>& obstacles_;
  SpringAndDashpot law_;
};

}  // namespace

ForceSpec read_contact(BuildContext& reader, const ConfigNode& force, const World& world) {
  const SpringAndDashpot law{{}, reader.number(force["stiffness"]), reader.number(force["damping"])};
  const double radius = std::ranges::max(world.bodies, {}, &Body::radius).radius;
  if (radius == 0) force.fail("no body has a radius, so none can touch; give the bodies a radius");
  for (std::size_t axis = 0; axis < world.dimensions; ++axis) {
    if (!world.box.periodic[axis] || 4 * radius <= world.box.length(axis)) continue;
    force.fail(fmt::format(
        "a body of radius {} m could touch another on both sides of a periodic box that is {} m long; make the box at "
        "least 4 radii long",
        rounded_text(radius), rounded_text(world.box.length(axis))));
  }
  const auto make = [=](const ForceSetup& setup) { return std::make_unique<Contact>(setup.world, law); };
  return {.make = make, .is_damped = law.damping != 0, .has_range = true, .is_contact = true};
}

}  // namespace simrun::models::particles
