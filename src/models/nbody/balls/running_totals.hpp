#pragma once

#include <algorithm>

#include "models/nbody/common/body_integrator.hpp"

namespace simrun::models {

/// The totals of balls in free flight, which are polynomials in time, so that reading them takes no sum over the balls.
class RunningTotals {
 public:
  Totals at(double time) const {
    const double since = time - time_;
    const double work = since * (power_ + 0.5 * since * power_rate_);
    return {std::max(now_.kinetic_energy + work, 0.0), now_.field_energy - work, now_.momentum + since * force_};
  }

  double kinetic_energy_integral(double time) const {
    const double since = time - time_;
    return integral_ + since * (now_.kinetic_energy + since * (power_ / 2 + since * power_rate_ / 6));
  }

  void move_to(double time) {
    integral_ = kinetic_energy_integral(time);
    now_ = at(time);
    power_ += (time - time_) * power_rate_;
    time_ = time;
  }

  /// Adds a flight, or with a negative mass takes one away. The energy in the fields is the same on both.
  void add(double mass, const Vec3& velocity, const Vec3& acceleration) {
    now_.kinetic_energy += 0.5 * mass * dot(velocity, velocity);
    now_.momentum += mass * velocity;
    force_ += mass * acceleration;
    power_ += mass * dot(velocity, acceleration);
    power_rate_ += mass * dot(acceleration, acceleration);
  }

  /// Clears the sums, and with them the accumulated rounding error.
  void restart(double field_energy) {
    now_ = {0, field_energy, {}};
    force_ = {};
    power_ = power_rate_ = 0;
  }

 private:
  double time_ = 0;
  Totals now_;
  Vec3 force_;
  double power_ = 0;
  double power_rate_ = 0;
  double integral_ = 0;
};

}  // namespace simrun::models
