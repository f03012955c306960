#pragma once

#include <string>
#include <vector>

#include "models/derby/kinematics.hpp"
#include "sim/model.hpp"

namespace simrun::models::derby {

/// What the figures of a race are drawn from.
struct Race {
  TrackShape track;
  double start = 0;
  double finish = 0;
  Car car;
  CarPose pose;  ///< which reads the first state as the arc length
  std::vector<std::string> energy_columns;
};

void declare_figures(const Race& race, plot::FigureSet& figure_set);

}  // namespace simrun::models::derby
