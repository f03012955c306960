#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "core/time_grid.hpp"
#include "models/nbody/balls/ball_motion.hpp"
#include "models/nbody/balls/obstacle_contact.hpp"
#include "models/nbody/common/placement/hierarchical_hash_grid.hpp"

namespace simrun::models {
namespace {

/// The textbook loop: find overlaps, change velocities, move, keep inside the walls.
///
/// That alone would let an island sink into itself. So where a field presses balls together, or they lose speed as they
/// collide, those that overlap are also moved apart, and velocities are changed until none are closing.
class SteppedMotion final : public BallMotion {
 public:
  SteppedMotion(const World& world, const BallRules& rules, const FixedSteps& steps,
                const std::vector<BodyState>& start, const RunSetup& setup)
      : BallMotion(world, rules, start, setup),
        steps_(steps),
        clock_(world.span.start, direction_ * steps.step),
        walls_(walls_of(world)),
        resting_speed_(2 * strongest_acceleration(world) * steps.step),
        can_form_islands_(resting_speed_ > 0 || (rules.restitution < 1 && !rules.exchanges)),
        finder_(world, can_form_islands_ ? 0.1 * ball_size(world) : 0),
        from_(facing_forward(start)),
        to_(from_) {}

  std::size_t advance(double wanted, std::size_t max_steps) override {
    std::size_t steps = 0;
    do {
      segment_ = {segment_.end, segment_.end, 2};
      change_velocities();
      from_ = to_;
      is_over_ = segment_.end == world_.span.stop;
      if (!is_over_) move();
    } while (++steps < max_steps && !is_over_ && world_.span.before(segment_.end, wanted));
    return steps;
  }

  Stats stats() const override {
    Stats stats;
    stats.steps = stats.evaluations = stats.steps_by_method[steps_.method] = taken_;
    return stats;
  }

 private:
  static constexpr int max_passes = 100;

  struct Pair {
    std::size_t a = 0;
    std::size_t b = 0;
    bool touches = false;
    Vec3 normal{};
    double distance = 0;
  };

  BodyState ball(std::size_t id, double elapsed) const override {
    const double first = elapsed_at(segment_.start);
    const double last = elapsed_at(segment_.end);
    if (elapsed >= last) return to_[id];
    const double theta = (elapsed - first) / (last - first);
    return {from_[id].position + theta * (to_[id].position - from_[id].position),
            from_[id].velocity + theta * (to_[id].velocity - from_[id].velocity)};
  }

  double kinetic_energy_integral() const override { return kinetic_energy_integral_; }

  void move() {
    double end = clock_.at(static_cast<double>(taken_ + 1));
    if (!world_.span.before(end, world_.span.stop) || same_instant(end, world_.span.stop)) end = world_.span.stop;
    const double h = std::abs(end - segment_.start);
    for (std::size_t id = 0; id < to_.size(); ++id) {
      const Body& body = world_.bodies[id];
      const Vec3 gain = h * world_.acceleration_of(body);
      const Vec3 mean_velocity = to_[id].velocity + steps_.acceleration_weight * gain;
      const double speed_squared = dot(mean_velocity, mean_velocity);
      if (h * h * speed_squared > 16 * body.radius * body.radius || std::isnan(speed_squared))
        note_long_move(id, h * std::sqrt(speed_squared));
      kinetic_energy_integral_ += 0.5 * h * body.mass * speed_squared;
      to_[id] = {to_[id].position + h * mean_velocity, to_[id].velocity + gain};
      keep_inside(id);
    }
    ++taken_;
    segment_.end = end;
    segment_.ends_in_jump = true;
  }

  void note_long_move(std::size_t id, double length) {
    if (!std::isfinite(length)) {
      to_ = from_;
      fail_run(world_.name_of(id) + " goes too fast for its motion to be worked out");
    }
    const bool can_collide = to_.size() > 1 && (world_.bodies[id].radius > 0 || world_.dimensions == 1);
    if (!can_collide || std::exchange(has_warned_, true)) return;
    warn("long_step", fmt::format("{} moves {} in the step at t = {}, which is over twice its diameter, so it may pass "
                                  "through others; shorten the step, or remove the integrator",
                                  world_.name_of(id), rounded_text(length, 3), rounded_text(segment_.start)));
  }

