#include "models/derby/physics.hpp"

#include "expr/graph/math.hpp"

namespace simrun::models::derby {
namespace {

VirtualWork known(Expr work) {
  const Expr zero = literal(0, work);
  return {work, {zero, zero, zero}};
}

/// The work of inertia, for a part whose acceleration is rolling*d2s/dt2 + curving*(ds/dt)^2. Both come already
/// multiplied by the part's inertia and its partial velocity.
VirtualWork inertial(const CarState& now, Expr rolling, Expr curving) {
  VirtualWork work = known(-curving * now.speed * now.speed);
  work.per_unknown[0] = -rolling;
  return work;
}

/// `loss(axle)` is the work lost for each unit of that axle's normal force, going forward.
template <class Loss>
VirtualWork frictional(const CarState& now, const Loss& loss) {
  VirtualWork work = known(literal(0, now.speed));
  for (const std::size_t axle : {rear, front}) work.per_unknown[1 + axle] = -now.friction_sign * loss(axle);
  return work;
}

VirtualWork gravity(const CarState& now, const PartialVelocities& move) {
  return known(-now.car.mass * now.gravity * move.cg.y);
}

VirtualWork translation(const CarState& now, const PartialVelocities& move) {
  return inertial(now, now.car.mass * dot(now.pose.rolling().cg, move.cg),
                  now.car.mass * dot(now.pose.curving.cg, move.cg));
}

VirtualWork body_rotation(const CarState& now, const PartialVelocities& move) {
  const Expr turned = now.car.body_inertia * move.pitch;
  return inertial(now, turned * now.pose.rolling().pitch, turned * now.pose.curving.pitch);
}

VirtualWork wheel_spin(const CarState& now, const PartialVelocities& move) {
  const auto turned = [&](std::size_t axle) {
    return now.car.axles[axle].wheels * now.car.axles[axle].wheel_inertia * move.spin[axle];
  };
  const auto along = [&](const PartialVelocities& other) {
    return turned(rear) * other.spin[rear] + turned(front) * other.spin[front];
  };
  return inertial(now, along(now.pose.rolling()), along(now.pose.curving));
}

VirtualWork drag(const CarState& now, const PartialVelocities& move) {
  const Vector& path = now.pose.rolling().cg;
  const Expr pressure = now.air_density / 2 * now.speed * abs(now.speed) * sqrt(dot(path, path));
  return known(-(now.car.drag_coefficient * now.car.frontal_area) * pressure * dot(path, move.cg));
}

/// Going forward, the wheels turn clockwise on the body.
VirtualWork axle_friction(const CarState& now, const PartialVelocities& move) {
  return frictional(now, [&](std::size_t axle) {
    return now.car.axles[axle].friction * now.car.axles[axle].radius * (move.pitch - move.spin[axle]);
  });
}

VirtualWork rolling_friction(const CarState& now, const PartialVelocities& move) {
  return frictional(now, [&](std::size_t axle) { return now.car.rolling_friction * move.contact[axle]; });
}

Expr potential_energy(const CarState& now) { return now.car.mass * now.gravity * now.pose.cg.y; }

template <VirtualWork (*term)(const CarState&, const PartialVelocities&)>
Expr kinetic_energy(const CarState& now) {
  const Expr inertia = -term(now, now.pose.rolling()).per_unknown[0];
  return inertia * now.speed * now.speed / 2;
}

constexpr auto terms = std::to_array<PhysicsTerm>({
    {"gravity", "The car's weight.", true, gravity, potential_energy},
    {"translation", "The inertia of the car's mass.", true, translation, kinetic_energy<translation>},
    {"body_rotation", "The inertia of the body in pitch.", false, body_rotation, kinetic_energy<body_rotation>},
    {"wheel_spin", "The inertia of the turning wheels.", false, wheel_spin, kinetic_energy<wheel_spin>},
    {"drag", "The air's resistance.", false, drag, nullptr},
    {"axle_friction", "The friction of the wheels on their axles.", false, axle_friction, nullptr},
    {"rolling_friction", "The friction of the wheels on the track.", false, rolling_friction, nullptr},
});

}  // namespace

Expr VirtualWork::given(const Unknowns& unknowns) const {
  return fixed + per_unknown[0] * unknowns[0] + per_unknown[1] * unknowns[1] + per_unknown[2] * unknowns[2];
}

std::span<const PhysicsTerm> physics_terms() { return terms; }

Unknowns solve_motion(const CarState& car_state, const std::vector<const PhysicsTerm*>& active) {
  std::vector<Exprs> rows;
  for (std::size_t coordinate = 0; coordinate < 3; ++coordinate) {
    Exprs& row = rows.emplace_back(4, literal(0, car_state.speed));
    if (coordinate > 0) row[coordinate] = literal(1, car_state.speed);
    for (const PhysicsTerm* term : active) {
      const VirtualWork work = term->work(car_state, car_state.pose.partial_velocities[coordinate]);
      for (std::size_t k = 0; k < 3; ++k) row[k] += work.per_unknown[k];
      row[3] -= work.fixed;
    }
  }
  const Exprs solution = solve_linear(std::move(rows));
  return {solution[0], solution[1], solution[2]};
}

}  // namespace simrun::models::derby
