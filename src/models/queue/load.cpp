#include "models/queue/load.hpp"

#include <algorithm>

namespace simrun::models::queue {
namespace {

/// The time for which a station's servers can work, times the customers that each takes at once.
double work_possible(const QueueNetwork& network, const Station& station, const TimeSpan& span) {
  double time = station.servers.integral(span.start, span.stop);
  for (const Need& need : station.needs) {
    const double teams = std::floor(network.resources[need.resource].count.greatest_from(span.start) / need.amount);
    time = std::min(time, teams * (span.stop - span.start));
  }
  if (station.failures) time /= 1 + station.failures->repair.mean() / station.failures->up.mean();
  return time * station.batch_size;
}

/// The visits of each class to each station over the span. A station passes on no more than it can serve.
class TrafficEquations {
 public:
  TrafficEquations(const QueueNetwork& network, const TimeSpan& span)
      : network_(network), classes_(network.classes.size() + 1), from_outside_(network.stations.size() * classes_) {
    for (const Station& station : network.stations) {
      possible.push_back(work_possible(network, station, span));
      for (ClassId id = 0; id < classes_; ++id) {
        const std::optional<Distribution>& service = station.service[id];
        mean_services_.push_back(service ? service->mean() : 0);
      }
    }
    for (const Source& source : network.sources) {
      if (!source.log.empty()) continue;
      const double end = std::clamp(source.until, span.start, span.stop);
      const double batches =
          source.interval ? (end - span.start) / source.interval->mean() : source.rate.integral(span.start, end);
      send(batches * source.batch.mean(), source.customer_class, source.destination, from_outside_);
    }
    visits_ = from_outside_;
    for (int round = 0; round < 100'000 && iterate(); ++round) {
    }
  }

  double work_at(std::size_t station) const {
    double work = 0;
    for (std::size_t k = station * classes_; k < (station + 1) * classes_; ++k) work += visits_[k] * mean_services_[k];
    return work;
  }

  std::vector<double> possible;  ///< work, at each station

 private:
  void send(double customers, ClassId id, std::uint32_t destination, std::vector<double>& visits) const {
    const std::vector<std::uint32_t>& stations = network_.destinations[destination].stations;
    const auto can_serve = [&](std::uint32_t i) { return possible[i] / mean_services_[i * classes_ + id]; };
    double total = 0;
    for (const std::uint32_t i : stations) total += can_serve(i);
    const bool is_even = !(total > 0 && total < infinity);
    for (const std::uint32_t i : stations)
      visits[i * classes_ + id] +=
          customers * (is_even ? 1 / static_cast<double>(stations.size()) : can_serve(i) / total);
  }

  /// False once the visits have converged.
  bool iterate() {
    std::vector<double> next = from_outside_;
    for (std::size_t i = 0; i < possible.size(); ++i) {
      const double work = work_at(i);
      const double share_served = work > possible[i] ? possible[i] / work : 1;
      for (ClassId id = 0; id < classes_; ++id) {
        const Routes& routes = network_.stations[i].routes[id];
        for (std::size_t k = 0; k < routes.destinations.size(); ++k)
          send(visits_[i * classes_ + id] * share_served * routes.probabilities[k], id, routes.destinations[k], next);
      }
    }
    next.swap(visits_);
    return !std::ranges::equal(next, visits_, [](double a, double b) { return std::abs(a - b) <= 1e-14 * a; });
  }

  const QueueNetwork& network_;
  std::size_t classes_;
  std::vector<double> from_outside_;  ///< these three are by station, and then by class
  std::vector<double> mean_services_;
  std::vector<double> visits_;
};

}  // namespace

bool is_bounded(const Station& station) {
  return std::isfinite(station.capacity) ||
         std::ranges::any_of(station.patience.values, [](const auto& patience) { return patience.has_value(); });
}

OfferedLoads offered_loads(const QueueNetwork& network, const TimeSpan& span) {
  const TrafficEquations traffic(network, span);
  OfferedLoads loads{{}, std::vector<double>(network.resources.size())};
  for (std::size_t i = 0; i < network.stations.size(); ++i) {
    const Station& station = network.stations[i];
    loads.of_stations.push_back(traffic.work_at(i) / traffic.possible[i]);
    if (is_bounded(station)) continue;
    for (const Need& need : station.needs) {
      loads.of_resources[need.resource] += traffic.work_at(i) / station.batch_size * need.amount /
                                           network.resources[need.resource].count.integral(span.start, span.stop);
    }
  }
  return loads;
}

}  // namespace simrun::models::queue
