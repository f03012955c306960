#pragma once

#include <array>
#include <cmath>
#include <cstddef>

#include "core/constants.hpp"
#include "core/math/vec3.hpp"

namespace simrun::models {

/// Along each axis there are two walls, or the ends are joined, or the box has no ends.
struct Box {
  Vec3 min{{-infinity, -infinity, -infinity}};
  Vec3 max{{infinity, infinity, infinity}};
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
  Vec3 wrapped(const Vec3& x) const { return {{wrapped(x[0], 0), wrapped(x[1], 1), wrapped(x[2], 2)}}; }

  /// The shortest of the periodic images of a difference of positions.
  Vec3 nearest_image(Vec3 apart) const {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (periodic[axis] && 2 * std::abs(apart[axis]) > length(axis))
        apart[axis] -= length(axis) * std::round(apart[axis] / length(axis));
    }
    return apart;
  }
};

}  // namespace simrun::models
