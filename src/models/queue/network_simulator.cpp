#include "models/queue/network_simulator.hpp"

#include <fmt/core.h>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace simrun::models::queue {

NetworkSimulator::NetworkSimulator(const QueueNetwork& network, TimeSpan span, double measured_from, RandomKey key,
                                   Sink* log)
    : network_(network), span_(span), log_(log), now_(span.start), sources_left_(network.sources.size()) {
  desks_.reserve(network.stations.size());
  for (const Station& station : network.stations) open_desk(station, measured_from, key);
  for (std::uint32_t i = 0; i < network.sources.size(); ++i) {
    arrivals_.emplace_back(network.sources[i], key, span.start);
    schedule_arrival(i);
  }
}

void NetworkSimulator::open_desk(const Station& station, double measured_from, RandomKey key) {
  const auto index = static_cast<std::uint32_t>(desks_.size());
  const auto stream = [&](const char* purpose) { return RandomStream(key, purpose + station.name); };
  StationState& desk = desks_.emplace_back(
      StationState{station, stream("service."), stream("patience."), stream("routes."), station.servers(now_)});
  desk.lines.resize(station.discipline == Station::Discipline::priority ? network_.rank_count : 1);
  desk.occupancy = {.on_duty = desk.servers, .time = now_};
  desk.by_class.resize(network_.classes.size(), {.time = now_});
  schedule_shift_change(index);

  const double horizon =
      std::isinf(span_.stop) ? std::ranges::max(network_.sources, {}, &Source::until).until : span_.stop;
  const std::string prefix = station.name + ".";
  desk.cohorts.emplace_back(prefix, measured_from, infinity, horizon, std::nullopt);
  for (std::uint32_t k = 0; k < network_.classes.size(); ++k)
    desk.cohorts.emplace_back(prefix + network_.classes[k] + ".", measured_from, infinity, horizon, k);
  for (const ObservationWindow& window : network_.windows) {
    desk.cohorts.emplace_back(prefix + window.name + ".", std::max(window.from, span_.start), window.to,
                              std::min(window.to, span_.stop), std::nullopt);
  }
  for (std::size_t c = 0; c < desk.cohorts.size(); ++c) {
    edges_.schedule(desk.cohorts[c].next_edge(), 0, static_cast<std::uint32_t>(index * desk.cohorts.size() + c));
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
    calendar_.schedule(time, Kind::arrival, source);
  }
}

void NetworkSimulator::schedule_shift_change(std::uint32_t station) {
  const std::vector<double>& changes = desks_[station].station.servers.breakpoints;
  const auto next = std::ranges::upper_bound(changes, now_);
  if (next != changes.end()) calendar_.schedule(*next, Kind::shift_change, station);
}

WaitingLine& NetworkSimulator::line_of(StationState& desk, const Customer& customer) const {
  return desk.lines[desk.lines.size() > 1 ? network_.sources[customer.source].rank : 0];
}

void NetworkSimulator::count(StationState& desk, const Customer& customer, double present, double waiting,
                             double departures) {
  const auto change = [&](Occupancy& occupancy) {
    occupancy.bring_to(now_);
    occupancy.present += present;
    occupancy.waiting += waiting;
    occupancy.departures += departures;
  };
  change(desk.occupancy);
  desk.occupancy.on_duty = std::max(desk.servers, desk.occupancy.present - desk.occupancy.waiting);
  if (const auto& customer_class = network_.sources[customer.source].customer_class)
    change(desk.by_class[*customer_class]);
  present_[customer.station] = desk.occupancy.present;
}

template <class Add>
void NetworkSimulator::tally(StationState& desk, const Customer& customer, const Add& add) {
  if (customer.batch != nullptr) add(*customer.batch, desk.cohorts.front());
  for (StatisticsGroup& cohort : std::span(desk.cohorts).subspan(1)) {
    if (BatchTotals* batch = cohort.batch_of(customer.arrival, network_.sources[customer.source].customer_class))
      add(*batch, cohort);
  }
}

