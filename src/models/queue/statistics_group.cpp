#include "models/queue/statistics_group.hpp"

namespace simrun::models::queue {

double StatisticsGroup::next_boundary() const {
  if (boundaries_passed > batch_count) return infinity;
  return boundaries_passed == batch_count
             ? to
             : std::min(to, from + static_cast<double>(boundaries_passed) / batches_per_time);
}

void StatisticsGroup::pass_boundary(const Occupancy& own, const Occupancy& station, bool is_plain) {
  const BatchTotals totals{.duration = own.time,
                           .departures = own.departures,
                           .completions = own.completions,
                           .customer_time = own.customer_time,
                           .waiting_time = own.waiting_time,
                           .server_time = station.server_time,
                           .busy_time = own.busy.total_at(own.time),
                           .held_time = station.holding.total_at(own.time),
                           .up_time = station.up.total_at(own.time),
                           .rostered_time = station.rostered.total_at(own.time)};
  if (is_open()) {
    BatchTotals& batch = batches[boundaries_passed - 1];
    for (const auto member :
         {&BatchTotals::duration, &BatchTotals::departures, &BatchTotals::completions, &BatchTotals::customer_time,
          &BatchTotals::waiting_time, &BatchTotals::server_time, &BatchTotals::busy_time, &BatchTotals::held_time,
          &BatchTotals::up_time, &BatchTotals::rostered_time}) {
      batch.*member = totals.*member - totals_at_boundary.*member;
    }
    if (is_plain) batch.busy_time = batch.customer_time - batch.waiting_time;
  }
  longest_queue = std::max(longest_queue, own.waiting);
  totals_at_boundary = totals;
  ++boundaries_passed;
}

StatisticsGroups::StatisticsGroups(const QueueNetwork& network, TimeSpan span, double measured_from)
    : occupancy{.time = span.start},
      classes_(network.classes.size()),
      has_one_group_(network.classes.empty() && network.windows.empty()),
      by_class_(classes_, occupancy) {
  // Batches divide the time up to the horizon equally. The last one goes on to the end.
  const auto add_group = [&](double from, double to, double horizon) {
    groups.push_back({from, to, horizon > from ? batch_count / (horizon - from) : 1});
  };
  double last_arrival = -infinity;
  for (const Source& source : network.sources) last_arrival = std::max(last_arrival, source.until);
  groups.reserve(1 + classes_ + network.windows.size());
  while (groups.size() <= classes_)
    add_group(measured_from, infinity, std::isinf(span.stop) ? last_arrival : span.stop);
  for (const ObservationWindow& window : network.windows)
    add_group(std::max(window.from, span.start), window.to, std::min(window.to, span.stop));
}

void StatisticsGroups::pass_boundary(std::size_t group, double now, bool is_plain) {
  Occupancy& own = occupancy_of(group);
  own.bring_to(now);
  occupancy.bring_to(now);
  groups[group].pass_boundary(own, occupancy, is_plain);
}

}  // namespace simrun::models::queue
