#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/math/vec2.hpp"
#include "models/actors/routes/route.hpp"
#include "models/actors/routes/waypoints.hpp"

namespace simrun::models::actors {

/// A polygon with geodesic edges, between two altitudes. Its boundary is inside.
///
/// It is held in the gnomonic projection about its middle, so neither a pole nor the antimeridian is special.
/// Geodesics are all but straight there, and are cut into pieces so short that the rest does not matter.
class Geofence {
 public:
  /// Throws `InputError` if the corners do not fit in a hemisphere.
  Geofence(ReferenceFrame frame, const Waypoints& corners, double floor, double ceiling);

  bool contains(const GeodeticPosition& position) const;
  /// Adds all the times between `from` and `to`, which lie in one leg, at which the actor may enter or leave.
  void add_crossings(RouteCursor& actor, double from, double to, std::vector<double>& times) const;
  const std::vector<GeodeticPosition>& outline() const { return outline_; }

 private:
  using Point = Vec2<double>;

  /// Nothing for a position too far round the globe to be inside.
  std::optional<Point> project(const GeodeticPosition& position) const;
  void face_middle_of(const Waypoints& corners);
  void trace(const Waypoints& corners);
  void sort_into_strips();
  std::size_t strip_of(double y) const;
  void add_edge_crossings(RouteCursor& actor, double from, double to, std::vector<double>& times) const;

  ReferenceFrame frame_;
  double margin_;  ///< in metres: this near to the boundary is on it
  double floor_;
  double ceiling_;
  Vec3 middle_;
  Vec3 right_;
  Vec3 up_;
  std::vector<GeodeticPosition> outline_;  ///< closed
  std::vector<Point> points_;              ///< the same, projected
  Point lower_{infinity, infinity};
  Point upper_{-infinity, -infinity};
  std::vector<std::vector<std::size_t>> strips_;  ///< the edges that reach into each band of y
};

}  // namespace simrun::models::actors
