#pragma once

#include <algorithm>
#include <cmath>

#include "models/nbody/common/space.hpp"

namespace simrun::models::particles {

/// Hard walls, by the method of images. The integrated state runs straight through a wall into the box's mirror image,
/// and is folded back whenever it is read. So a bounce is exact, needs no event, and works under every method.
class ReflectingWalls {
 public:
  struct Fold {
    double position;
    double sign;  ///< of a velocity or an acceleration
  };

  ReflectingWalls(const Box& box, bool walls_are_hard) : box_(box) {
    for (std::size_t axis = 0; axis < 3; ++axis) along_[axis] = walls_are_hard && box.has_walls(axis);
  }

  bool any() const { return along_[0] || along_[1] || along_[2]; }
  bool are_along(std::size_t axis) const { return along_[axis]; }

  /// Which image of the box a coordinate is in.
  double image_at(double x, std::size_t axis) const {
    if (!along_[axis] || (x >= box_.min[axis] && x <= box_.max[axis])) return 0;
    return std::floor((x - box_.min[axis]) / box_.length(axis));
  }

  Fold fold(double x, std::size_t axis) const {
    const double image = image_at(x, axis);
    if (image == 0) return {x, 1};
    const double past = x - (box_.min[axis] + image * box_.length(axis));
    const bool is_reversed = std::floor(image / 2) != image / 2;
    const double position = is_reversed ? box_.max[axis] - past : box_.min[axis] + past;
    return {std::clamp(position, box_.min[axis], box_.max[axis]), is_reversed ? -1.0 : 1.0};
  }

  /// True for a body that lies still on a wall and is pressed against it, which would otherwise bounce without end.
  bool holds_up(double x, double velocity, double acceleration, std::size_t axis) const {
    return velocity == 0 && along_[axis] && x == (acceleration < 0 ? box_.min[axis] : box_.max[axis]);
  }

 private:
  Box box_;
  std::array<bool, 3> along_{};
};

}  // namespace simrun::models::particles
