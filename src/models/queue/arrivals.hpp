#pragma once

#include "core/time_grid.hpp"
#include "models/queue/network.hpp"

namespace simrun::models::queue {

/// The times and sizes of one source's arrivals.
/// A rate that varies with time is thinned against an upper bound, so arrival times are exact and there is no step to
/// choose.
class Arrivals {
 public:
  Arrivals(const Source& source, RandomKey key, TimeSpan span);

  /// The time of the arrival after the one at `time`, or infinity.
  double next_after(double time) {
    const double next = mean_gap_ > 0 ? time + mean_gap_ * times_.exponential() : next_in_general(time);
    return next <= source_.until ? next : infinity;
  }
  /// At most one more than the limit on customers.
  std::size_t batch_size() { return steady_batch_ ? *steady_batch_ : draw_batch_size(); }
  /// The row of the log whose time `next_after` last gave. Null if the source has no log.
  const LoggedArrival* row() const { return row_; }

 private:
  std::size_t draw_batch_size();
  double next_in_general(double time);
  double next_by_thinning(double time);

  const Source& source_;
  RandomStream times_;
  RandomStream sizes_;
  double mean_gap_ = 0;  ///< of a Poisson process at a steady rate
  std::optional<std::size_t> steady_batch_;
  double horizon_;
  std::optional<TimeGrid> clock_;
  double ticks_ = 0;
  std::vector<LoggedArrival>::const_iterator next_row_;
  const LoggedArrival* row_ = nullptr;
};

}  // namespace simrun::models::queue
