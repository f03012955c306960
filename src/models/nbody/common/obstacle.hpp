#pragma once

#include <optional>
#include <vector>

#include "models/nbody/common/space.hpp"
#include "scenario/build_context.hpp"

namespace simrun::models {

/// One of a scenario's `walls`: a segment in two dimensions, or the half-space behind a plane.
struct Obstacle {
  /// From the wall's nearest point to a position. The distance is negative behind a plane.
  struct Separation {
    double distance = 0;
    Vec3 normal;  ///< of unit length
  };

  bool is_plane() const { return std::isinf(length); }
  Vec3 end() const { return point + length * tangent; }
  Separation separation(const Vec3& position) const;
  /// How near the centre of a hard body comes. Even a point stays off a segment, so that it has a side.
  double reach(double radius) const { return std::max(radius, thickness); }
  /// The fraction of the way from `from` to `to` at which that line passes through a segment, if it does.
  std::optional<double> crossing(const Vec3& from, const Vec3& to) const;
  /// The fraction of the way from `from` to `to` at which that line is nearest.
  double nearest_fraction(const Vec3& from, const Vec3& to) const;

  std::size_t index = 0;  ///< in `walls`; in a periodic box, a segment's images share it
  Vec3 point;             ///< on a plane, or where a segment starts
  Vec3 normal;
  Vec3 tangent{};
  double length = infinity;
  double thickness = 0;  ///< a few thousand roundings of a segment's coordinates
};

/// The declaration of `walls`.
FieldSchema walls_field();
/// Each wall, followed by its periodic images.
std::vector<Obstacle> read_obstacles(BuildContext& reader, const ConfigNode& walls, const Box& box,
                                     std::size_t dimensions);

}  // namespace simrun::models
