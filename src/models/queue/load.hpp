#pragma once

#include <vector>

#include "models/queue/network.hpp"

namespace simrun::models::queue {

/// The work that is sent over a span of time, as a fraction of what can be done in it.
struct OfferedLoads {
  std::vector<double> of_stations;
  std::vector<double> of_resources;  ///< from the stations that lose nobody
};

/// By the traffic equations. They leave out logs, the work that a restart repeats, and that customers are lost or held
/// up on the way; and they share a `shortest` out by what each station can do.
OfferedLoads offered_loads(const QueueNetwork& network, const TimeSpan& span);

/// True if a capacity or patience holds down the station's queue.
bool is_bounded(const Station& station);

}  // namespace simrun::models::queue
