#include <algorithm>

#include "models/queue/network.hpp"

namespace simrun::models::queue {

std::vector<double> offered_loads(const QueueNetwork& network, const TimeSpan& span) {
  const std::size_t count = network.stations.size();
  std::vector<double> from_outside(count);
  for (const Source& source : network.sources) {
    const double end = std::clamp(source.until, span.start, span.stop);
    const double batches =
        source.interval ? (end - span.start) / source.interval->mean() : source.rate.integral(span.start, end);
    from_outside[source.station] += batches * source.batch.mean();
  }
  std::vector<double> can_serve;
  can_serve.reserve(count);
  for (const Station& station : network.stations)
    can_serve.push_back(station.servers.integral(span.start, span.stop) / station.service.mean());

  // The traffic equations. A station passes on no more than it can serve.
  std::vector<double> arrivals = from_outside;
  for (int round = 0; round < 100'000; ++round) {
    std::vector<double> next = from_outside;
    for (std::size_t i = 0; i < count; ++i) {
      const Station& station = network.stations[i];
      for (std::size_t k = 0; k < station.next_stations.size(); ++k)
        next[station.next_stations[k]] += std::min(arrivals[i], can_serve[i]) * station.route_probabilities[k];
    }
    if (next == arrivals) break;
    arrivals = std::move(next);
  }
  for (std::size_t i = 0; i < count; ++i) arrivals[i] /= can_serve[i];
  return arrivals;
}

}  // namespace simrun::models::queue
