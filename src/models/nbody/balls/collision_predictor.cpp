#include "models/nbody/balls/collision_predictor.hpp"

#include <utility>

#include "models/nbody/balls/contact_times.hpp"
#include "models/nbody/common/huge_pages.hpp"

namespace simrun::models {

CollisionPredictor::CollisionPredictor(const World& world, const std::vector<BodyState>& start)
    : world_(world),
      walls_(walls_of(world)),
      flights_(vector_in_huge_pages<BallisticState>(start.size())),
      accelerations_(vector_in_huge_pages<Vec3>(strongest_acceleration(world) > 0 ? start.size() : 0)),
      unwrappings_(vector_in_huge_pages<Vec3>(start.size())),
      supports_(world.obstacles.empty() ? 0 : start.size()),
      next_events_(vector_in_huge_pages<NextEvent>(start.size())),
      neighbour_lists_(world, start),
      event_queue_(start.size()) {
  constexpr std::size_t max_in_cache = 2500;
  if (start.size() > max_in_cache) lookahead_.emplace(event_queue_);
  for (std::size_t id = 0; id < start.size(); ++id) {
    flights_[id].radius = world.bodies[id].radius;
    redirect(id, 0, start[id], world.acceleration_of(world.bodies[id]));
  }
  for (std::size_t id = 0; id < start.size(); ++id) predict(id, 0);
}

void CollisionPredictor::redirect(std::size_t id, double time, const BodyState& state, const Vec3& acceleration) {
  prefetches_.issue<8>();
  flights_[id] = {state.position, time, state.velocity, flights_[id].radius};
  if (!accelerations_.empty()) accelerations_[id] = acceleration;
  if (!supports_.empty()) supports_[id] = nullptr;
  next_events_[id].redirected_at = ++flights_begun_;
}

/// In a field it may be too soon, which does no harm.
double CollisionPredictor::time_to_leave_skin(std::size_t id, const BodyState& now) const {
  const double skin = neighbour_lists_.skin();
  if (std::isinf(skin)) return infinity;
  const Vec3 away = now.position - neighbour_lists_.reference_position(id);
  if (!accelerations_.empty()) return time_to_close(skin - norm(away), -norm(now.velocity), -norm(accelerations_[id]));
  const double speed_squared = dot(now.velocity, now.velocity);
  if (speed_squared == 0) return infinity;
  const double outward = dot(away, now.velocity);
  const double room = std::max(skin * skin - dot(away, away), 0.0);
  return (std::sqrt(outward * outward + speed_squared * room) - outward) / speed_squared;
}

void CollisionPredictor::predict_walls(std::size_t id, const BodyState& now, double& wait) {
  for (std::size_t w = 0; w < walls_.size(); ++w) {
    const Wall& wall = walls_[w];
    const double inward = -wall.outward();
    const double found = time_to_close(inward * (now.position[wall.axis] - wall.limit(world_.box, flights_[id].radius)),
                                       inward * now.velocity[wall.axis], inward * acceleration(id)[wall.axis]);
    if (!(found < wait)) continue;
    wait = found;
    next_events_[id].kind = NextEvent::Kind::wall;
    next_events_[id].other = static_cast<std::uint32_t>(w);
  }
}

[[gnu::noinline]] void CollisionPredictor::predict_obstacles(std::size_t id, const BodyState& now, double& wait) {
  for (const Obstacle& wall : world_.obstacles) {
    const ObstacleContact found = &wall == supports_[id]
                                      ? end_of_slide(wall, now, acceleration(id))
                                      : next_contact(wall, now, acceleration(id), flights_[id].radius, wait);
    if (!(found.wait < wait)) continue;
    wait = found.wait;
    next_events_[id].kind = NextEvent::Kind::obstacle;
    next_events_[id].other = static_cast<std::uint32_t>(&wall - world_.obstacles.data());
    next_events_[id].part = found.part;
  }
}

void CollisionPredictor::expect_ball(std::size_t id, std::size_t other) {
  NextEvent& next_event = next_events_[id];
  next_event.kind = NextEvent::Kind::ball;
  next_event.other = static_cast<std::uint32_t>(other);
  next_event.predicted_at = flights_begun_;
}

/// Their order tells which way they meet, so even points collide.
[[gnu::noinline]] void CollisionPredictor::predict_on_line(std::size_t id, double time, const BodyState& now,
                                                           double& wait) {
  for (const bool is_above : {false, true}) {
    const Neighbour neighbour = neighbour_lists_.of(id)[is_above ? 1 : 0];
    const std::size_t other = neighbour.id();
    const BodyState theirs = state(other, time);
    const double side = is_above ? 1 : -1;
    const double distance = side * (theirs.position[0] - now.position[0] + neighbour_lists_.shift(neighbour)[0]);
    const double found = time_to_close(distance - (flights_[id].radius + flights_[other].radius),
                                       side * (theirs.velocity[0] - now.velocity[0]),
                                       side * (acceleration(other)[0] - acceleration(id)[0]));
    if (!(found < wait)) continue;
    wait = found;
    expect_ball(id, other);
    next_events_[id].other_is_above = is_above;
  }
}

/// What the next stage of `prepare_for` reads does not wait its turn.
void CollisionPredictor::prefetch(std::size_t id) {
  __builtin_prefetch(&next_events_[id]);
  neighbour_lists_.prefetch(id);
  const Body& body = world_.bodies[id];
  prefetches_.add(&flights_[id], &body.mass, &body.fixed, caller_records_ + id * caller_record_size_);
  if (std::isfinite(neighbour_lists_.skin())) prefetches_.add(&neighbour_lists_.reference_position(id));
  event_queue_.prefetch(id, prefetches_);
}

void CollisionPredictor::prefetch_neighbours(std::size_t id) {
  prefetches_.add_first(neighbour_lists_.of(id).size(), neighbour_lists_.start_of(id),
                        [flights = flights_.data()](Neighbour neighbour) { return &flights[neighbour.id()]; });
}

/// A software pipeline: each prefetch needs the data of the one before, so it waits for a later call.
void CollisionPredictor::prepare_for(std::size_t id) {
  announced_ = {id, announced_[0], announced_[1], announced_[2], announced_[3], announced_[4]};
  // Two balls often both expect their collision, and are then announced one after the other.
  const auto is_new = [&](std::size_t k) { return next_events_[announced_[k]].other != announced_[k + 1]; };
  prefetch(id);
  if (const NextEvent& event = next_events_[announced_[2]]; is_new(2)) {
    if (event.kind == NextEvent::Kind::ball) prefetch(event.other);
    prefetch_neighbours(announced_[2]);
  }
  if (const NextEvent& event = next_events_[announced_[4]]; is_new(4) && meets_ball(event))
    prefetch_neighbours(event.other);
}

void CollisionPredictor::look_ahead(EventLookahead& lookahead, double time) {
  with_widest_lanes([&] {
    while (const std::optional<std::size_t> id = lookahead.announce(time)) prepare_for(*id);
  });
}

/// Of those that it would hit at the same time, the first in its list counts.
void CollisionPredictor::predict_without_fields(std::size_t id, double time, const BodyState& now, double& wait) {
  const std::span<const Neighbour> neighbours = neighbour_lists_.of(id);
  work_.neighbours_seen += neighbours.size();
  Double4 soonest = all_lanes(infinity);
  Double4 soonest_index{};
  // The roots for four neighbours are taken after the next four are read, so that the CPU need not wait for either.
  FourEncounters pending;
  Double4 index{0, 1, 2, 3};
  const auto take_roots = [&] {
    const Double4 found = pending.time_to_touch();
    soonest_index = found < soonest ? index : soonest_index;
    soonest = found < soonest ? found : soonest;
    index += lane_count;
  };
  for (std::size_t k = 0; k < neighbours.size(); k += lane_count) {
    std::array<const void*, lane_count> positions{};
    std::array<const void*, lane_count> velocities{};
    std::array<const void*, lane_count> shifts{};
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
      const Neighbour neighbour = neighbours[std::min(k + lane, neighbours.size() - 1)];
      positions[lane] = &flights_[neighbour.id()].position;
      velocities[lane] = &flights_[neighbour.id()].velocity;
      shifts[lane] = &neighbour_lists_.shift(neighbour);
    }
    const auto position_and_since = transposed_lanes(positions);
    const auto velocity_and_radius = transposed_lanes(velocities);
    const auto shift = transposed_lanes(shifts);
    const Double4 elapsed = time - position_and_since[3];
    Vec3Lanes apart;
    Vec3Lanes velocity;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      apart[axis] = position_and_since[axis] + elapsed * velocity_and_radius[axis] - now.position[axis] + shift[axis];
      velocity[axis] = velocity_and_radius[axis] - now.velocity[axis];
    }
    prefetches_.issue<4>();
    if (k > 0) take_roots();
    pending = {apart, velocity, flights_[id].radius + velocity_and_radius[3]};
  }
  take_roots();
  const Double4 least = least_lane(soonest);
  if (!(least[0] < wait)) return;
  wait = least[0];
  expect_ball(id, neighbours[static_cast<std::uint32_t>(least_lane(soonest == least ? soonest_index : index)[0])].id());
}

