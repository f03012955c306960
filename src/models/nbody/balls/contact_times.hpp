#pragma once

#include <algorithm>
#include <cmath>

#include "models/nbody/common/lane_arithmetic.hpp"
#include "models/nbody/common/space.hpp"

/// Times to contact, or infinity if there is none. Things that touch, or overlap by a rounding error, collide as soon
/// as they are closing.
namespace simrun::models {

/// The time until a one-dimensional gap closes. `rate` is positive while it widens.
inline double time_to_close(double gap, double rate, double acceleration) {
  gap = std::max(gap, 0.0);
  if (acceleration == 0) return rate < 0 ? gap / -rate : infinity;
  const double discriminant = rate * rate - 2 * acceleration * gap;
  if (acceleration > 0 && (rate >= 0 || discriminant <= 0)) return infinity;
  if (rate >= 0) return (rate + std::sqrt(discriminant)) / -acceleration;
  return 2 * gap / (std::sqrt(discriminant) - rate);
}

/// The time to contact of two balls with a constant relative velocity. `reach` is the sum of their radii.
inline double time_to_touch(const Vec3& apart, const Vec3& velocity, double reach) {
  const double closing = -dot(apart, velocity);
  // Written with the cross product, the discriminant keeps its digits for balls that are far apart.
  const Vec3 cross{{apart[1] * velocity[2] - apart[2] * velocity[1], apart[2] * velocity[0] - apart[0] * velocity[2],
                    apart[0] * velocity[1] - apart[1] * velocity[0]}};
  const double discriminant = reach * reach * dot(velocity, velocity) - dot(cross, cross);
  if (!(std::min(closing, discriminant) > 0)) return infinity;
  return std::max(dot(apart, apart) - reach * reach, 0.0) / (closing + std::sqrt(discriminant));
}

/// The same for four pairs, with the same bits and no branch. It has two steps so that a loop can overlap them.
struct FourEncounters {
  /// Pairs that never touch.
  FourEncounters() = default;
  [[gnu::always_inline]] FourEncounters(const Vec3Lanes& apart, const Vec3Lanes& velocity, const Double4& reach)
      : closing(-dot_in_lanes(apart, velocity)), excess(dot_in_lanes(apart, apart) - reach * reach) {
    const Vec3Lanes cross{apart[1] * velocity[2] - apart[2] * velocity[1],
                          apart[2] * velocity[0] - apart[0] * velocity[2],
                          apart[0] * velocity[1] - apart[1] * velocity[0]};
    discriminant = reach * reach * dot_in_lanes(velocity, velocity) - dot_in_lanes(cross, cross);
  }

  [[gnu::always_inline]] Double4 time_to_touch() const {
    const Double4 time = (excess < 0 ? Double4{} : excess) / (closing + square_root(discriminant));
    return (discriminant < closing ? discriminant : closing) > 0 ? time : all_lanes(infinity);
  }

  Double4 closing{};
  Double4 excess{};
  Double4 discriminant{};
};

/// For one pair with a nonzero relative acceleration. A contact beyond `horizon` may be left out.
double time_to_touch(const Vec3& apart, const Vec3& velocity, const Vec3& acceleration, double reach, double horizon);

}  // namespace simrun::models
