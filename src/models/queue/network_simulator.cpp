#include "models/queue/network_simulator.hpp"

#include <fmt/core.h>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace simrun::models::queue {

NetworkSimulator::NetworkSimulator(const QueueNetwork& network, TimeSpan span, double measured_from, RandomKey key,
                                   Sink* log)
    : network_(network), span_(span), log_(log), now_(span.start), sources_left_(network.sources.size()) {
  stations_.reserve(network.stations.size());
  for (const Station& station : network.stations) add_station(station, measured_from, key);
  for (std::uint32_t i = 0; i < network.sources.size(); ++i) {
    arrivals_.emplace_back(network.sources[i], key, span.start);
    schedule_arrival(i);
  }
}

void NetworkSimulator::add_station(const Station& station, double measured_from, RandomKey key) {
  const auto index = static_cast<std::uint32_t>(stations_.size());
  const auto stream = [&](const char* purpose) { return RandomStream(key, purpose + station.name); };
  StationState& node = stations_.emplace_back(
      StationState{station, stream("service."), stream("patience."), stream("routes."), station.servers(now_)});
  node.lines.resize(station.discipline == Station::Discipline::priority ? network_.rank_count : 1);
  node.occupancy = {.on_duty = node.servers, .time = now_};
  node.by_class.resize(network_.classes.size(), {.time = now_});
  schedule_shift_change(index);

  const double horizon =
      std::isinf(span_.stop) ? std::ranges::max(network_.sources, {}, &Source::until).until : span_.stop;
  const std::string prefix = station.name + ".";
  node.groups.emplace_back(prefix, measured_from, infinity, horizon, std::nullopt);
  for (std::uint32_t k = 0; k < network_.classes.size(); ++k)
    node.groups.emplace_back(prefix + network_.classes[k] + ".", measured_from, infinity, horizon, k);
  for (const ObservationWindow& window : network_.windows) {
    node.groups.emplace_back(prefix + window.name + ".", std::max(window.from, span_.start), window.to,
                             std::min(window.to, span_.stop), std::nullopt);
  }
  for (std::size_t c = 0; c < node.groups.size(); ++c) {
    boundaries_.schedule(node.groups[c].next_boundary(), 0, static_cast<std::uint32_t>(index * node.groups.size() + c));
  }
}

/// A fixed duration is added in decimal, so that a service of 0.1 ends just as the arrival at 0.3 comes.
double NetworkSimulator::after(double duration, const Distribution& drawn_from) const {
  const double time = now_ + duration;
  if (!drawn_from.is_constant()) return time;
  const double decimal = std::rint(time * 1e9) / 1e9;
  return same_instant(time, decimal) ? std::max(decimal, now_) : time;
}

void NetworkSimulator::schedule_arrival(std::uint32_t source) {
  const double time = arrivals_[source].next_after(now_);
  if (std::isinf(time)) {
    --sources_left_;
  } else {
    event_queue_.schedule(time, Kind::arrival, source);
  }
}

void NetworkSimulator::schedule_shift_change(std::uint32_t station) {
  const std::vector<double>& changes = stations_[station].station.servers.breakpoints;
  const auto next = std::ranges::upper_bound(changes, now_);
  if (next != changes.end()) event_queue_.schedule(*next, Kind::shift_change, station);
}

WaitingLine& NetworkSimulator::line_of(StationState& node, const Customer& customer) const {
  return node.lines[node.lines.size() > 1 ? network_.sources[customer.source].rank : 0];
}

void NetworkSimulator::count(StationState& node, const Customer& customer, double present, double waiting,
                             double departures) {
  const auto change = [&](Occupancy& occupancy) {
    occupancy.bring_to(now_);
    occupancy.present += present;
    occupancy.waiting += waiting;
    occupancy.departures += departures;
  };
  change(node.occupancy);
  node.occupancy.on_duty = std::max(node.servers, node.occupancy.present - node.occupancy.waiting);
  if (const auto& customer_class = network_.sources[customer.source].customer_class)
    change(node.by_class[*customer_class]);
  present_[customer.station] = node.occupancy.present;
}

template <class Add>
void NetworkSimulator::tally(StationState& node, const Customer& customer, const Add& add) {
  if (customer.batch != nullptr) add(*customer.batch, node.groups.front());
  for (StatisticsGroup& group : std::span(node.groups).subspan(1)) {
    if (BatchTotals* batch = group.batch_of(customer.arrival, network_.sources[customer.source].customer_class))
      add(*batch, group);
  }
}

