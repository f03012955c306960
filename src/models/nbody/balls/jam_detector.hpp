#pragma once

#include <cstddef>
#include <vector>

#include "models/nbody/common/space.hpp"

namespace simrun::models {

/// Detects jammed balls, which collide repeatedly without moving. A row that nearly spans the box amplifies a small
/// impulse enormously, and would need unboundedly many collisions to carry it.
class JamDetector {
 public:
  struct Limits {
    double collisions = 0;  ///< more than this many,
    double duration = 0;    ///< within this time,
    double distance = 0;    ///< and this near to the first, make a jam
  };

  /// A disabled detector.
  JamDetector() = default;
  JamDetector(std::size_t balls, const Limits& limits) : limits_(limits), watches_(balls) {}

  /// Records a collision, and returns whether the ball is jammed.
  bool note(std::size_t id, double time, const Vec3& position) {
    if (watches_.empty()) return false;
    Watch& watch = watches_[id];
    if (time - watch.since > limits_.duration || norm(position - watch.first_position) > limits_.distance)
      watch = {position, time};
    return ++watch.collisions > limits_.collisions;
  }

 private:
  struct Watch {
    Vec3 first_position;
    double since = 0;
    double collisions = 0;
  };

  Limits limits_;
  std::vector<Watch> watches_;
};

}  // namespace simrun::models
