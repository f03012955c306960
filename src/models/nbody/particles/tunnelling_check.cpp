#include "models/nbody/particles/tunnelling_check.hpp"

#include <algorithm>
#include <optional>

#include "core/math/elementary.hpp"

namespace simrun::models::particles {
namespace {

/// Overlaps shallower than this fraction of the force's range are let pass.
constexpr double negligible = 1e-9;

/// A vector that changes along a step, such as that from one body to another, and how unlike a straight line it may be.
template <class Function>
class SeparationBound {
 public:
  /// `curvature` bounds the second derivative. If the first can jump, `speed` bounds that. Given a wall, the vector is
  /// a
  /// position, and its length is the distance from that wall.
  SeparationBound(const Function& at, double curvature, double speed, const Obstacle* wall = nullptr)
      : at_(at), curvature_(curvature), speed_(speed), wall_(wall) {}

  /// 1 if it is never shorter than `threshold`. Otherwise a fraction at which it is well on the way in.
  double fraction_inside(double threshold) {
    threshold_ = threshold;
    const std::optional<double> found = search(0, 1, at_(0), at_(1));
    if (!found) return 1;
    // The deepest point may be where two centres meet.
    const double level = (threshold + length(at_(*found))) / 2;
    double outside = 0;
    double inside = *found;
    for (int round = 0; round < 60; ++round) {
      const double middle = (outside + inside) / 2;
      (length(at_(middle)) <= level ? inside : outside) = middle;
    }
    return inside;
  }

 private:
  double length(const Vec3& vector) const {
    return wall_ != nullptr ? wall_->separation(vector).distance : norm(vector);
  }

  double nearest_fraction(const Vec3& first, const Vec3& last) const {
    if (wall_ != nullptr) return wall_->nearest_fraction(first, last);
    const Vec3 chord = last - first;
    return dot(chord, chord) > 0 ? std::clamp(-dot(first, chord) / dot(chord, chord), 0.0, 1.0) : 0.5;
  }

  std::optional<double> search(double from, double to, const Vec3& first, const Vec3& last) {
    const Vec3 chord = last - first;
    const double along = nearest_fraction(first, last);
    const double width = to - from;
    const double slack = curvature_ * width * width / 8 + speed_ * width / 2;
    if (!(length(first + along * chord) - slack < threshold_) || width < epsilon) return std::nullopt;
    const double nearest = from + along * width;
    // Where it cannot be told, a shorter step is the safe answer.
    if (length(at_(nearest)) < threshold_ || --looks_left_ < 0) return nearest;
    const double half_way = (from + to) / 2;
    const Vec3 middle = at_(half_way);
    const std::optional<double> earlier = search(from, half_way, first, middle);
    return earlier ? earlier : search(half_way, to, middle, last);
  }

  const Function& at_;
  double curvature_;
  double speed_;
  const Obstacle* wall_;
  double threshold_ = 0;
  int looks_left_ = 1000;
};

/// The least distance that a step may hide, given those at its ends.
double min_distance(double force_range, double nearer_end) {
  return force_range * (1 - negligible) - 2 * std::max(force_range - nearer_end, 0.0);
}

}  // namespace

/// One body's coordinates over a step, as `Interpolant` has them. The factor of each dense-output coefficient is at
/// most 1/4, its slope at most 1, and its second derivative at most 4.
struct TunnellingCheck::BodyPath {
  Vec3 start;
  Vec3 change;
  std::array<Vec3, 6> dense{};
  std::size_t dense_count = 0;
  double coefficient_norm = 0;  ///< the lengths of the dense-output coefficients, added up

