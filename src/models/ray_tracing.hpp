#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/constants.hpp"
#include "core/math/vec2.hpp"

namespace simrun::models {

using Point = Vec2<double>;

struct Ray {
  Point origin;
  Point direction;  ///< of unit length
};

struct OpticalElement {
  enum class Kind : std::uint8_t { plane_mirror, spherical_mirror, thin_lens };

  Kind kind = Kind::plane_mirror;
  Point point{};
  Point normal{};    ///< of unit length
  double power = 0;  ///< the reciprocal of the focal length
  double aperture = infinity;

  /// The ray that leaves the element, or nothing if `ray` misses it.
  std::optional<Ray> deflect(const Ray& ray) const;
};

struct Image {
  Point point;
  bool is_virtual = false;
  double spread = 0;  ///< the root mean square of the rays' distances from the point
};

/// The point nearest to all the rays' lines. Nothing if there are fewer than two, or they are parallel.
std::optional<Image> meeting_point(const std::vector<Ray>& rays);

double length(Point vector);

}  // namespace simrun::models
