#pragma once

#include <array>
#include <cstdint>
#include <numbers>

#include "core/math/vec3.hpp"

/// Geodetic positions, and the distances and directions between them. Angles are in radians, except latitude and
/// longitude.
namespace simrun::models::actors {

constexpr double degree = std::numbers::pi / 180;
constexpr double full_turn = 2 * std::numbers::pi;

enum class ReferenceFrame : std::uint8_t {
  globe,  ///< the WGS84 ellipsoid
  local,  ///< flat, with x to the east, y to the north and z up
};

/// Latitude, longitude and altitude, or x, y and z.
using GeodeticPosition = std::array<double, 3>;

/// The shortest way over the ground. Azimuths are in degrees, clockwise from north.
struct Course {
  double length = 0;
  double first_azimuth = 0;
  double last_azimuth = 0;
};

Course course_between(ReferenceFrame frame, const GeodeticPosition& from, const GeodeticPosition& to);
/// An azimuth in degrees, as an angle from 0 up to a full turn.
inline double as_heading(double azimuth) {
  const double angle = (azimuth < 0 ? azimuth + 360 : azimuth) * degree;
  return angle < full_turn ? angle : 0;
}

/// In metres; on the globe, from its centre.
Vec3 cartesian(ReferenceFrame frame, const GeodeticPosition& position);
/// The unit vector that points straight up.
Vec3 vertical(ReferenceFrame frame, const GeodeticPosition& position);

/// Over the ground and up, by Pythagoras.
double distance(ReferenceFrame frame, const GeodeticPosition& from, const GeodeticPosition& to);
double ground_distance(ReferenceFrame frame, const GeodeticPosition& from, const GeodeticPosition& to);
double straight_distance(ReferenceFrame frame, const GeodeticPosition& from, const GeodeticPosition& to);
double bearing(ReferenceFrame frame, const GeodeticPosition& from, const GeodeticPosition& to);
double elevation(ReferenceFrame frame, const GeodeticPosition& from, const GeodeticPosition& to);
/// A smooth angle that is positive while the ellipsoid does not hide one position from the other. A position below the
/// ellipsoid sees as far as one on it.
double sight_margin(ReferenceFrame frame, const GeodeticPosition& from, const GeodeticPosition& to);

}  // namespace simrun::models::actors