void NetworkSimulator::log(Logged what, const Customer& customer) {
  if (log_ == nullptr) return;
  const std::size_t customer_class = network_.sources[customer.source].customer_class.value_or(network_.classes.size());
  log_->row(std::array{now_, static_cast<double>(what), customer.number, static_cast<double>(customer.station),
                       static_cast<double>(customer_class)});
}

void NetworkSimulator::start_service(StationState& desk, CustomerId id) {
  Customer& customer = customers_[id];
  customer.state = Customer::State::in_service;
  const double wait = now_ - customer.arrival;
  const bool in_time = wait <= desk.station.wait_target + 4 * epsilon * std::abs(now_);
  tally(desk, customer, [&](BatchTotals& batch, StatisticsGroup& cohort) {
    batch.started += 1;
    batch.judged += 1;
    batch.in_time += static_cast<double>(in_time);
    batch.waited += wait;
    cohort.waits.add(wait);
  });
  log(Logged::start, customer);
  calendar_.schedule(after(customer.service, desk.station.service), Kind::departure, id);
}

/// Service and patience are drawn for everyone on arrival, so each customer has the same ones whatever the staffing.
void NetworkSimulator::enter(CustomerId id, std::uint32_t station) {
  StationState& desk = desks_[station];
  Customer& customer = customers_[id];
  customer.arrival = now_;
  customer.station = station;
  customer.batch = desk.cohorts.front().batch_of(now_, std::nullopt);
  customer.service = desk.station.service.sample(desk.services);
  const std::optional<Distribution>& patience = desk.station.patience;
  const double gives_up = patience ? after(patience->sample(desk.patiences), *patience) : infinity;
  tally(desk, customer, [](BatchTotals& batch, StatisticsGroup&) { batch.arrived += 1; });
  log(Logged::arrival, customer);

  if (desk.occupancy.present >= desk.station.capacity) {
    tally(desk, customer, [](BatchTotals& batch, StatisticsGroup&) {
      batch.blocked += 1;
      batch.judged += 1;
    });
    log(Logged::blocked, customer);
    customers_.remove(id);
  } else if (desk.occupancy.present < desk.servers) {
    count(desk, customer, 1, 0);
    start_service(desk, id);
  } else {
    count(desk, customer, 1, 1);
    customer.state = Customer::State::waiting;
    line_of(desk, customer).join(customers_, id);
    if (patience) calendar_.schedule_cancellable(gives_up, Kind::abandonment, id);
    for (StatisticsGroup& cohort : desk.cohorts) {
      const Occupancy& own = cohort.customer_class ? desk.by_class[*cohort.customer_class] : desk.occupancy;
      if (cohort.is_open()) cohort.longest_queue = std::max(cohort.longest_queue, own.waiting);
    }
  }
}

void NetworkSimulator::serve_waiting(StationState& desk) {
  while (desk.occupancy.waiting > 0 && desk.occupancy.present - desk.occupancy.waiting < desk.servers) {
    WaitingLine* line = desk.lines.data();
    while (line->first == nobody) ++line;
    const CustomerId id = desk.station.discipline == Station::Discipline::lifo ? line->last : line->first;
    line->leave(customers_, id);
    if (desk.station.patience) calendar_.cancel(id);
    count(desk, customers_[id], 0, -1);
    start_service(desk, id);
  }
}

[[gnu::noinline]] void NetworkSimulator::refuse_crowd() const {
  const auto fullest =
      std::ranges::max_element(desks_, {}, [](const StationState& desk) { return desk.occupancy.present; });
  fail_run(
      fmt::format("at t = {} more than {} customers would be present, which is the limit: the queue at {} grows "
                  "without end; add servers, or give it a capacity",
                  rounded_text(now_), exact_text(limits::customers), quote(fullest->station.name)));
}

