#include <fmt/core.h>

#include <algorithm>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "models/nbody/balls/collapse_handler.hpp"
#include "models/nbody/balls/running_totals.hpp"
#include "ode/monitors/step_count_forecast.hpp"

namespace simrun::models {
namespace {

using CollisionEvent = CollisionPredictor::CollisionEvent;

/// Event-driven motion. A segment ends just before a collision, and the next begins by resolving it.
class EventMotion final : public BallMotion {
 public:
  EventMotion(const World& world, const BallRules& rules, const std::vector<BodyState>& start, const RunSetup& setup)
      : BallMotion(world, rules, start, setup),
        predictor_(world, facing_forward(start)),
        settling_(world, rules),
        degree_(strongest_acceleration(world) > 0 ? 4 : 2) {
    settling_.share_prefetching(predictor_);
    recount();
  }

  std::size_t advance(double wanted, std::size_t max_steps) override {
    std::size_t steps = 0;
    do {
      step();
    } while (++steps < max_steps && !is_over_ && world_.span.before(segment_.end, wanted));
    return steps;
  }

  Totals totals(double time) override {
    constexpr std::size_t few = 32;
    if (world_.bodies.size() <= few || is_over_) return BodyIntegrator::totals(time);
    Totals sums = totals_.at(elapsed_at(time));
    sums.momentum = direction_ * sums.momentum;
    return sums;
  }

  Stats stats() const override {
    Stats stats;
    stats.steps = stats.steps_by_method["events"] = events_handled_;
    stats.evaluations = predictor_.entries();
    return stats;
  }

 private:
  BodyState ball(std::size_t id, double elapsed) const override {
    const BodyState state = predictor_.state(id, elapsed);
    return {state.position + predictor_.unwrapping(id), state.velocity};
  }

  double kinetic_energy_integral() const override { return totals_.kinetic_energy_integral(duration_); }

  void step() {
    segment_.start = segment_.end;
    totals_.move_to(now_);
    if (next_.kind == CollisionEvent::Kind::ball) meet_ball();
    if (next_.kind == CollisionEvent::Kind::wall) meet_wall();
    if (next_.kind == CollisionEvent::Kind::obstacle) meet_obstacle();
    if (next_.kind == CollisionEvent::Kind::end_of_slide) leave_obstacle();
    if (next_.kind != CollisionEvent::Kind::none) ++events_handled_;
    if (now_ >= settling_.next_review()) review_islands();
    if (predictor_.entries() >= next_checkup_) check_up();

    // An encounter that is a rounding after the stop belongs to it.
    const double review = settling_.next_review();
    next_ = predictor_.next(std::min(review, duration_ * (1 + 8 * epsilon)));
    now_ = next_.time;
    const bool meets = next_.kind != CollisionEvent::Kind::none;
    is_over_ = !meets && now_ >= duration_ && now_ < review;
    const bool is_rattling = was_micro_collision_ && now_ - elapsed_at(segment_.start) < 1e-3 * duration_;
    segment_ = {segment_.start, time_at(now_), degree_, meets || now_ >= review, !meets || is_rattling};
    if (is_over_) require_finite();
  }

  void redirect(std::size_t id, const BodyState& before, const BodyState& after, const Vec3& acceleration) {
    const double mass = world_.bodies[id].mass;
    totals_.add(-mass, before.velocity, predictor_.acceleration(id));
    totals_.add(mass, after.velocity, acceleration);
    predictor_.redirect(id, now_, after, acceleration);
  }

  Vec3 free_acceleration(std::size_t id) const { return world_.acceleration_of(world_.bodies[id]); }

  bool cannot_move(std::size_t id) const { return world_.bodies[id].fixed || settling_.is_pinned(id); }

  /// Starts the flight after a collision. Only what has support is pinned, so a cluster in the air never is.
  void send_off(std::size_t id, const BodyState& before, const BodyState& after, const Vec3& acceleration,
                bool has_support) {
    if (settling_.detect_jam(id, now_, after.position) && has_support) {
      settling_.pin(id, now_);
      return redirect(id, before, {after.position, {}}, {});
    }
    redirect(id, before, after, acceleration);
  }

