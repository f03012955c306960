#include "models/queue/network_simulator.hpp"

#include <fmt/core.h>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace simrun::models::queue {
namespace {

template <class Value>
std::vector<RandomStream> streams_for(const ByClass<Value>& values, const QueueNetwork& network, RandomKey key,
                                      const std::string& purpose) {
  const std::string dotted = purpose + ".";
  std::vector<RandomStream> streams;
  streams.reserve(values.values.size());
  for (std::size_t k = 0; k + 1 < values.values.size(); ++k) streams.emplace_back(key, dotted + network.classes[k]);
  streams.emplace_back(key, purpose);
  return streams;
}

/// A time for one visit. It is fixed if it was written down, and not drawn.
struct Duration {
  double length = infinity;
  bool is_fixed = false;
};

Duration duration_for(double own, const ByClass<std::optional<Distribution>>& distributions,
                      std::vector<RandomStream>& streams, ClassId customer_class) {
  if (!std::isnan(own)) return {own, true};
  const std::size_t index = distributions.index_of(customer_class);
  const std::optional<Distribution>& distribution = distributions.values[index];
  return distribution ? Duration{distribution->sample(streams[index]), distribution->is_constant()} : Duration{};
}

}  // namespace

NetworkSimulator::NetworkSimulator(const QueueNetwork& network, TimeSpan span, double measured_from, RandomKey key,
                                   QueueLogs logs)
    : network_(network),
      span_(span),
      logs_(logs),
      station_count_(network.stations.size()),
      now_(span.start),
      sources_left_(network.sources.size()),
      door_to_door_(network, span, measured_from),
      times_(door_to_door_.groups.size()),
      may_deadlock_(has_loop_of_holding()) {
  for (std::uint32_t k = 0; k < door_to_door_.groups.size(); ++k)
    boundaries_.schedule(door_to_door_.groups[k].next_boundary(), 0, k);
  for (std::uint32_t i = 0; i < network.resources.size(); ++i) {
    resources_.push_back({{network, span, measured_from}});
    has_endless_events_ = has_endless_events_ || network.resources[i].count.period > 0;
    change_resource(i);
  }
  stations_.reserve(station_count_);
  for (const Station& station : network.stations) add_station(station, measured_from, key);
  for (std::uint32_t i = 0; i < network.destinations.size(); ++i) {
    std::string purpose = "shortest";
    for (const std::uint32_t station : network.destinations[i].stations) {
      purpose += "." + network.stations[station].name;
      stations_[station].destinations.push_back(i);
    }
    destinations_.push_back({{key, purpose}});
  }
  for (std::uint32_t i = 0; i < network.sources.size(); ++i) {
    arrivals_.emplace_back(network.sources[i], key, span);
    schedule_arrival(i);
  }
}

void NetworkSimulator::add_station(const Station& station, double measured_from, RandomKey key) {
  const auto index = static_cast<std::uint32_t>(stations_.size());
  StationState& node = stations_.emplace_back(StationState{
      station,
      index,
      {network_, span_, measured_from},
      streams_for(station.service, network_, key, "service." + station.name),
      streams_for(station.patience, network_, key, "patience." + station.name),
      streams_for(station.routes, network_, key, "routes." + station.name),
  });
  node.has_patience = station.patience.varies() || station.patience.values.front().has_value();
  node.lines.resize(station.discipline == Station::Discipline::priority ? network_.rank_count : 1);
  for (const Need& need : station.needs) resources_[need.resource].users.push_back(index);
  if (station.failures) add_breakdowns(node, *station.failures, key);
  has_endless_events_ = has_endless_events_ || station.failures || station.servers.period > 0;
  change_shift(index);
}

/// A fixed duration is added in decimal, so that a service of 0.1 ends just as the arrival at 0.3 comes.
double NetworkSimulator::after(double duration, bool is_fixed) const {
  return is_fixed ? std::max(in_decimal(now_ + duration), now_) : now_ + duration;
}

void NetworkSimulator::schedule_arrival(std::uint32_t source) {
  const double time = arrivals_[source].next_after(now_);
  if (std::isinf(time)) {
    --sources_left_;
  } else {
    event_queue_.schedule(time, Kind::arrival, source);
  }
}

void NetworkSimulator::schedule_change(const Signal& roster, Kind kind, std::uint32_t subject) {
  const double time = roster.next_change(now_);
  if (std::isfinite(time)) event_queue_.schedule(time, kind, subject);
}

[[gnu::noinline]] void NetworkSimulator::fail_too_many_customers() const {
  const auto fullest = std::ranges::max_element(
      stations_, {}, [](const StationState& node) { return node.statistics.occupancy.present; });
  fail_run(
      fmt::format("at t = {} more than {} customers would be present, which is the limit: the queue at {} grows "
                  "without end; add servers, or give it a capacity",
                  rounded_text(now_), exact_text(limits::customers), quote(fullest->station.name)));
}

