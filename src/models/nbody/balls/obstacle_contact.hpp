#pragma once

#include <cstdint>

#include "models/nbody/common/world.hpp"

/// When a ball in free flight meets one of `walls`. The places that its centre cannot enter are bounded by a face on
/// each side of a segment, and a circle round each end. A plane has only its front.
namespace simrun::models {

enum class ObstaclePart : std::uint8_t { front, back, first_end, last_end };

inline bool is_face(ObstaclePart part) { return part <= ObstaclePart::back; }

struct ObstacleContact {
  double wait = infinity;
  ObstaclePart part = ObstaclePart::front;
};

/// A contact beyond `horizon` may be left out.
ObstacleContact next_contact(const Obstacle& wall, const BodyState& ball, const Vec3& acceleration, double radius,
                             double horizon);

/// When a ball that slides along a segment comes to one of its ends.
ObstacleContact end_of_slide(const Obstacle& wall, const BodyState& ball, const Vec3& acceleration);

/// From one part of a wall. The distance is negative behind a face.
Obstacle::Separation separation_from(const Obstacle& wall, ObstaclePart part, const Vec3& position);

}  // namespace simrun::models