  /// A ball that has gone through a segment since the step began is put back on the side that it came from.
  void keep_off_obstacles(std::size_t id) {
    Vec3& position = to_[id].position;
    const Vec3 shift = world_.box.wrapped(position) - position;
    const Vec3 start = from_[id].position + shift;
    // Leaving one wall of a corner may lead into the other.
    for (int pass = 0, pushes = 1; pass < max_passes && std::exchange(pushes, 0) > 0; ++pass) {
      for (const Obstacle& wall : world_.obstacles) {
        const ObstaclePart side = dot(start - wall.point, wall.normal) > 0 ? ObstaclePart::front : ObstaclePart::back;
        const auto [distance, normal] = wall.crossing(start, position + shift)
                                            ? separation_from(wall, side, position + shift)
                                            : wall.separation(position + shift);
        const double depth = wall.reach(world_.bodies[id].radius) - distance;
        if (depth > 0) position += depth * normal;
        if (depth > wall.thickness / 2 + 1e-9 * world_.bodies[id].radius) ++pushes;
      }
    }
  }

  void keep_inside(std::size_t id) {
    if (!world_.obstacles.empty() && !world_.bodies[id].fixed) keep_off_obstacles(id);
    for (const Wall& wall : walls_) {
      const double limit = wall.limit(world_.box, world_.bodies[id].radius);
      double& x = to_[id].position[wall.axis];
      if (wall.outward() * (x - limit) > 0) x = limit;
    }
  }

  void find_pairs() {
    pairs_.clear();
    finder_.clear();
    for (std::size_t b = 0; b < to_.size(); ++b) {
      const Vec3 centre = world_.box.wrapped(to_[b].position);
      for (const std::size_t a : finder_.overlapping(centre, finder_.radius(b))) {
        if (!world_.bodies[a].fixed || !world_.bodies[b].fixed) pairs_.push_back({a, b});
      }
      finder_.insert(b, centre);
    }
    std::ranges::sort(pairs_, {}, [](const Pair& pair) { return std::pair{pair.a, pair.b}; });
  }

  /// Notes whether they touch, and gives the depth of their overlap.
  double measure(Pair& pair) {
    const Vec3 apart = world_.box.nearest_image(to_[pair.b].position - to_[pair.a].position);
    pair.distance = norm(apart);
    const Vec3 closing = to_[pair.a].velocity - to_[pair.b].velocity;
    const Vec3 line = pair.distance > 0 ? apart : closing;
    const double length = norm(line);
    pair.normal = length > 0 ? Vec3{{line[0] / length, line[1] / length, line[2] / length}} : Vec3{{1, 0, 0}};
    const double depth = world_.bodies[pair.a].radius + world_.bodies[pair.b].radius - pair.distance;
    pair.touches = pair.touches || depth > 0;
    return depth;
  }

  /// True if they overlapped by enough to matter.
  bool separate(Pair& pair) {
    const double depth = measure(pair);
    if (depth <= 0) return false;
    const auto lightness = [&](std::size_t id) { return world_.bodies[id].fixed ? 0 : 1 / world_.bodies[id].mass; };
    const double a_fraction = lightness(pair.a) / (lightness(pair.a) + lightness(pair.b));
    to_[pair.a].position -= (a_fraction * depth) * pair.normal;
    to_[pair.b].position += ((1 - a_fraction) * depth) * pair.normal;
    keep_inside(pair.a);
    keep_inside(pair.b);
    return depth > 1e-5 * pair.distance;
  }

