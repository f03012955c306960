#include <fmt/core.h>

#include <utility>

#include "core/text.hpp"
#include "models/queue/network_simulator.hpp"

namespace simrun::models::queue {

/// A service has ended. Its resources are free at once, and its server when the last of its customers has gone.
[[gnu::noinline, gnu::flatten]] void NetworkSimulator::release_server(StationState& node, std::uint32_t server) {
  count_work(node, node.pool[server], -1);
  use_resources(node, -1);
  node.statistics.occupancy.holding.add(now_, 1);
  unsettle(node);
  for (CustomerId id = std::exchange(node.pool[server].first, nobody); id != nobody;) {
    const CustomerId next = customers_[id].behind;
    send_on(node, id);
    id = next;
  }
  admit_held();
}

/// A move to a station that holds customers back is made at once, so that nobody else takes the place that was found.
void NetworkSimulator::send_on(StationState& node, CustomerId id) {
  Customer& customer = customers_[id];
  if (node.station.preemption != Station::Preemption::none) record_wait(node, customer);
  const std::uint32_t destination = customer.destination = draw_destination(node, customer);
  if (destination == none || !network_.destinations[destination].holds_back) {
    vacate(id);
    return destination == none ? complete(node, id) : transfers_.join(customers_, id);
  }
  if (const std::uint32_t station = station_for(destination, node.index); station != none) {
    vacate(id);
    return enter(id, station);
  }
  customer.state = Customer::State::held;
  customer.since = now_;
  destinations_[destination].held.join(customers_, id);
  ++held_;
  log(Logged::held, customer);
}

void NetworkSimulator::vacate(CustomerId id) {
  Customer& customer = customers_[id];
  StationState& node = stations_[customer.station];
  record_departure(node, customer);
  note_room(node);
  if (--node.pool[customer.server].customers > 0) return;
  node.statistics.occupancy.holding.add(now_, -1);
  engage(node, -1);
  if (!node.station.failures) node.idle.push_back(customer.server);
  unsettle(node);
}

void NetworkSimulator::note_room(const StationState& node) {
  if (node.station.holds_back && held_ > 0) with_room_.push_back(node.index);
}

/// Each place goes to whoever has been held for it longest, and the place that they leave is offered in turn.
[[gnu::noinline]] void NetworkSimulator::admit_held() {
  for (std::size_t next = 0; next < with_room_.size();) {
    const StationState& node = stations_[with_room_[next]];
    const auto held_since = [&](std::uint32_t destination) {
      const CustomerId id = destinations_[destination].held.first;
      return id == nobody ? std::pair(infinity, 0.0) : std::pair(customers_[id].since, customers_[id].number);
    };
    WaitingLine& held = destinations_[std::ranges::min(node.destinations, {}, held_since)].held;
    const CustomerId id = held.first;
    if (id == nobody || is_full(node)) {
      ++next;
      continue;
    }
    held.leave(customers_, id);
    --held_;
    vacate(id);
    enter(id, node.index);
  }
  with_room_.clear();
}

bool NetworkSimulator::has_loop_of_holding() const {
  std::vector<std::vector<std::uint32_t>> successors;
  std::vector<bool> is_in_loop;
  for (const Station& station : network_.stations) {
    is_in_loop.push_back(station.holds_back);
    std::vector<std::uint32_t>& next = successors.emplace_back();
    for (const Routes& routes : station.routes.values) {
      for (const std::uint32_t destination : routes.destinations)
        std::ranges::copy(network_.destinations[destination].stations, std::back_inserter(next));
    }
    std::erase(next, successors.size() - 1);
  }
  keep_those_after_cycles(successors, is_in_loop);
  return std::ranges::count(is_in_loop, true) > 0;
}

/// A deadlock is a set of full and stalled stations, each holding customers, and only for stations of the set.
[[gnu::noinline]] void NetworkSimulator::check_for_deadlock() {
  const auto is_stuck = [&](const StationState& node) {
    return is_full(node) && node.statistics.occupancy.holding.value() > 0 && is_stalled(node);
  };
  if (std::ranges::count_if(stations_, is_stuck) < 2) return;
  std::vector<bool> is_locked(station_count_);
  for (const StationState& node : stations_) is_locked[node.index] = is_stuck(node);
  std::vector<std::vector<std::uint32_t>> awaited(station_count_);
  for (std::size_t k = 0; k < destinations_.size(); ++k) {
    for (CustomerId id = destinations_[k].held.first; id != nobody; id = customers_[id].behind)
      std::ranges::copy(network_.destinations[k].stations, std::back_inserter(awaited[customers_[id].station]));
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t i = 0; i < station_count_; ++i) {
      if (!is_locked[i] || std::ranges::all_of(awaited[i], [&](std::uint32_t next) { return is_locked[next]; }))
        continue;
      is_locked[i] = false;
      changed = true;
    }
  }
  keep_those_after_cycles(awaited, is_locked);
  std::vector<std::string> names;
  for (const StationState& node : stations_) {
    if (is_locked[node.index]) names.push_back(quote(node.station.name));
  }
  if (names.empty()) return;
  write_remaining_visits();
  fail_run(fmt::format(
      R"(deadlock at t = {}: the stations {} are full, and each holds customers who wait for room in another of them; )"
      R"(raise a capacity, or give one of them "when_full": "leave")",
      rounded_text(now_), listed(names)));
}

}  // namespace simrun::models::queue