  void meet_ball() {
    const std::size_t a = next_.id;
    const std::size_t b = next_.other;
    const CollisionPredictor::Touch touch = predictor_.touch(next_);
    note_overlap(world_.bodies[a].radius + world_.bodies[b].radius - touch.distance);
    for (const std::size_t id : {a, b}) {
      if (settling_.is_asleep(id)) wake_island(id);
    }
    const std::array before{predictor_.state(a, now_), predictor_.state(b, now_)};
    const double approach = dot(before[0].velocity - before[1].velocity, touch.normal);
    const double speed =
        std::sqrt(std::max(dot(before[0].velocity, before[0].velocity), dot(before[1].velocity, before[1].velocity)));
    const CollapseHandler::Verdict verdict =
        settling_.judge(a, b, now_, approach, approach > 0 ? rebound(a, b, approach) : -approach, speed);
    was_micro_collision_ = verdict.is_micro_collision;
    if (verdict.is_jam) return stop_jam(a);
    if (!verdict.is_micro_collision && approach > 32 * epsilon * speed) count_collision(segment_.end, a, b, approach);

    std::array after = before;
    if (settling_.is_pinned(a)) {
      after[1].velocity += (approach + verdict.parting) * touch.normal;
    } else if (settling_.is_pinned(b)) {
      after[0].velocity -= (approach + verdict.parting) * touch.normal;
    } else {
      collide(a, b, after[0].velocity, after[1].velocity, touch.normal, touch.distance, verdict.parting);
    }
    const std::array is_immovable{cannot_move(a), cannot_move(b)};
    if (!is_immovable[0]) send_off(a, before[0], after[0], free_acceleration(a), is_immovable[1]);
    if (!is_immovable[1]) send_off(b, before[1], after[1], free_acceleration(b), is_immovable[0]);
    predictor_.predict(a, now_);
    predictor_.predict(b, now_);
  }

  /// A ball that is pressed to a wall and has no bounce left slides along it, until another ball touches it.
  void meet_wall() {
    const std::size_t id = next_.id;
    const Wall& wall = predictor_.walls()[next_.other];
    const double radius = world_.bodies[id].radius;
    const BodyState before = predictor_.state(id, now_);
    const double approach = wall.outward() * before.velocity[wall.axis];
    const double parting = approach > 0 ? rules_.restitution * approach : -approach;
    const CollapseHandler::Verdict verdict = settling_.judge(id, id, now_, approach, parting, norm(before.velocity));
    was_micro_collision_ = verdict.is_micro_collision;
    if (verdict.is_jam) return stop_jam(id);
    if (!verdict.is_micro_collision && approach > 0) count_wall_collision(segment_.end, id, wall, approach);

    BodyState after = before;
    after.position[wall.axis] = wall.limit(world_.box, radius);
    note_overlap(wall.outward() * (before.position[wall.axis] - after.position[wall.axis]));
    Vec3 acceleration = predictor_.slides(id) ? free_acceleration(id) : predictor_.acceleration(id);
    const bool is_pressed = wall.outward() * acceleration[wall.axis] > 0;
    const bool is_jammed = 2 * radius > world_.box.length(wall.axis) * (1 - 1e-9);
    const bool stays =
        is_jammed || parting == 0 || (is_pressed && verdict.is_micro_collision && parting < verdict.parting);
    if (is_jammed || (stays && is_pressed)) acceleration[wall.axis] = 0;
    bounce(id, wall, after.velocity, stays ? 0 : verdict.parting);
    send_off(id, before, after, acceleration, true);
    predictor_.predict(id, now_);
  }

  /// True if the ball touches a side of the box, or an obstacle but this one, that it is being pushed into.
  bool is_wedged(const Obstacle& wall, const Vec3& position, double radius, const Vec3& push) const {
    const double reach = radius + settling_.touching_gap();
    const auto holds = [&](const Obstacle& other) {
      const auto [distance, normal] = other.separation(position);
      return &other != &wall && distance < reach && dot(push, normal) < -1e-6 * norm(push);
    };
    const auto side_holds = [&](const Wall& side) {
      return side.outward() * (position[side.axis] - side.limit(world_.box, reach)) > 0 &&
             side.outward() * push[side.axis] > 0;
    };
    return std::ranges::any_of(world_.obstacles, holds) || std::ranges::any_of(predictor_.walls(), side_holds);
  }