[[gnu::noinline]] void CollisionPredictor::predict_in_fields(std::size_t id, double time, const BodyState& now,
                                                             double& wait) {
  const std::span<const Neighbour> neighbours = neighbour_lists_.of(id);
  work_.neighbours_seen += neighbours.size();
  const double radius = flights_[id].radius;
  std::size_t first = id;
  double soonest = wait;
  for (const Neighbour neighbour : neighbours) {
    const std::size_t other = neighbour.id();
    const BodyState theirs = state(other, time);
    const Vec3 apart = theirs.position - now.position + neighbour_lists_.shift(neighbour);
    const Vec3 velocity = theirs.velocity - now.velocity;
    const double reach = radius + flights_[other].radius;
    const double found =
        accelerations_[other] == accelerations_[id]
            ? time_to_touch(apart, velocity, reach)
            : time_to_touch(apart, velocity, accelerations_[other] - accelerations_[id], reach, soonest);
    prefetches_.issue<1>();
    first = found < soonest ? other : first;
    soonest = found < soonest ? found : soonest;
  }
  wait = soonest;
  if (first != id) expect_ball(id, first);
}

void CollisionPredictor::predict(std::size_t id, double time) {
  if (world_.bodies[id].fixed) return;
  ++work_.predictions;
  with_widest_lanes([&] {
    prefetches_.issue<8>();
    const BodyState now = state(id, time);
    next_events_[id].kind = NextEvent::Kind::leaving_skin;
    double wait = time_to_leave_skin(id, now);
    predict_walls(id, now, wait);
    if (world_.dimensions == 1) {
      predict_on_line(id, time, now, wait);
    } else if (accelerations_.empty()) {
      predict_without_fields(id, time, now, wait);
    } else {
      predict_in_fields(id, time, now, wait);
    }
    if (!supports_.empty()) predict_obstacles(id, now, wait);
    event_queue_.set(id, wait < infinity ? time + wait : infinity);
    if (lookahead_) lookahead_->note(event_queue_, id);
  });
}

