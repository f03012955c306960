#include "models/nbody/balls/ball_motion.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "models/nbody/common/body_model.hpp"
#include "models/nbody/common/placement/hierarchical_hash_grid.hpp"

namespace simrun::models {
namespace {

double volume_of(const World& world) {
  double volume = 1;
  for (std::size_t k = 0; k < world.dimensions; ++k) volume *= world.box.length(k);
  return volume;
}

}  // namespace

std::vector<Wall> walls_of(const World& world) {
  std::vector<Wall> walls;
  for (std::size_t k = 0; k < world.dimensions; ++k) {
    if (world.box.has_walls(k)) walls.insert(walls.end(), {{k, false}, {k, true}});
  }
  return walls;
}

double ball_size(const World& world) {
  for (const bool fixed : {false, true}) {
    double sum = 0;
    double count = 0;
    for (const Body& body : world.bodies) {
      if (body.fixed != fixed || body.radius == 0) continue;
      sum += 2 * body.radius;
      ++count;
    }
    if (count > 0) return sum / count;
  }
  return world.box.exists() ? world.box.length(0) / static_cast<double>(world.bodies.size()) : 1;
}

double strongest_acceleration(const World& world) {
  double strongest = 0;
  for (const Body& body : world.bodies) strongest = std::max(strongest, norm(world.acceleration_of(body)));
  return strongest;
}

std::vector<OutputVariable> BallMotion::column_names() {
  return {named("collisions", dimensions::none), named("wall_collisions", dimensions::none)};
}

std::vector<OutputVariable> BallMotion::result_names(std::size_t dimension_count) {
  std::vector<OutputVariable> names = column_names();
  const Dimension volume = dimensions::length.to_the(static_cast<double>(dimension_count));
  names.insert(names.end(),
               {named("max_overlap", dimensions::length), named("energy_drift", dimensions::none),
                named("pressure", dimensions::energy / volume), named("compressibility", dimensions::none)});
  return names;
}

std::vector<ColumnInfo> BallMotion::event_log_headings() {
  const ColumnInfo event{
      "event",
      {"collision", "wall.x_min", "wall.x_max", "wall.y_min", "wall.y_max", "wall.z_min", "wall.z_max", "wall"}};
  return {{"t"}, event, {"id"}, {"other"}, {"speed"}};
}

BallMotion::BallMotion(const World& world, const BallRules& rules, const std::vector<BodyState>& start,
                       const RunSetup& setup)
    : BodyIntegrator(world),
      rules_(rules),
      direction_(world.span.direction()),
      duration_(std::abs(world.span.stop - world.span.start)),
      report_(setup.report),
      event_log_(setup.sinks.events) {
  for (std::size_t id = 0; id < start.size(); ++id) first_.add(world, world.bodies[id], start[id]);
}

std::vector<BodyState> BallMotion::facing_forward(std::vector<BodyState> states) const {
  for (BodyState& state : states) state.velocity = direction_ * state.velocity;
  return states;
}

BodyState BallMotion::body(std::size_t id, double time) {
  const BodyState state = ball(id, elapsed_at(time));
  // Adding zero keeps a reversed 0 from being written as -0.
  return {state.position, direction_ * state.velocity + Vec3{}};
}

double BallMotion::own_column(std::size_t index, double /*time*/) {
  return static_cast<double>(index == 0 ? collisions_ : wall_collisions_);
}

void BallMotion::collide(std::size_t a, std::size_t b, Vec3& a_velocity, Vec3& b_velocity, const Vec3& normal,
                         double distance, double parting) {
  const Body& first = world_.bodies[a];
  const Body& second = world_.bodies[b];
  // The fraction of the change in their relative velocity that each takes.
  double a_fraction = second.mass / (first.mass + second.mass);
  double b_fraction = first.mass / (first.mass + second.mass);
  if (first.fixed || second.fixed) {
    a_fraction = first.fixed ? 0 : 1;
    b_fraction = 1 - a_fraction;
  }
  const double approach = dot(a_velocity - b_velocity, normal);
  virial_ += (first.fixed ? second.mass : a_fraction * first.mass) * (approach + parting) * distance;
  const bool is_swap = swaps(a, b) && approach > 0;
  if (is_swap) std::swap(a_velocity, b_velocity);
  const double change = is_swap ? parting - approach : parting + approach;
  a_velocity -= (a_fraction * change) * normal;
  b_velocity += (b_fraction * change) * normal;
}

void BallMotion::bounce(std::size_t id, const Wall& wall, Vec3& velocity, double parting) {
  wall_impulse_ += world_.bodies[id].mass * (wall.outward() * velocity[wall.axis] + parting);
  velocity[wall.axis] = -wall.outward() * parting;
}

void BallMotion::count_collision(double time, std::size_t a, std::size_t b, double approach) {
  ++collisions_;
  if (event_log_ == nullptr) return;
  event_log_->row(
      std::array{time, 0.0, static_cast<double>(std::min(a, b)), static_cast<double>(std::max(a, b)), approach});
}

void BallMotion::count_wall_collision(double time, std::size_t id, const Wall& wall, double approach) {
  ++wall_collisions_;
  if (event_log_ == nullptr) return;
  const auto label = static_cast<double>(2 * wall.axis + (wall.is_upper ? 2 : 1));
  event_log_->row(std::array{time, label, static_cast<double>(id), -1.0, approach});
}

void BallMotion::count_obstacle_collision(double time, std::size_t id, const Obstacle& wall, double approach) {
  constexpr double label = 7;
  ++wall_collisions_;
  if (event_log_ != nullptr)
    event_log_->row(std::array{time, label, static_cast<double>(id), static_cast<double>(wall.index), approach});
}

void BallMotion::warn(const std::string& code, const std::string& message) {
  if (std::ranges::count(report_.warnings, code, &Warning::code) == 0) report_.warnings.push_back({code, message});
}

/// This owes nothing to the way in which collisions were found, so it would show one that was missed.
void BallMotion::audit_overlaps() {
  HierarchicalHashGrid finder(world_);
  const std::vector<Wall> walls = walls_of(world_);
  for (std::size_t id = 0; id < world_.bodies.size(); ++id) {
    const Vec3 centre = world_.box.wrapped(ball(id, duration_).position);
    const double radius = world_.bodies[id].radius;
    for (const std::size_t other : finder.overlapping(centre, radius))
      note_overlap(radius + finder.radius(other) - norm(world_.box.nearest_image(finder.centre(other) - centre)));
    finder.insert(id, centre);
    for (const Wall& wall : walls) note_overlap(wall.outward() * (centre[wall.axis] - wall.limit(world_.box, radius)));
    if (world_.bodies[id].fixed) continue;
    for (const Obstacle& wall : world_.obstacles) note_overlap(radius - wall.separation(centre).distance);
  }
}

double BallMotion::pressure(double mean_kinetic_energy) const {
  if (!world_.box.exists() || !world_.obstacles.empty()) return not_a_number;
  const double volume = volume_of(world_);
  double wall_area = 0;
  for (const Wall& wall : walls_of(world_)) wall_area += volume / world_.box.length(wall.axis);
  if (wall_area > 0) return wall_impulse_ / (wall_area * duration_);
  return (2 * mean_kinetic_energy + virial_ / duration_) / (static_cast<double>(world_.dimensions) * volume);
}

std::vector<double> BallMotion::results() {
  audit_overlaps();
  const Totals last = BodyIntegrator::totals(world_.span.stop);
  const double mean_kinetic_energy = kinetic_energy_integral() / duration_;
  const double first_energy = first_.kinetic_energy + first_.field_energy;
  const double gain = last.kinetic_energy + last.field_energy - first_energy;
  const double typical = std::max({first_.kinetic_energy, last.kinetic_energy, mean_kinetic_energy});
  const double scale = std::abs(first_energy) > 1e-3 * typical ? std::abs(first_energy) : typical;
  const double mean_pressure = pressure(mean_kinetic_energy);
  const double ideal_pressure = 2 * mean_kinetic_energy / (static_cast<double>(world_.dimensions) * volume_of(world_));
  return {static_cast<double>(collisions_),
          static_cast<double>(wall_collisions_),
          max_overlap_,
          gain == 0 ? 0 : gain / scale,
          mean_pressure,
          mean_pressure / ideal_pressure};
}

}  // namespace simrun::models
