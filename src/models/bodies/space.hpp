#pragma once

#include <array>
#include <cmath>
#include <cstddef>

#include "core/clock.hpp"

namespace simrun {

/// A position, velocity or acceleration. In fewer than three dimensions, the spare components are 0.
struct Triple {
  std::array<double, 3> parts{};

  double& operator[](std::size_t axis) { return parts[axis]; }
  double operator[](std::size_t axis) const { return parts[axis]; }
  bool operator==(const Triple&) const = default;
};

inline Triple operator+(const Triple& a, const Triple& b) { return {{a[0] + b[0], a[1] + b[1], a[2] + b[2]}}; }
inline Triple operator-(const Triple& a, const Triple& b) { return {{a[0] - b[0], a[1] - b[1], a[2] - b[2]}}; }
inline Triple operator*(double s, const Triple& a) { return {{s * a[0], s * a[1], s * a[2]}}; }
inline Triple& operator+=(Triple& a, const Triple& b) { return a = a + b; }
inline Triple& operator-=(Triple& a, const Triple& b) { return a = a - b; }
inline double dot(const Triple& a, const Triple& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
inline double norm(const Triple& a) { return std::sqrt(dot(a, a)); }

/// Along each axis there are two walls, or the ends are joined, or the box has no ends.
struct Box {
  Triple min{{-infinity, -infinity, -infinity}};
  Triple max{{infinity, infinity, infinity}};
  std::array<bool, 3> periodic{};

  bool exists() const { return std::isfinite(min[0]); }
  double length(std::size_t axis) const { return max[axis] - min[axis]; }
  bool has_walls(std::size_t axis) const { return std::isfinite(min[axis]) && !periodic[axis]; }

  /// The periodic image of a coordinate that lies from `min` up to, but not at, `max`.
  double wrapped(double x, std::size_t axis) const {
    if (!periodic[axis] || (x >= min[axis] && x < max[axis])) return x;
    x -= length(axis) * std::floor((x - min[axis]) / length(axis));
    return x < min[axis] || x >= max[axis] ? min[axis] : x;
  }
  Triple wrapped(const Triple& x) const { return {{wrapped(x[0], 0), wrapped(x[1], 1), wrapped(x[2], 2)}}; }

  /// The shortest of the periodic images of a difference of positions.
  Triple nearest_image(Triple apart) const {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (periodic[axis] && 2 * std::abs(apart[axis]) > length(axis))
        apart[axis] -= length(axis) * std::round(apart[axis] / length(axis));
    }
    return apart;
  }
};

}  // namespace simrun