  /// As on a side of the box, a ball slides along a face. At an end or in a wedge, micro-collisions carry it.
  void meet_obstacle() {
    const std::size_t id = next_.id;
    const Obstacle& wall = world_.obstacles[next_.other];
    const double radius = world_.bodies[id].radius;
    const BodyState before = predictor_.state(id, now_);
    const auto [distance, normal] = separation_from(wall, next_.part, before.position);
    const double approach = -dot(before.velocity, normal);
    const double speed = norm(before.velocity);
    const double parting = approach > 0 ? rules_.restitution * approach : -approach;
    const CollapseHandler::Verdict verdict = settling_.judge(id, id, now_, approach, parting, speed);
    was_micro_collision_ = verdict.is_micro_collision;
    if (verdict.is_jam) return stop_jam(id);
    if (!verdict.is_micro_collision && approach > 32 * epsilon * speed)
      count_obstacle_collision(segment_.end, id, wall, approach);
    note_overlap(radius - distance);

    const double pull = -dot(free_acceleration(id), normal);
    const Vec3 along_face = free_acceleration(id) + pull * normal;
    const bool has_no_bounce = parting == 0 || (verdict.is_micro_collision && parting < verdict.parting);
    const bool slides =
        is_face(next_.part) && pull > 0 && has_no_bounce && !is_wedged(wall, before.position, radius, along_face);
    if (verdict.is_micro_collision && !slides) settling_.note_resting_contact(id, now_);
    const BodyState after{before.position + (wall.reach(radius) - distance) * normal,
                          before.velocity + (approach + (slides ? 0 : verdict.parting)) * normal};
    send_off(id, before, after, slides ? along_face : free_acceleration(id), true);
    if (slides && !settling_.is_pinned(id)) predictor_.slide(id, next_.other);
    predictor_.predict(id, now_);
  }

  void leave_obstacle() {
    const std::size_t id = next_.id;
    const Obstacle& wall = world_.obstacles[next_.other];
    const BodyState before = predictor_.state(id, now_);
    const Vec3 end = next_.part == ObstaclePart::first_end ? wall.point : wall.end();
    const Vec3 position = before.position + dot(end - before.position, wall.tangent) * wall.tangent;
    redirect(id, before, {position, before.velocity}, free_acceleration(id));
    predictor_.predict(id, now_);
  }

  void set_asleep(const std::vector<std::size_t>& balls, bool is_asleep) {
    for (const std::size_t id : balls) {
      const BodyState state = predictor_.state(id, now_);
      redirect(id, state, {state.position, {}}, is_asleep ? Vec3{} : free_acceleration(id));
      settling_.set_asleep(id, is_asleep);
    }
    for (const std::size_t id : balls) predictor_.predict(id, now_);
  }

  void stop_dead(const std::vector<std::size_t>& balls) { set_asleep(balls, true); }
  void wake_island(std::size_t id) { set_asleep(settling_.island_of(id, predictor_, now_, true), false); }

  void review_islands() {
    stop_dead(settling_.still_balls(predictor_, now_));
    set_asleep(settling_.unpin_all(), false);
  }

  void stop_jam(std::size_t id) {
    const std::vector<std::size_t> island = settling_.jammed_with(id, predictor_, now_);
    warn("jammed", fmt::format("{} and those that it touches ({} in all) have no room to move at t = {}, so they were "
                               "stopped; leave a gap between them",
                               world_.name_of(id), island.size(), rounded_text(segment_.end)));
    stop_dead(island);
  }

  void recount() {
    double field_energy = 0;
    for (std::size_t id = 0; id < world_.bodies.size(); ++id)
      field_energy += world_.field_energy(world_.bodies[id], ball(id, now_).position);
    totals_.restart(field_energy);
    for (std::size_t id = 0; id < world_.bodies.size(); ++id)
      totals_.add(world_.bodies[id].mass, predictor_.state(id, now_).velocity, predictor_.acceleration(id));
  }

  void check_up() {
    const std::uint64_t entries = predictor_.entries();
    next_checkup_ = entries + 4 * world_.bodies.size() + 64;
    recount();
    const bool is_hopeless = pace_.look(entries, now_, duration_).steps > 100 * limits::jumps && entries >= 1U << 24U;
    if (!is_hopeless && static_cast<double>(events_handled_) <= limits::jumps) return;
    fail_run(
        fmt::format("too many collisions: {} have reached only t = {}, and the limit is {}; give an earlier "
                    "time.stop, or the balls more room",
                    events_handled_, rounded_text(segment_.end), rounded_text(limits::jumps)));
  }

  void require_finite() const {
    for (std::size_t id = 0; id < world_.bodies.size(); ++id) {
      const BodyState state = ball(id, duration_);
      if (!std::isfinite(dot(state.position, state.position) + dot(state.velocity, state.velocity)))
        fail_run(world_.name_of(id) + " goes too far or too fast for its motion to be worked out");
    }
  }

  CollisionPredictor predictor_;
  CollapseHandler settling_;
  RunningTotals totals_;
  std::size_t degree_;
  double now_ = 0;
  CollisionEvent next_;
  bool was_micro_collision_ = false;
  std::uint64_t events_handled_ = 0;
  std::uint64_t next_checkup_ = 64;
  StepCountForecast pace_;
};

}  // namespace

std::unique_ptr<BodyIntegrator> start_event_driven(const World& world, const BallRules& rules,
                                                   const std::vector<BodyState>& start, const RunSetup& setup) {
  return std::make_unique<EventMotion>(world, rules, start, setup);
}

}  // namespace simrun::models
