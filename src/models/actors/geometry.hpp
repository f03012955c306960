#pragma once

#include <array>
#include <cstdint>
#include <numbers>

/// Places, and how one lies from another. Angles are in radians, but for latitude and longitude.
namespace simrun::actors {

constexpr double degree = std::numbers::pi / 180;
constexpr double full_turn = 2 * std::numbers::pi;

enum class Frame : std::uint8_t {
  globe,  ///< the WGS84 ellipsoid
  local,  ///< flat, with x to the east, y to the north and z up
};

/// Latitude, longitude and altitude, or x, y and z.
using Place = std::array<double, 3>;

struct Vec3 {
  double x = 0;
  double y = 0;
  double z = 0;
};

inline Vec3 operator+(const Vec3& a, const Vec3& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
inline Vec3 operator-(const Vec3& a, const Vec3& b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
inline Vec3 operator*(double k, const Vec3& a) { return {k * a.x, k * a.y, k * a.z}; }
inline double dot(const Vec3& a, const Vec3& b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline Vec3 cross(const Vec3& a, const Vec3& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
double norm(const Vec3& a);

/// The shortest way over the ground. Azimuths are in degrees, clockwise from north.
struct Course {
  double length = 0;
  double first_azimuth = 0;
  double last_azimuth = 0;
};

Course course_between(Frame frame, const Place& from, const Place& to);
/// An azimuth in degrees, as an angle from 0 up to a full turn.
inline double as_heading(double azimuth) {
  const double angle = (azimuth < 0 ? azimuth + 360 : azimuth) * degree;
  return angle < full_turn ? angle : 0;
}

/// In metres; on the globe, from its centre.
Vec3 cartesian(Frame frame, const Place& place);
/// The unit vector that points straight up.
Vec3 vertical(Frame frame, const Place& place);

/// Over the ground and up, by Pythagoras.
double distance(Frame frame, const Place& from, const Place& to);
double ground_distance(Frame frame, const Place& from, const Place& to);
double straight_distance(Frame frame, const Place& from, const Place& to);
double bearing(Frame frame, const Place& from, const Place& to);
double elevation(Frame frame, const Place& from, const Place& to);
/// A smooth angle that is positive while the ellipsoid does not hide one place from the other. A place below the
/// ellipsoid sees as far as one on it.
double sight_margin(Frame frame, const Place& from, const Place& to);

}  // namespace simrun::actors
