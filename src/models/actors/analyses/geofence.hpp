#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "core/math/root_finding.hpp"
#include "models/actors/routes/route.hpp"
#include "models/actors/routes/waypoints.hpp"

namespace simrun::models::actors {

/// The altitudes between which a fence holds.
struct FenceLevels {
  double floor = -infinity;
  double ceiling = infinity;
};

/// An area between two altitudes. Its boundary is inside.
class Geofence {
 public:
  /// Closed. A hole runs the other way round from the outside.
  using Ring = std::vector<GeodeticPosition>;

  virtual ~Geofence() = default;

  bool contains(const GeodeticPosition& position) const;
  /// Adds all the times between `from` and `to`, which lie in one leg, at which the actor may enter or leave.
  void add_crossings(RouteCursor& actor, double from, double to, std::vector<double>& times) const;
  const std::vector<Ring>& outline() const { return outline_; }

 protected:
  Geofence(ReferenceFrame frame, FenceLevels levels)
      : frame_(frame), margin_(frame == ReferenceFrame::globe ? 1e-3 : 1e-6), levels_(levels) {}

  /// Whatever its altitude.
  virtual bool covers(const GeodeticPosition& position) const = 0;
  /// For a part of a leg that on the globe is no longer than one of `pieces_in`.
  virtual void add_side_crossings(RouteCursor& actor, double from, double to, std::vector<double>& times) const = 0;

  /// How many pieces a geodesic is cut into, so that each is all but straight.
  std::size_t pieces_in(double length) const;

  /// Adds the time at which `f` changes sign, if it does.
  template <class Function>
  static void add_root(const Function& f, double from, double first, double to, double last,
                       std::vector<double>& times) {
    if (first == 0 || !(first * last <= 0)) return;
    const double sign = first > 0 ? 1 : -1;
    times.push_back(find_sign_change([&](double time) { return sign * f(time); }, from, sign * first, to, sign * last));
  }

  ReferenceFrame frame_;
  double margin_;  ///< in metres: this near to the boundary is on it
  std::vector<Ring> outline_;

 private:
  FenceLevels levels_;
};

/// Edges are geodesics, or for GeoJSON straight in longitude and latitude. Throws `InputError` if there are too many
/// corners, or geodesic edges do not fit in a hemisphere.
std::shared_ptr<const Geofence> polygon_fence(ReferenceFrame frame, const Waypoints& corners, FenceLevels levels);
/// The radius is measured over the ground. On the globe it is less than a quarter of the way round.
std::shared_ptr<const Geofence> circle_fence(ReferenceFrame frame, const GeodeticPosition& centre, double radius,
                                             FenceLevels levels);

}  // namespace simrun::models::actors
