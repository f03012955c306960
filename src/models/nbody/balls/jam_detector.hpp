#pragma once

#include <cstddef>
#include <vector>

#include "models/nbody/common/space.hpp"

namespace simrun::models {

/// Finds the balls that collide over and over and get nowhere. A row that nearly spans the box turns a small push into
/// a huge one, and would need collisions without bound to carry it.
class JamDetector {
 public:
  struct Limits {
    double collisions = 0;  ///< more than this many,
    double duration = 0;    ///< within this time,
    double distance = 0;    ///< and this near to the first, make a wedge
  };

  /// It watches no ball.
  JamDetector() = default;
  JamDetector(std::size_t balls, const Limits& limits) : limits_(limits), watches_(balls) {}

  /// Notes a collision, and says whether the ball is wedged.
  bool note(std::size_t id, double time, const Vec3& position) {
    if (watches_.empty()) return false;
    Watch& watch = watches_[id];
    if (time - watch.since > limits_.duration || norm(position - watch.place) > limits_.distance)
      watch = {position, time};
    return ++watch.collisions > limits_.collisions;
  }

 private:
  struct Watch {
    Vec3 place;
    double since = 0;
    double collisions = 0;
  };

  Limits limits_;
  std::vector<Watch> watches_;
};

}  // namespace simrun::models
