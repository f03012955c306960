#pragma once

#include <cmath>
#include <cstdint>
#include <utility>

#include "core/constants.hpp"

namespace simrun::ode {

/// Foresees how many steps a run will need, from the time that each doubling of their count has gained.
class StepCountForecast {
 public:
  struct Forecast {
    double steps = 0;  ///< 0 where the pace is picking up, or it is too soon to say
    bool is_exponential = false;
  };

  Forecast look(std::uint64_t steps, double time, double stop) {
    if (steps < next_look_) return {};
    next_look_ = 2 * steps;
    const double gain = std::abs(time - std::exchange(time_, time));
    const double ratio = gain / std::exchange(gain_, gain);
    const double ratio_before = std::exchange(ratio_, ratio);
    const auto both_between = [&](double low, double high) {
      return ratio > low && ratio < high && ratio_before > low && ratio_before < high;
    };
    const double gains_to_go = std::abs(stop - time) / gain;
    // If each doubling gains the same time, the steps shrink exponentially. If it gains twice as much, they are steady.
    if (gain == 0 || both_between(0.4, 1.25)) return {static_cast<double>(steps) * std::exp2(gains_to_go), true};
    return {both_between(0, 2.2) ? static_cast<double>(steps) / 2 * gains_to_go : 0};
  }

 private:
  std::uint64_t next_look_ = 1U << 12U;
  double time_ = not_a_number;
  double gain_ = not_a_number;
  double ratio_ = not_a_number;
};

}  // namespace simrun::ode