  /// True if they were closing fast enough to matter.
  bool collide_if_closing(const Pair& pair, bool counts) {
    Vec3& a_velocity = to_[pair.a].velocity;
    Vec3& b_velocity = to_[pair.b].velocity;
    const double approach = dot(a_velocity - b_velocity, pair.normal);
    if (!pair.touches || approach <= 16 * epsilon * norm(a_velocity)) return false;
    const bool rests = approach < resting_speed_ && rules_.restitution < 1 && !rules_.exchanges;
    if (counts && approach > resting_speed_) count_collision(segment_.start, pair.a, pair.b, approach);
    const double reach = world_.bodies[pair.a].radius + world_.bodies[pair.b].radius;
    collide(pair.a, pair.b, a_velocity, b_velocity, pair.normal, reach, rests ? 0 : rebound(pair.a, pair.b, approach));
    return approach > 1e-3 * resting_speed_;
  }

  void bounce_off_obstacle(std::size_t id, const Obstacle& wall, bool counts) {
    const Body& body = world_.bodies[id];
    const Vec3 position = world_.box.wrapped(to_[id].position);
    const auto [distance, normal] = wall.separation(position);
    const double rounding = 16 * epsilon * (norm(to_[id].position) + norm(wall.point)) + 1e-9 * body.radius;
    const double approach = -dot(to_[id].velocity, normal);
    if (distance > wall.reach(body.radius) + rounding || approach <= 16 * epsilon * norm(to_[id].velocity)) return;
    const bool rests = approach < -2 * dot(world_.acceleration_of(body), normal) * steps_.step;
    if (counts && !rests) count_obstacle_collision(segment_.start, id, wall, approach);
    to_[id].velocity += ((rests ? 1 : 1 + rules_.restitution) * approach) * normal;
  }

  void bounce_if_closing(std::size_t id, bool counts) {
    for (const Obstacle& wall : world_.obstacles) bounce_off_obstacle(id, wall, counts);
    for (const Wall& wall : walls_) {
      const double gap =
          wall.outward() * (wall.limit(world_.box, world_.bodies[id].radius) - to_[id].position[wall.axis]);
      const double approach = wall.outward() * to_[id].velocity[wall.axis];
      if (gap > 0 || approach <= 0) continue;
      const double pull = wall.outward() * world_.acceleration_of(world_.bodies[id])[wall.axis];
      const bool rests = approach < 2 * pull * steps_.step;
      if (counts && !rests) count_wall_collision(segment_.start, id, wall, approach);
      bounce(id, wall, to_[id].velocity, rests ? 0 : rules_.restitution * approach);
    }
  }

  void change_velocities() {
    for (std::size_t id = 0; id < to_.size(); ++id) bounce_if_closing(id, true);
    find_pairs();
    for (Pair& pair : pairs_) note_overlap(measure(pair));
    for (const Pair& pair : pairs_) collide_if_closing(pair, true);
    if (!can_form_islands_) return;
    repeat_over_pairs([&](Pair& pair) { return separate(pair); });
    repeat_over_pairs([&](const Pair& pair) {
      if (!pair.touches) return false;
      bounce_if_closing(pair.a, false);
      bounce_if_closing(pair.b, false);
      return collide_if_closing(pair, false);
    });
  }

  /// Until `action` is false for them all.
  template <class Action>
  void repeat_over_pairs(const Action& action) {
    bool mattered = true;
    for (int pass = 0; pass < max_passes && mattered; ++pass) {
      mattered = false;
      for (Pair& pair : pairs_) mattered = action(pair) || mattered;
    }
  }

  const FixedSteps& steps_;
  TimeGrid clock_;
  std::vector<Wall> walls_;
  double resting_speed_;  ///< what a field can give to a ball that it holds against another
  bool can_form_islands_;
  HierarchicalHashGrid finder_;
  std::vector<BodyState> from_;
  std::vector<BodyState> to_;
  std::vector<Pair> pairs_;
  std::uint64_t taken_ = 0;
  double kinetic_energy_integral_ = 0;
  bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<BodyIntegrator> start_time_stepped(const World& world, const BallRules& rules, const FixedSteps& steps,
                                                   const std::vector<BodyState>& start, const RunSetup& setup) {
  return std::make_unique<SteppedMotion>(world, rules, steps, start, setup);
}

}  // namespace simrun::models