void NetworkSimulator::log(Logged what, const Customer& customer) {
  if (log_ == nullptr) return;
  const std::size_t customer_class = network_.sources[customer.source].customer_class.value_or(network_.classes.size());
  log_->row(std::array{now_, static_cast<double>(what), customer.number, static_cast<double>(customer.station),
                       static_cast<double>(customer_class)});
}

void NetworkSimulator::start_service(StationState& node, CustomerId id) {
  Customer& customer = customers_[id];
  customer.state = Customer::State::in_service;
  const double wait = now_ - customer.arrival;
  const bool in_time = wait <= node.station.wait_target + 4 * epsilon * std::abs(now_);
  tally(node, customer, [&](BatchTotals& batch, StatisticsGroup& group) {
    batch.started += 1;
    batch.judged += 1;
    batch.in_time += static_cast<double>(in_time);
    batch.waited += wait;
    group.waits.add(wait);
  });
  log(Logged::start, customer);
  event_queue_.schedule(after(customer.service, node.station.service), Kind::departure, id);
}

/// Service and patience are drawn for everyone on arrival, so each customer has the same ones whatever the staffing.
void NetworkSimulator::enter(CustomerId id, std::uint32_t station) {
  StationState& node = stations_[station];
  Customer& customer = customers_[id];
  customer.arrival = now_;
  customer.station = station;
  customer.batch = node.groups.front().batch_of(now_, std::nullopt);
  customer.service = node.station.service.sample(node.services);
  const std::optional<Distribution>& patience = node.station.patience;
  const double gives_up = patience ? after(patience->sample(node.patiences), *patience) : infinity;
  tally(node, customer, [](BatchTotals& batch, StatisticsGroup&) { batch.arrived += 1; });
  log(Logged::arrival, customer);

  if (node.occupancy.present >= node.station.capacity) {
    tally(node, customer, [](BatchTotals& batch, StatisticsGroup&) {
      batch.blocked += 1;
      batch.judged += 1;
    });
    log(Logged::blocked, customer);
    customers_.remove(id);
  } else if (node.occupancy.present < node.servers) {
    count(node, customer, 1, 0);
    start_service(node, id);
  } else {
    count(node, customer, 1, 1);
    customer.state = Customer::State::waiting;
    line_of(node, customer).join(customers_, id);
    if (patience) event_queue_.schedule_cancellable(gives_up, Kind::abandonment, id);
    for (StatisticsGroup& group : node.groups) {
      const Occupancy& own = group.customer_class ? node.by_class[*group.customer_class] : node.occupancy;
      if (group.is_open()) group.longest_queue = std::max(group.longest_queue, own.waiting);
    }
  }
}

void NetworkSimulator::serve_waiting(StationState& node) {
  while (node.occupancy.waiting > 0 && node.occupancy.present - node.occupancy.waiting < node.servers) {
    WaitingLine* line = node.lines.data();
    while (line->first == nobody) ++line;
    const CustomerId id = node.station.discipline == Station::Discipline::lifo ? line->last : line->first;
    line->leave(customers_, id);
    if (node.station.patience) event_queue_.cancel(id);
    count(node, customers_[id], 0, -1);
    start_service(node, id);
  }
}

[[gnu::noinline]] void NetworkSimulator::fail_too_many_customers() const {
  const auto fullest =
      std::ranges::max_element(stations_, {}, [](const StationState& node) { return node.occupancy.present; });
  fail_run(
      fmt::format("at t = {} more than {} customers would be present, which is the limit: the queue at {} grows "
                  "without end; add servers, or give it a capacity",
                  rounded_text(now_), exact_text(limits::customers), quote(fullest->station.name)));
}

void NetworkSimulator::arrive(std::uint32_t source) {
  const double size = arrivals_[source].batch_size();
  const std::uint32_t station = network_.sources[source].station;
  if (static_cast<double>(customers_.count()) + size > limits::customers) fail_too_many_customers();
  for (auto left = static_cast<std::int64_t>(size); left > 0; --left) {
    const CustomerId id = customers_.add();
    customers_[id].source = source;
    customers_[id].number = ++entered_;
    enter(id, station);
  }
  schedule_arrival(source);
}