void NetworkSimulator::arrive(std::uint32_t source) {
  const Source& stream = network_.sources[source];
  const LoggedArrival* row = arrivals_[source].row();
  const std::size_t size = arrivals_[source].batch_size();
  if (customers_.count() + size > static_cast<std::size_t>(limits::customers)) fail_too_many_customers();
  for (std::size_t left = size; left > 0; --left) {
    const CustomerId id = customers_.add();
    Customer& customer = customers_[id];
    customer.number = ++entered_;
    customer.entered = now_;
    customer.entry_batch = static_cast<std::int16_t>(door_to_door_.groups.front().batch_at(now_));
    customer.total_wait = 0;
    customer.customer_class = row != nullptr ? row->customer_class : stream.customer_class;
    customer.rank = row != nullptr ? row->rank : stream.rank;
    enter(id, station_for(stream.destination), row);
  }
  schedule_arrival(source);
}

/// A customer who is `leaving` a station is not counted there, and does not enter a full one that holds customers back.
/// If that leaves no station, this gives `none`.
std::uint32_t NetworkSimulator::station_for(std::uint32_t destination, std::uint32_t leaving) {
  return destination < station_count_ && leaving == none ? destination : shortest_of(destination, leaving);
}

[[gnu::noinline]] std::uint32_t NetworkSimulator::shortest_of(std::uint32_t destination, std::uint32_t leaving) {
  std::uint32_t chosen = none;
  double fewest = infinity;
  double ties = 0;
  for (const std::uint32_t station : network_.destinations[destination].stations) {
    const StationState& node = stations_[station];
    const double present = node.statistics.occupancy.present - (station == leaving ? 1 : 0);
    if (present > fewest || (leaving != none && node.station.holds_back && present >= node.station.capacity)) continue;
    ties = present < fewest ? 1 : ties + 1;
    fewest = present;
    if (ties == 1 || destinations_[destination].ties.uniform() * ties < 1) chosen = station;
  }
  return chosen;
}

/// Service and patience are drawn for everyone on arrival, so each customer has the same ones whatever the staffing.
void NetworkSimulator::enter(CustomerId id, std::uint32_t station, const LoggedArrival* row) {
  StationState& node = stations_[station];
  Customer& customer = customers_[id];
  const Duration service = duration_for(row != nullptr ? row->service : not_a_number, node.station.service,
                                        node.services, customer.customer_class);
  Duration patience;
  if (row != nullptr || node.has_patience)
    patience = duration_for(row != nullptr ? row->patience : not_a_number, node.station.patience, node.patiences,
                            customer.customer_class);
  customer.arrival = customer.since = now_;
  customer.start = not_a_number;
  customer.wait = 0;
  customer.station = station;
  customer.service = service.length;
  customer.has_fixed_service = service.is_fixed;
  customer.arrival_batch = customer.entered == now_
                               ? customer.entry_batch
                               : static_cast<std::int16_t>(door_to_door_.groups.front().batch_at(now_));
  tally(node, customer, [](BatchTotals& batch, std::size_t, std::size_t) { batch.arrived += 1; });
  log(Logged::arrival, customer);

  if (is_full(node)) return lose(node, id, Outcome::blocked);
  if (node.station.is_plain && node.engaged < node.servers) {
    count(node, customer, 1, 0);
    return start_plain_service(node, id);
  }
  count(node, customer, 1, 1);
  customer.state = Customer::State::waiting;
  line_of(node, customer).join(customers_, id);
  if (patience.length < infinity) {
    customer.may_abandon = true;
    ++node.impatient;
    event_queue_.schedule_cancellable(after(patience.length, patience.is_fixed), Kind::abandonment, id);
  }
  node.station.is_plain ? node.statistics.note_queue_lengths() : unsettle(node);
}

/// For a customer whose service is to begin. The station's own integrals have been brought up to now.
void NetworkSimulator::leave_line(StationState& node, CustomerId id) {
  Customer& customer = customers_[id];
  line_of(node, customer).leave(customers_, id);
  node.statistics.occupancy.waiting -= 1;
  if (Occupancy* own = node.statistics.of_class(customer.customer_class)) {
    own->bring_to(now_);
    own->waiting -= 1;
  }
  if (!customer.may_abandon) return;
  customer.may_abandon = false;
  --node.impatient;
  event_queue_.cancel(id);
}

