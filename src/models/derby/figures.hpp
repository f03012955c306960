#pragma once

#include <string>
#include <vector>

#include "models/derby/kinematics.hpp"
#include "run/model.hpp"

namespace simrun::derby {

/// What the figures of a race are drawn from.
struct Race {
  TrackShape track;
  double start = 0;
  double finish = 0;
  Car car;
  Pose pose;  ///< which reads the first state as the arc length
  std::vector<std::string> energy_columns;
};

void illustrate(const Race& race, plot::Gallery& gallery);

}  // namespace simrun::derby