const Obstacle& CollisionPredictor::nearest_image(const Obstacle& wall, const Vec3& position) const {
  return *std::ranges::min_element(world_.obstacles, {}, [&](const Obstacle& image) {
    return image.index == wall.index ? image.separation(position).distance : infinity;
  });
}

const Vec3& CollisionPredictor::rebase(std::size_t id, double time) {
  const BodyState now = state(id, time);
  BallisticState& flight = flights_[id];
  flight = {world_.box.wrapped(now.position), time, now.velocity, flight.radius};
  if (flight.position != now.position) {
    unwrappings_[id] += now.position - flight.position;
    if (slides(id)) supports_[id] = &nearest_image(*supports_[id], flight.position);
  }
  return flight.position;
}

void CollisionPredictor::review_skin(double time) {
  const auto seen = static_cast<double>(work_.neighbours_seen);
  const auto skin = neighbour_lists_.better_skin(seen, seen / static_cast<double>(work_.predictions),
                                                 static_cast<double>(work_.list_updates));
  if (skin) {
    std::vector<Vec3> reference_positions(flights_.size());
    for (std::size_t id = 0; id < reference_positions.size(); ++id) reference_positions[id] = rebase(id, time);
    neighbour_lists_.rebuild(*skin, reference_positions);
    for (std::size_t id = 0; id < reference_positions.size(); ++id) predict(id, time);
  }
  work_ = {};
}

