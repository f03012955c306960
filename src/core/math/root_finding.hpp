#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/constants.hpp"

namespace simrun::core {

/// Where f, which is positive at `near` and not at `far`, stops being positive. The answer is a zero of f, or is within
/// a rounding of the change of sign, on its far side. NaN counts as not positive.
///
/// It is false position with the Anderson-Bjorck weights, and halving whenever that gains too little.
template <class Function>
double find_sign_change(const Function& f, double near, double near_value, double far, double far_value) {
  const double floor = 1e-3 * epsilon * std::abs(far - near);
  int last_moved = 0;
  double width_before = infinity;
  for (int round = 0; far_value != 0; ++round) {
    const double width = std::abs(far - near);
    const double min_move = std::max(epsilon * std::max(std::abs(near), std::abs(far)), floor);
    if (width <= 2 * min_move) break;
    double fraction = near_value / (near_value - far_value);
    if (!(fraction >= 0 && fraction <= 1) || (round % 4 == 0 && width > std::exchange(width_before, width) / 4))
      fraction = 0.5;
    const double x = near + std::clamp(fraction, min_move / width, 1 - min_move / width) * (far - near);
    const double value = f(x);
    const auto move = [&](int side, double& endpoint, double& moved_value, double& other_value) {
      const double weight = 1 - value / moved_value;
      if (std::exchange(last_moved, side) == side) other_value *= weight > 0 ? weight : 0.5;
      endpoint = x;
      moved_value = value;
    };
    value > 0 ? move(-1, near, near_value, far_value) : move(1, far, far_value, near_value);
  }
  return far;
}

}  // namespace simrun::core
