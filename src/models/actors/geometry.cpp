#include "models/actors/geometry.hpp"

#include <GeographicLib/Geocentric.hpp>
#include <GeographicLib/Geodesic.hpp>
#include <algorithm>
#include <cmath>

#include "core/math/elementary.hpp"

namespace simrun::models::actors {
namespace {

using GeographicLib::Constants;
using GeographicLib::Geodesic;

/// Stretches the ellipsoid into the unit sphere, which keeps straight lines straight.
Vec3 on_unit_sphere(const Vec3& point) {
  return (1 / Constants::WGS84_a()) * Vec3{point[0], point[1], point[2] / (1 - Constants::WGS84_f())};
}

struct HorizonGeometry {
  explicit HorizonGeometry(const GeodeticPosition& position) {
    const Vec3 foot = on_unit_sphere(cartesian(ReferenceFrame::globe, {position[0], position[1], 0}));
    const Vec3 mast = on_unit_sphere(std::max(position[2], 0.0) * vertical(ReferenceFrame::globe, position));
    top = foot + mast;
    // This is |top|^2 - 1, without the cancellation.
    horizon = elementary().atan(std::sqrt(dot(foot + top, mast)));
  }

  Vec3 top;
  double horizon;  ///< the angle at the centre, from the position to its horizon
};

}  // namespace

Course course_between(ReferenceFrame frame, const GeodeticPosition& from, const GeodeticPosition& to) {
  Course course;
  if (frame == ReferenceFrame::globe) {
    Geodesic::WGS84().Inverse(from[0], from[1], to[0], to[1], course.length, course.first_azimuth, course.last_azimuth);
    return course;
  }
  const double azimuth = GeographicLib::Math::atan2d(to[0] - from[0], to[1] - from[1]);
  return {norm({to[0] - from[0], to[1] - from[1], 0}), azimuth, azimuth};
}

Vec3 cartesian(ReferenceFrame frame, const GeodeticPosition& position) {
  Vec3 point{position[0], position[1], position[2]};
  if (frame == ReferenceFrame::globe)
    GeographicLib::Geocentric::WGS84().Forward(position[0], position[1], position[2], point[0], point[1], point[2]);
  return point;
}

Vec3 vertical(ReferenceFrame frame, const GeodeticPosition& position) {
  if (frame == ReferenceFrame::local) return {0, 0, 1};
  Vec3 up;
  double level = 0;
  GeographicLib::Math::sincosd(position[0], up[2], level);
  GeographicLib::Math::sincosd(position[1], up[1], up[0]);
  return {level * up[0], level * up[1], up[2]};
}

double distance(ReferenceFrame frame, const GeodeticPosition& from, const GeodeticPosition& to) {
  return norm({ground_distance(frame, from, to), 0, to[2] - from[2]});
}

double ground_distance(ReferenceFrame frame, const GeodeticPosition& from, const GeodeticPosition& to) {
  return course_between(frame, from, to).length;
}

double straight_distance(ReferenceFrame frame, const GeodeticPosition& from, const GeodeticPosition& to) {
  return norm(cartesian(frame, to) - cartesian(frame, from));
}

double bearing(ReferenceFrame frame, const GeodeticPosition& from, const GeodeticPosition& to) {
  const Course course = course_between(frame, from, to);
  return course.length > 0 ? as_heading(course.first_azimuth) : 0;
}

double elevation(ReferenceFrame frame, const GeodeticPosition& from, const GeodeticPosition& to) {
  const Vec3 offset = cartesian(frame, to) - cartesian(frame, from);
  const Vec3 up = vertical(frame, from);
  return elementary().atan2(dot(offset, up) + 0.0, norm(cross(offset, up)));
}

double sight_margin(ReferenceFrame /*frame*/, const GeodeticPosition& from, const GeodeticPosition& to) {
  const HorizonGeometry a(from);
  const HorizonGeometry b(to);
  constexpr double grazing = 1e-13;  // so that two actors in one position on the ground see each other
  return a.horizon + b.horizon + grazing - elementary().atan2(norm(cross(a.top, b.top)), dot(a.top, b.top));
}

}  // namespace simrun::models::actors