void NetworkSimulator::start_plain_service(StationState& node, CustomerId id) {
  Customer& customer = customers_[id];
  node.engaged += 1;
  record_start(node, customer);
  event_queue_.schedule(after(customer.service, customer.has_fixed_service), Kind::end_of_service, id);
}

void NetworkSimulator::serve_waiting(StationState& node) {
  while (node.statistics.occupancy.waiting > 0 && node.engaged < node.servers) {
    const CustomerId id = next_in_line(node);
    leave_line(node, id);
    start_plain_service(node, id);
  }
}

/// `none` for a customer who leaves the network.
std::uint32_t NetworkSimulator::draw_destination(StationState& node, const Customer& customer) {
  const std::size_t index = node.station.routes.index_of(customer.customer_class);
  const Routes& routes = node.station.routes.values[index];
  if (routes.destinations.empty()) return none;
  if (routes.is_certain) return routes.destinations.front();
  const std::size_t route = routes.choice(node.routes[index]);
  return route < routes.destinations.size() ? routes.destinations[route] : none;
}

void NetworkSimulator::end_service(CustomerId id) {
  Customer& customer = customers_[id];
  StationState& node = stations_[customer.station];
  if (!node.station.is_plain) return release_server(node, customer.server);
  record_departure(node, customer);
  node.engaged -= 1;
  update_duty(node);
  serve_waiting(node);
  customer.destination = draw_destination(node, customer);
  if (customer.destination == none) return complete(node, id);
  if (!has_event_now() && unsettled_.empty()) return enter(id, station_for(customer.destination));
  transfers_.join(customers_, id);
}

void NetworkSimulator::transfer() {
  const CustomerId id = transfers_.first;
  transfers_.leave(customers_, id);
  enter(id, station_for(customers_[id].destination));
}

void NetworkSimulator::abandon(CustomerId id) {
  Customer& customer = customers_[id];
  StationState& node = stations_[customer.station];
  line_of(node, customer).leave(customers_, id);
  customer.may_abandon = false;
  --node.impatient;
  count(node, customer, -1, -1);
  lose(node, id, Outcome::abandoned);
  if (node.station.is_plain) return;
  unsettle(node);
  note_room(node);
  admit_held();
}

[[gnu::noinline]] void NetworkSimulator::change_shift(std::uint32_t station) {
  StationState& node = stations_[station];
  node.statistics.occupancy.bring_to(now_);
  node.servers = node.station.servers.level_at(now_);
  update_duty(node);
  if (node.station.failures) count_servers_up(node);
  node.station.is_plain ? serve_waiting(node) : unsettle(node);
  schedule_change(node.station.servers, Kind::shift_change, station);
}

void NetworkSimulator::handle_scheduled_event() {
  const auto event = event_queue_.take_next();
  if (next_boundary_ <= event.time) pass_boundaries_until(event.time);
  now_ = event.time;
  // A CPU recovers sooner from mispredicting these branches than a jump through a table.
  if (event.kind() == Kind::end_of_service) return end_service(event.subject);
  if (event.kind() == Kind::arrival) return arrive(event.subject);
  switch (event.kind()) {
    case Kind::abandonment: abandon(event.subject); break;
    case Kind::shift_change: change_shift(event.subject); break;
    case Kind::resource_change: change_resource(event.subject); break;
    case Kind::breakdown: break_or_repair(event.subject); break;
    default: expire_batch_waits(event.subject); break;
  }
}

[[gnu::flatten]] void NetworkSimulator::handle_next_event() {
  if (transfers_.first != nobody && !event_queue_.has_earlier_kind(now_, Kind::arrival)) {
    transfer();
  } else {
    handle_scheduled_event();
  }
  if (!unsettled_.empty() && !event_queue_.has_earlier_kind(now_, Kind::abandonment)) allocate();
}

/// True if nothing will happen at a station unless a customer comes to it, or one that it holds is let go.
bool NetworkSimulator::is_stalled(const StationState& node) const {
  const Occupancy& occupancy = node.statistics.occupancy;
  if (node.engaged > occupancy.holding.value() || node.impatient > 0) return false;
  const bool lacks_batch = occupancy.waiting < node.station.batch_size && std::isinf(node.station.max_batch_wait);
  return occupancy.waiting == 0 || lacks_batch || !is_ever_staffed(network_, node.station, now_, node.engaged);
}

/// After the last arrival. Breakdowns and repeated shifts go on until the stop time, but cannot prolong a run with
/// none.
[[gnu::noinline]] bool NetworkSimulator::is_over() const {
  if (!has_endless_events_) return customers_.count() == 0;
  if (std::isfinite(span_.stop) || has_event_now()) return false;
  return std::ranges::all_of(stations_, [&](const StationState& node) { return is_stalled(node); });
}

}  // namespace simrun::models::queue
