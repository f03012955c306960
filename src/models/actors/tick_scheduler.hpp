#pragma once

#include <vector>

#include "core/time_grid.hpp"
#include "models/actors/scene.hpp"

namespace simrun::models::actors {

/// The times at which any actor is due: the ticks of its step until it has finished, and the ends of its legs.
class TickScheduler {
 public:
  /// The scene must outlive it.
  explicit TickScheduler(const Scene& scene);

  /// The next such time, or the end of the run. Times that differ only by rounding are one.
  double next();
  /// True if that time was only the end of some legs, and neither a tick nor the end of the run.
  bool is_between_ticks() const { return is_between_ticks_; }

 private:
  /// The ticks of all the actors that have the same step.
  struct TickGroup {
    TimeGrid clock;
    double until;
    double tick = 1;
    double due = clock.at(tick);
  };

  const Scene& scene_;
  std::vector<TickGroup> groups_;  ///< a heap, with the soonest on top
  std::size_t next_breakpoint_ = 0;
  bool is_between_ticks_ = false;
};

}  // namespace simrun::models::actors