void NetworkSimulator::arrive(std::uint32_t source) {
  const double size = arrivals_[source].batch_size();
  const std::uint32_t station = network_.sources[source].station;
  if (static_cast<double>(customers_.count()) + size > limits::customers) refuse_crowd();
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
  StationState& desk = desks_[customer.station];
  count(desk, customer, -1, 0, 1);
  tally(desk, customer, [&](BatchTotals& batch, StatisticsGroup&) {
    batch.served += 1;
    batch.stayed += now_ - customer.arrival;
  });
  log(Logged::departure, customer);
  serve_waiting(desk);
  const std::vector<std::uint32_t>& next = desk.station.next_stations;
  const std::size_t route = next.empty() ? 0 : desk.station.route(desk.routes);
  if (route == next.size()) return customers_.remove(id);
  if (calendar_.next_time() > now_) return enter(id, next[route]);
  customer.station = next[route];
  calendar_.schedule(now_, Kind::transfer, id);
}

void NetworkSimulator::abandon(CustomerId id) {
  const Customer& customer = customers_[id];
  StationState& desk = desks_[customer.station];
  line_of(desk, customer).leave(customers_, id);
  count(desk, customer, -1, -1);
  tally(desk, customer, [](BatchTotals& batch, StatisticsGroup&) {
    batch.abandoned += 1;
    batch.judged += 1;
  });
  log(Logged::abandoned, customer);
  customers_.remove(id);
}

void NetworkSimulator::change_shift(std::uint32_t station) {
  StationState& desk = desks_[station];
  desk.occupancy.bring_to(now_);
  desk.servers = desk.station.servers(now_);
  desk.occupancy.on_duty = std::max(desk.servers, desk.occupancy.present - desk.occupancy.waiting);
  serve_waiting(desk);
  schedule_shift_change(station);
}

void NetworkSimulator::pass_edge(StationState& desk, StatisticsGroup& cohort) const {
  Occupancy& own = cohort.customer_class ? desk.by_class[*cohort.customer_class] : desk.occupancy;
  own.bring_to(now_);
  desk.occupancy.bring_to(now_);
  cohort.pass_edge(own, desk.occupancy);
}

[[gnu::flatten]] void NetworkSimulator::handle_next_event(double* present) {
  const auto event = calendar_.take_next();
  if (edges_.next_time() <= event.time) pass_edges_until(event.time);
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

[[gnu::noinline]] void NetworkSimulator::pass_edges_until(double time) {
  const std::size_t cohorts = desks_.front().cohorts.size();
  while (edges_.next_time() <= time) {
    const auto edge = edges_.take_next();
    now_ = edge.time;
    StationState& desk = desks_[edge.subject / cohorts];
    StatisticsGroup& cohort = desk.cohorts[edge.subject % cohorts];
    pass_edge(desk, cohort);
    edges_.schedule(cohort.next_edge(), 0, edge.subject);
  }
}

double NetworkSimulator::customer_time(double time) {
  double total = 0;
  for (StationState& desk : desks_) {
    desk.occupancy.bring_to(time);
    total += desk.occupancy.customer_time;
  }
  return total;
}

void NetworkSimulator::report(double time, FinalizeContext& ending) {
  // Once the last customer has gone, only shifts are left to go by.
  for (std::vector<double> present(desks_.size()); calendar_.next_time() <= time;) handle_next_event(present.data());
  pass_edges_until(time);
  now_ = time;
  for (const Customer& customer : customers_.all()) {
    if (customer.state == Customer::State::gone) continue;
    StationState& desk = desks_[customer.station];
    const bool already_late =
        customer.state == Customer::State::waiting && now_ - customer.arrival > desk.station.wait_target;
    tally(desk, customer, [&](BatchTotals& batch, StatisticsGroup&) {
      batch.remaining += 1;
      batch.judged += already_late ? 1 : 0;
    });
  }
  for (StationState& desk : desks_) {
    for (StatisticsGroup& cohort : desk.cohorts) {
      if (cohort.is_open()) pass_edge(desk, cohort);
      cohort.report(ending, !std::isnan(desk.station.wait_target));
    }
  }
}

}  // namespace simrun::models::queue