void NetworkSimulator::depart(CustomerId id) {
  Customer& customer = customers_[id];
  StationState& node = stations_[customer.station];
  count(node, customer, -1, 0, 1);
  tally(node, customer, [&](BatchTotals& batch, StatisticsGroup&) {
    batch.served += 1;
    batch.stayed += now_ - customer.arrival;
  });
  log(Logged::departure, customer);
  serve_waiting(node);
  const std::vector<std::uint32_t>& next = node.station.next_stations;
  const std::size_t route = next.empty() ? 0 : node.station.route(node.routes);
  if (route == next.size()) return customers_.remove(id);
  if (event_queue_.next_time() > now_) return enter(id, next[route]);
  customer.station = next[route];
  event_queue_.schedule(now_, Kind::transfer, id);
}

void NetworkSimulator::abandon(CustomerId id) {
  const Customer& customer = customers_[id];
  StationState& node = stations_[customer.station];
  line_of(node, customer).leave(customers_, id);
  count(node, customer, -1, -1);
  tally(node, customer, [](BatchTotals& batch, StatisticsGroup&) {
    batch.abandoned += 1;
    batch.judged += 1;
  });
  log(Logged::abandoned, customer);
  customers_.remove(id);
}

void NetworkSimulator::change_shift(std::uint32_t station) {
  StationState& node = stations_[station];
  node.occupancy.bring_to(now_);
  node.servers = node.station.servers(now_);
  node.occupancy.on_duty = std::max(node.servers, node.occupancy.present - node.occupancy.waiting);
  serve_waiting(node);
  schedule_shift_change(station);
}

void NetworkSimulator::pass_boundary(StationState& node, StatisticsGroup& group) const {
  Occupancy& own = group.customer_class ? node.by_class[*group.customer_class] : node.occupancy;
  own.bring_to(now_);
  node.occupancy.bring_to(now_);
  group.pass_boundary(own, node.occupancy);
}

[[gnu::flatten]] void NetworkSimulator::handle_next_event(double* present) {
  const auto event = event_queue_.take_next();
  if (boundaries_.next_time() <= event.time) pass_boundaries_until(event.time);
  now_ = event.time;
  present_ = present;
  switch (event.kind()) {
    case Kind::arrival: return arrive(event.subject);
    case Kind::departure: return depart(event.subject);
    case Kind::abandonment: return abandon(event.subject);
    case Kind::shift_change: return change_shift(event.subject);
    case Kind::transfer: return enter(event.subject, customers_[event.subject].station);
  }
}

[[gnu::noinline]] void NetworkSimulator::pass_boundaries_until(double time) {
  const std::size_t groups = stations_.front().groups.size();
  while (boundaries_.next_time() <= time) {
    const auto boundary = boundaries_.take_next();
    now_ = boundary.time;
    StationState& node = stations_[boundary.subject / groups];
    StatisticsGroup& group = node.groups[boundary.subject % groups];
    pass_boundary(node, group);
    boundaries_.schedule(group.next_boundary(), 0, boundary.subject);
  }
}

double NetworkSimulator::customer_time(double time) {
  double total = 0;
  for (StationState& node : stations_) {
    node.occupancy.bring_to(time);
    total += node.occupancy.customer_time;
  }
  return total;
}

void NetworkSimulator::report(double time, FinalizeContext& context) {
  // Once the last customer has gone, only shifts are left to go by.
  for (std::vector<double> present(stations_.size()); event_queue_.next_time() <= time;)
    handle_next_event(present.data());
  pass_boundaries_until(time);
  now_ = time;
  for (const Customer& customer : customers_.all()) {
    if (customer.state == Customer::State::gone) continue;
    StationState& node = stations_[customer.station];
    const bool already_late =
        customer.state == Customer::State::waiting && now_ - customer.arrival > node.station.wait_target;
    tally(node, customer, [&](BatchTotals& batch, StatisticsGroup&) {
      batch.remaining += 1;
      batch.judged += already_late ? 1 : 0;
    });
  }
  for (StationState& node : stations_) {
    for (StatisticsGroup& group : node.groups) {
      if (group.is_open()) pass_boundary(node, group);
      group.report(context, !std::isnan(node.station.wait_target));
    }
  }
}

}  // namespace simrun::models::queue
