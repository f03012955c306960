#include "models/nbody/balls/collapse_handler.hpp"

#include <algorithm>
#include <utility>

#include "models/nbody/common/huge_pages.hpp"

namespace simrun::models {
namespace {

constexpr std::uint8_t rattling_streak = 4;
constexpr double slow = 4;            // times the rest speed
constexpr double null_flight = 1e-9;  // of a ball's size

/// Whether the fields can hold anything against anything else.
bool can_press(const World& world) {
  const Vec3 first = world.acceleration_of(world.bodies.front());
  return !walls_of(world).empty() || !world.obstacles.empty() ||
         std::ranges::any_of(world.bodies, [&](const Body& body) { return world.acceleration_of(body) != first; });
}

}  // namespace

CollapseHandler::CollapseHandler(const World& world, const BallRules& rules)
    : world_(world),
      size_(ball_size(world)),
      touching_gap_(1e-6 * size_),
      short_flight_(1e-6 * size_),
      jamming_streak_(static_cast<std::uint32_t>(10'000 + 10 * std::min<std::size_t>(world.bodies.size(), 10'000))),
      records_(vector_in_huge_pages<Record>(world.bodies.size())) {
  const double pull = can_press(world) ? strongest_acceleration(world) : 0;
  // The work of a cluster or an island grows with its size, so only a few balls can afford the finest limits.
  const auto moving = static_cast<double>(std::ranges::count(world.bodies, false, &Body::fixed));
  if (pull == 0) {
    short_flight_ = std::min(1e-6 * moving, 1e-3) * size_;
    collapsing_streak_ = moving > 100 ? 20 : 100;
    return;
  }
  rest_speed_ = rules.rest_speed.value_or(std::min(2e-4 * moving, 0.03) * std::sqrt(pull * size_));
  review_interval_ = 2 * std::sqrt(size_ / pull);
  touching_gap_ = std::clamp(rest_speed_ * review_interval_, touching_gap_, 0.1 * size_);
  if (rules.restitution == 1) return;  // pinning a ball takes its energy
  const double micro_collisions_to_carry_a_ball = review_interval_ * pull / rest_speed_;
  jam_detector_ = {world.bodies.size(),
                   {std::max(1000.0, 20 * micro_collisions_to_carry_a_ball), review_interval_, touching_gap_}};
}

CollapseHandler::Verdict CollapseHandler::judge(std::size_t a, std::size_t b, double time, double approach,
                                                double parting, double speed) {
  std::uint32_t short_flights = 0;
  std::uint32_t null_flights = 0;
  std::uint8_t streak = rattling_streak;
  const auto note = [&](std::size_t id) {
    if (world_.bodies[id].fixed) return;
    Record& record = records_[id];
    const double flight = (time - std::exchange(record.last_collision, time)) * speed;
    record.short_flights = flight < short_flight_ ? std::min(record.short_flights + 1, collapsing_streak_) : 0;
    record.null_flights = flight < null_flight * size_ ? record.null_flights + 1 : 0;
    const bool is_slow = parting < slow * rest_speed_;
    record.slow_streak = is_slow ? std::min<std::uint8_t>(record.slow_streak + 1, rattling_streak) : 0;
    short_flights = std::max(short_flights, record.short_flights);
    null_flights = std::max(null_flights, record.null_flights);
    streak = std::min(streak, record.slow_streak);
  };
  note(a);
  if (b != a) note(b);

  // The least speed is one that is not lost in the rounding of their velocities.
  Verdict verdict{std::max(parting, 16 * epsilon * speed), streak == rattling_streak, null_flights > jamming_streak_};
  if (short_flights == collapsing_streak_) {
    verdict.parting = std::max(verdict.parting, approach);
    verdict.is_micro_collision = verdict.is_micro_collision || verdict.parting < slow * rest_speed_;
  }
  if (!verdict.is_micro_collision) return verdict;
  verdict.parting = std::max(verdict.parting, rest_speed_);
  if (a == b) return verdict;
  for (const std::size_t id : {a, b}) note_resting_contact(id, time);
  return verdict;
}

void CollapseHandler::note_resting_contact(std::size_t id, double time) {
  records_[id].had_micro_collision = true;
  if (std::isinf(next_review_)) next_review_ = time;
}

void CollapseHandler::pin(std::size_t id, double time) {
  records_[id] = {.had_micro_collision = true, .is_pinned = true};
  next_review_ = std::min(next_review_, time + review_interval_);
}

std::vector<std::size_t> CollapseHandler::unpin_all() {
  std::vector<std::size_t> pinned;
  for (std::size_t id = 0; id < records_.size(); ++id) {
    if (std::exchange(records_[id].is_pinned, false)) pinned.push_back(id);
  }
  return pinned;
}

std::vector<std::size_t> CollapseHandler::island_of(std::size_t id, const CollisionPredictor& predictor, double time,
                                                    bool asleep) {
  std::vector<std::size_t> island{id};
  records_[id].is_in_island = true;
  for (std::size_t k = 0; k < island.size(); ++k) {
    for (const std::size_t other : predictor.balls_near(island[k], time, touching_gap_)) {
      Record& record = records_[other];
      if (record.is_in_island || world_.bodies[other].fixed || (asleep && !record.is_asleep)) continue;
      record.is_in_island = true;
      island.push_back(other);
    }
  }
  for (const std::size_t member : island) records_[member].is_in_island = false;
  return island;
}

std::vector<std::size_t> CollapseHandler::jammed_with(std::size_t id, const CollisionPredictor& predictor,
                                                      double time) {
  std::vector<std::size_t> island = island_of(id, predictor, time, false);
  std::erase_if(island, [&](std::size_t member) {
    const bool is_free = records_[member].null_flights < jamming_streak_ / 100;
    return member != id && is_free && norm(predictor.state(member, time).velocity) > slow * rest_speed_;
  });
  return island;
}

std::vector<std::size_t> CollapseHandler::still_balls(const CollisionPredictor& predictor, double time) {
  const auto position = [&](std::size_t id) { return predictor.state(id, time).position + predictor.unwrapping(id); };
  const auto is_still = [&](std::size_t id) {
    if (predictor.state(id, time).velocity == Vec3{} && predictor.acceleration(id) == Vec3{}) return true;
    return records_[id].had_micro_collision && norm(position(id) - anchors_[id]) < touching_gap_;
  };
  std::vector<std::size_t> still;
  std::vector<bool> is_seen(records_.size());
  for (std::size_t id = 0; id < anchors_.size(); ++id) {
    if (is_seen[id] || !records_[id].had_micro_collision || world_.bodies[id].fixed) continue;
    const std::vector<std::size_t> island = island_of(id, predictor, time, false);
    for (const std::size_t member : island) is_seen[member] = true;
    if (std::ranges::all_of(island, is_still)) still.insert(still.end(), island.begin(), island.end());
  }
  const bool is_quiet = std::ranges::none_of(records_, &Record::had_micro_collision);
  next_review_ = is_quiet ? infinity : std::max(time + review_interval_, std::nextafter(time, infinity));
  anchors_.resize(is_quiet ? 0 : records_.size());
  for (std::size_t id = 0; id < anchors_.size(); ++id) {
    anchors_[id] = position(id);
    records_[id].had_micro_collision = false;
  }
  return still;
}

}  // namespace simrun::models
