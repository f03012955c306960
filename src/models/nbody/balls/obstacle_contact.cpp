#include "models/nbody/balls/obstacle_contact.hpp"

#include "models/nbody/balls/contact_times.hpp"

namespace simrun::models {
namespace {

double time_to_face(const Obstacle& wall, double side, const BodyState& ball, const Vec3& acceleration, double reach) {
  const Vec3 offset = ball.position - wall.point;
  const double gap = side * dot(offset, wall.normal) - reach;
  const double rate = side * dot(ball.velocity, wall.normal);
  const double pull = side * dot(acceleration, wall.normal);
  if (wall.is_plane()) return time_to_close(gap, rate, pull);
  const double along = dot(offset, wall.tangent);
  const bool is_in_front = gap >= 0 || (gap > -reach && along >= 0 && along <= wall.length);
  // From behind the face's line, a ball can only rise across that and fall back.
  const double discriminant = rate * rate - 2 * pull * gap;
  if (!is_in_front && !(rate > 0 && pull < 0 && discriminant > 0)) return infinity;
  const double wait = is_in_front ? time_to_close(gap, rate, pull) : (rate + std::sqrt(discriminant)) / -pull;
  if (std::isinf(wait)) return infinity;
  const double gain = wait * dot(acceleration, wall.tangent);
  const double speed = dot(ball.velocity, wall.tangent);
  const double there = along + wait * (speed + gain / 2);
  // A ball that is just leaving an end has left the face.
  const double heading = speed + gain != 0 ? speed + gain : dot(acceleration, wall.tangent);
  const double margin = wall.thickness / 4;
  return there >= (heading < 0 ? margin : 0) && there <= wall.length - (heading > 0 ? margin : 0) ? wait : infinity;
}

}  // namespace

ObstacleContact next_contact(const Obstacle& wall, const BodyState& ball, const Vec3& acceleration, double radius,
                             double horizon) {
  const double reach = wall.reach(radius);
  ObstacleContact first{time_to_face(wall, 1, ball, acceleration, reach)};
  if (wall.is_plane()) return first;
  const auto consider = [&](double wait, ObstaclePart part) {
    if (wait < first.wait) first = {wait, part};
  };
  consider(time_to_face(wall, -1, ball, acceleration, reach), ObstaclePart::back);
  for (const ObstaclePart part : {ObstaclePart::first_end, ObstaclePart::last_end}) {
    const Vec3 apart = ball.position - (part == ObstaclePart::first_end ? wall.point : wall.end());
    consider(acceleration == Vec3{}
                 ? time_to_touch(apart, ball.velocity, reach)
                 : time_to_touch(apart, ball.velocity, acceleration, reach, std::min(horizon, first.wait)),
             part);
  }
  return first;
}

ObstacleContact end_of_slide(const Obstacle& wall, const BodyState& ball, const Vec3& acceleration) {
  if (wall.is_plane()) return {};
  const double along = dot(ball.position - wall.point, wall.tangent);
  const double speed = dot(ball.velocity, wall.tangent);
  const double pull = dot(acceleration, wall.tangent);
  const ObstacleContact backward{time_to_close(along, speed, pull), ObstaclePart::first_end};
  const ObstacleContact forward{time_to_close(wall.length - along, -speed, -pull), ObstaclePart::last_end};
  return forward.wait < backward.wait ? forward : backward;
}

Obstacle::Separation separation_from(const Obstacle& wall, ObstaclePart part, const Vec3& position) {
  if (is_face(part)) {
    const Vec3 normal = (part == ObstaclePart::front ? 1 : -1) * wall.normal;
    return {dot(position - wall.point, normal), normal};
  }
  const Vec3 apart = position - (part == ObstaclePart::first_end ? wall.point : wall.end());
  const double distance = norm(apart);
  return {distance, distance > 0 ? (1 / distance) * apart : wall.normal};
}

}  // namespace simrun::models