  Vec3 moved_at(double u) const {
    Vec3 sum;
    for (std::size_t k = dense_count; k-- > 0;) sum = dense[k] + (k % 2 == 0 ? u : 1 - u) * sum;
    return u * (change + (1 - u) * sum);
  }
  double lowest(std::size_t axis) const { return start[axis] + std::min(change[axis], 0.0) - coefficient_norm / 4; }
  double highest(std::size_t axis) const { return start[axis] + std::max(change[axis], 0.0) + coefficient_norm / 4; }
};

TunnellingCheck::TunnellingCheck(const World& world, ForceRanges force_ranges, const ReflectingWalls& reflecting_walls)
    : world_(world),
      force_ranges_(std::move(force_ranges)),
      reflecting_walls_(reflecting_walls),
      watches_pairs_(world.bodies.size() > 1 &&
                     (force_ranges_.at_contact || force_ranges_.unknown_below > 0 || !force_ranges_.distances.empty())),
      starts_(world.bodies.size() * world.dimensions),
      reaches_(world.bodies.size()),
      cell_list_(world.box, world.dimensions, reaches_) {
  for (const double distance : force_ranges_.distances) max_range_ = std::max(max_range_, distance);
  for (std::size_t axis = 0; axis < world.dimensions; ++axis) {
    has_walls_ = has_walls_ || world.box.has_walls(axis);
    if (world.box.periodic[axis]) period_ = std::min(period_, world.box.length(axis));
  }
}

TunnellingCheck::BodyPath TunnellingCheck::path_of(const Interpolant& step, std::size_t id) const {
  BodyPath path;
  path.dense_count = std::min(step.dense_count, path.dense.size());
  for (std::size_t axis = 0; axis < world_.dimensions; ++axis) {
    const std::size_t i = id * world_.dimensions + axis;
    path.start[axis] = step.start[i];
    path.change[axis] = step.end[i] - step.start[i];
    for (std::size_t k = 0; k < path.dense_count; ++k) path.dense[k][axis] = step.dense[k * step.size + i];
  }
  for (std::size_t k = 0; k < path.dense_count; ++k) path.coefficient_norm += norm(path.dense[k]);
  return path;
}

double TunnellingCheck::fraction_at_walls(const BodyPath& path, double radius) const {
  double fraction = 1;
  for (std::size_t axis = 0; axis < world_.dimensions; ++axis) {
    if (!world_.box.has_walls(axis)) continue;
    const double length = world_.box.length(axis);
    const double shift = reflecting_walls_.image_at(path.start[axis], axis) * length;
    const double margin = reflecting_walls_.are_along(axis) ? 0 : radius;
    const double low = world_.box.min[axis] + shift + margin;
    const double high = world_.box.max[axis] + shift - margin;
    for (const double inward : {1.0, -1.0}) {
      if (inward > 0 ? path.lowest(axis) >= low : path.highest(axis) <= high) continue;
      // The wall is taken as the near side of a body that is too far behind it to be reached.
      const double depth = std::abs(path.change[axis]) + path.coefficient_norm + length;
      const double clear = inward * (path.start[axis] - (inward > 0 ? low : high));
      const auto at = [&](double u) { return Vec3{{depth + clear + inward * path.moved_at(u)[axis], 0, 0}}; };
      const double threshold = min_distance(depth, std::min(at(0)[0], at(1)[0]));
      fraction = std::min(fraction, SeparationBound(at, 4 * path.coefficient_norm, 0).fraction_inside(threshold));
    }
  }
  return fraction;
}

double TunnellingCheck::fraction_at_obstacles(const BodyPath& path, double radius) const {
  const double travel = norm(path.change) + path.coefficient_norm / 4;
  // Further, it could meet an image of a wall that is not listed.
  if (travel > period_ / 2) return period_ / (4 * travel);
  const Vec3 start = world_.box.wrapped(path.start);
  const auto at = [&](double u) { return start + path.moved_at(u); };
  double fraction = 1;
  for (const Obstacle& wall : world_.obstacles) {
    const double first = wall.separation(start).distance;
    if (first - travel > radius) continue;
    const double rounding = 16 * epsilon * (norm(start) + norm(wall.point) + travel);
    const double threshold = min_distance(radius, std::min(first, wall.separation(at(1)).distance)) - rounding;
    fraction = std::min(fraction, SeparationBound(at, 4 * path.coefficient_norm, 0, &wall).fraction_inside(threshold));
  }
  return fraction;
}

double TunnellingCheck::fraction_for_pair(const BodyPath& a, const BodyPath& b, const Vec3& apart,
                                          double touching_at) const {
  bool may_bounce = false;
  const auto moved = [&](const BodyPath& path, double u) {
    Vec3 by = path.moved_at(u);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (!reflecting_walls_.are_along(axis)) continue;
      const double start = path.start[axis];
      by[axis] = reflecting_walls_.fold(start + by[axis], axis).position - reflecting_walls_.fold(start, axis).position;
    }
    return by;
  };
  const auto at = [&](double u) { return apart + (moved(a, u) - moved(b, u)); };
  double coefficient_norm = a.coefficient_norm + b.coefficient_norm;
  if (reflecting_walls_.any()) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      for (const BodyPath* path : {&a, &b})
        may_bounce |= reflecting_walls_.image_at(path->lowest(axis), axis) !=
                      reflecting_walls_.image_at(path->highest(axis), axis);
    }
  } else {
    coefficient_norm = 0;
    for (std::size_t k = 0; k < a.dense_count; ++k) coefficient_norm += norm(a.dense[k] - b.dense[k]);
  }
  const double speed = norm(a.change) + norm(b.change) + a.coefficient_norm + b.coefficient_norm;
  const double nearer_end = std::min(norm(apart), norm(at(1)));
  double threshold = force_ranges_.at_contact ? min_distance(touching_at, nearer_end) : 0;
  for (const double distance : force_ranges_.distances)
    threshold = std::max(threshold, min_distance(distance, nearer_end));
  // A force whose scale is not known is closed in on by halves.
  if (nearer_end > negligible * speed)
    threshold = std::max(threshold, std::min(nearer_end, force_ranges_.unknown_below) / 2);
  return threshold > 0 ? SeparationBound(at, 4 * coefficient_norm, may_bounce ? speed : 0).fraction_inside(threshold)
                       : 1;
}

