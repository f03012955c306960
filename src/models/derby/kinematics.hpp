#pragma once

#include <array>

#include "models/derby/car.hpp"

namespace simrun::models::derby {

/// Kane's partial velocities: how the parts of the car move per unit of one generalized coordinate.
struct PartialVelocities {
  Vector cg;
  Expr pitch;
  std::array<Expr, 2> contact;  ///< of each axle, along the track
  std::array<Expr, 2> spin;     ///< of each axle's wheels, anticlockwise
};

/// The car with its rear contact at arc length s.
struct CarPose {
  Vector cg;
  Vector heading;  ///< from the rear axle to the front
  Vector nose;
  /// For the three coordinates: s, and lifting the rear and the front axle off the track.
  std::array<PartialVelocities, 3> partial_velocities;
  /// The derivative by s of `rolling()`, which gives the accelerations that go as the speed squared.
  PartialVelocities curving;

  const PartialVelocities& rolling() const { return partial_velocities[0]; }
};

CarPose pose_at(const Track& track, const Car& car, Expr s);

}  // namespace simrun::models::derby
