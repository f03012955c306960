#pragma once

#include <cmath>
#include <cstdint>

#include "core/clock.hpp"

namespace simrun {

/// Foresees how many steps a run will need, from the time that each doubling of their count has gained.
class Pace {
 public:
  bool is_due(std::uint64_t steps) const { return steps >= next_look_; }

  /// The forecast, or 0 where there is no sure one. Call it when due. Where an event may end the run at any time,
  /// only steps that keep on shrinking give a forecast.
  double look(std::uint64_t steps, double time, double stop, bool may_end_sooner) {
    const double gain = std::abs(time - time_);
    const double ratio = gain / gain_;
    const bool shrinking = ratio < 1.25 && ratio_ < 1.25 && ratio > 0.4 && ratio_ > 0.4 && steps >= 1U << 17U;
    const bool steady = ratio < 2.2 && ratio_ < 2.2 && steps >= 1U << 21U && !may_end_sooner;
    const double gains_to_go = std::abs(stop - time) / gain;
    next_look_ = 2 * steps;
    time_ = time;
    gain_ = gain;
    ratio_ = ratio;
    if (shrinking) return static_cast<double>(steps) * std::exp2(gains_to_go);
    return steady ? static_cast<double>(steps) / 2 * gains_to_go : 0;
  }

 private:
  std::uint64_t next_look_ = 1U << 13U;
  double time_ = not_a_number;
  double gain_ = not_a_number;
  double ratio_ = not_a_number;
};

}  // namespace simrun