double TunnellingCheck::measure_travel(const Interpolant& step) {
  const std::size_t count = world_.bodies.size();
  const std::size_t dimensions = world_.dimensions;
  Vec3 common;
  for (std::size_t axis = 0; axis < dimensions; ++axis) {
    for (std::size_t i = axis; i < starts_.size(); i += dimensions) {
      starts_[i] = reflecting_walls_.fold(step.start[i], axis).position;
      if (!reflecting_walls_.are_along(axis))
        common[axis] += (step.end[i] - step.start[i]) / static_cast<double>(count);
    }
  }
  const double factor = force_ranges_.unknown_below > 0 ? 2 : 1;
  double longest = 0;
  for (std::size_t id = 0; id < count; ++id) {
    const BodyPath path = path_of(step, id);
    const double travel = factor * (norm(path.change - common) + path.coefficient_norm / 4);
    reaches_[id] = travel + (force_ranges_.at_contact ? world_.bodies[id].radius : 0);
    longest = std::max(longest, travel);
  }
  return longest;
}

/// Further, a body could meet an image that has no site; and with many bodies, there would be too many pairs to look
/// at.
double TunnellingCheck::max_travel() const {
  const std::size_t count = world_.bodies.size();
  if (count <= 64) return 0.2 * period_;
  double extent = 0;
  for (std::size_t axis = 0; axis < world_.dimensions; ++axis) {
    double low = infinity;
    double high = -infinity;
    for (std::size_t i = axis; i < starts_.size(); i += world_.dimensions) {
      low = std::min(low, starts_[i]);
      high = std::max(high, starts_[i]);
    }
    extent = std::max(extent, std::min(high - low, world_.box.length(axis)));
  }
  const double across = elementary().pow(static_cast<double>(count), 1 / static_cast<double>(world_.dimensions));
  return std::min(0.2 * period_, extent > 0 ? 2 * extent / across : infinity);
}

double TunnellingCheck::fraction_for_pairs(const Interpolant& step) {
  const double travel = measure_travel(step);
  const double room = max_travel() / travel;
  longest_step_ = travel > 0 ? 0.7 * room * std::abs(step.length()) : infinity;
  if (room < 1) return 0.7 * room;
  const double reach = std::min(max_range_ + 2 * std::ranges::max(reaches_), 0.95 * period_);
  if (travel < 1e-200 || !cell_list_.arrange(starts_, reach)) return 1;
  lists_.build(cell_list_, max_range_, true);
  double fraction = 1;
  for (std::size_t k = 0; k < cell_list_.body_count(); ++k) {
    if (lists_.of(k).empty()) continue;
    const std::uint32_t a = cell_list_.owner(cell_list_.member(k));
    const BodyPath path = path_of(step, a);
    for (const std::uint32_t site : lists_.of(k)) {
      if (site >= cell_list_.size() || cell_list_.owner(site) <= a) continue;
      const std::uint32_t b = cell_list_.owner(site);
      const Vec3 apart = cell_list_.data()[cell_list_.member(k)].position - cell_list_.data()[site].position;
      const double touching_at = world_.bodies[a].radius + world_.bodies[b].radius;
      fraction = std::min(fraction, fraction_for_pair(path, path_of(step, b), apart, touching_at));
    }
  }
  return fraction;
}

double TunnellingCheck::safe_fraction(const Interpolant& step) {
  // The higher dense-output coefficients of dop853 rest on stages of their own, and are nonsense if one of those lands
  // in an encounter.
  if (step.dense_count > 4) {
    Interpolant cubic = step;
    cubic.dense_count = 2;
    if (const double fraction = fraction_along(cubic); fraction < 1) return fraction;
  }
  return fraction_along(step);
}

double TunnellingCheck::fraction_along(const Interpolant& step) {
  double fraction = watches_pairs_ ? fraction_for_pairs(step) : 1;
  for (std::size_t id = 0; has_walls_ && id < world_.bodies.size(); ++id)
    fraction = std::min(fraction, fraction_at_walls(path_of(step, id), world_.bodies[id].radius));
  for (std::size_t id = 0; !world_.obstacles.empty() && id < world_.bodies.size(); ++id) {
    if (!world_.bodies[id].fixed)
      fraction = std::min(fraction, fraction_at_obstacles(path_of(step, id), world_.bodies[id].radius));
  }
  return fraction;
}

}  // namespace simrun::models::particles