CollisionPredictor::CollisionEvent CollisionPredictor::next(double limit) {
  constexpr int max_entries = 1000;
  double time = limit;
  for (int k = 0; k < max_entries; ++k) {
    time = event_queue_.time();
    if (time > limit) return {limit};
    if (work_.predictions > 10 * flights_.size() + 200 && std::isfinite(neighbour_lists_.skin())) {
      review_skin(time);
      continue;
    }
    ++entries_;
    if (lookahead_) look_ahead(*lookahead_, time);
    prefetches_.issue<8>();
    const std::size_t id = event_queue_.index();
    const NextEvent& next_event = next_events_[id];
    if (next_event.kind == NextEvent::Kind::wall) return {time, CollisionEvent::Kind::wall, id, next_event.other};
    if (next_event.kind == NextEvent::Kind::obstacle) {
      const bool is_support = supports_[id] == &world_.obstacles[next_event.other];
      return {time, is_support ? CollisionEvent::Kind::end_of_slide : CollisionEvent::Kind::obstacle, id,
              next_event.other, next_event.part};
    }
    if (next_event.kind == NextEvent::Kind::leaving_skin) {
      ++work_.list_updates;
      neighbour_lists_.update_list(id, rebase(id, time));
    } else if (meets_ball(next_event)) {
      return {time, CollisionEvent::Kind::ball, id, next_event.other};
    }
    predict(id, time);
  }
  return {time};
}

CollisionPredictor::Touch CollisionPredictor::touch(const CollisionEvent& collision) const {
  prefetches_.issue<8>();
  const Vec3 apart = state(collision.other, collision.time).position - state(collision.id, collision.time).position;
  if (world_.dimensions == 1) {
    const bool is_above = next_events_[collision.id].other_is_above;
    const double shift = neighbour_lists_.shift(neighbour_lists_.of(collision.id)[is_above ? 1 : 0])[0];
    const double side = is_above ? 1 : -1;
    return {{{side, 0, 0}}, side * (apart[0] + shift)};
  }
  const Vec3 nearest = world_.box.nearest_image(apart);
  const double distance = norm(nearest);
  return {{{nearest[0] / distance, nearest[1] / distance, nearest[2] / distance}}, distance};
}

std::vector<std::size_t> CollisionPredictor::balls_near(std::size_t id, double time, double gap) const {
  std::vector<std::size_t> near;
  const Vec3 position = state(id, time).position;
  for (const Neighbour neighbour : neighbour_lists_.of(id)) {
    const std::size_t other = neighbour.id();
    const Vec3 apart = state(other, time).position - position + neighbour_lists_.shift(neighbour);
    if (other != id && norm(apart) < flights_[id].radius + flights_[other].radius + gap) near.push_back(other);
  }
  return near;
}

}  // namespace simrun::models
