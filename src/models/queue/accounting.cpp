#include "models/queue/network_simulator.hpp"

namespace simrun::models::queue {

void NetworkSimulator::write_columns(std::span<double> columns) const {
  for (const StationState& node : stations_) {
    const Occupancy& occupancy = node.statistics.occupancy;
    columns[node.index] = occupancy.present;
    columns[station_count_ + node.index] = occupancy.waiting;
    columns[2 * station_count_ + node.index] = node.station.is_plain ? node.engaged : occupancy.busy.value();
  }
  for (std::size_t i = 0; i < resources_.size(); ++i)
    columns[3 * station_count_ + i] = resources_[i].statistics.occupancy.present;
}

/// A server stays on duty after its shift for as long as it has a customer.
void NetworkSimulator::update_duty(StationState& node) {
  node.statistics.occupancy.on_duty = std::max(node.servers, node.engaged);
}

void NetworkSimulator::record_start(StationState& node, Customer& customer) {
  customer.state = Customer::State::in_service;
  customer.wait += now_ - customer.since;
  if (!std::isnan(customer.start)) return log(Logged::resumed, customer);
  customer.start = now_;
  const bool in_time = customer.wait <= node.station.wait_target + 4 * epsilon * std::abs(now_);
  tally(node, customer, [&](BatchTotals& batch, std::size_t, std::size_t) {
    batch.judged += 1;
    batch.in_time += static_cast<double>(in_time);
  });
  // A customer who may be sent back to the line has a wait that is known only when the service ends.
  if (node.station.preemption == Station::Preemption::none) record_wait(node, customer);
  log(Logged::start, customer);
}

void NetworkSimulator::record_wait(StationState& node, const Customer& customer) {
  tally(node, customer, [&](BatchTotals& batch, std::size_t group, std::size_t) {
    batch.started += 1;
    batch.waited += customer.wait;
    samples_.add(node.statistics.groups[group].waits, customer.wait);
  });
}

void NetworkSimulator::record_departure(StationState& node, Customer& customer) {
  count(node, customer, -1, 0);
  node.statistics.for_each_occupancy(customer.customer_class, [](Occupancy& each) { each.departures += 1; });
  tally(node, customer, [&](BatchTotals& batch, std::size_t, std::size_t) {
    batch.served += 1;
    batch.stayed += now_ - customer.arrival;
  });
  customer.total_wait += customer.wait;
  log(Logged::departure, customer);
  if (logs_.customers != nullptr) write_visit(customer, Outcome::served);
  customer.state = Customer::State::gone;
}

void NetworkSimulator::complete(StationState& node, CustomerId id) {
  const Customer& customer = customers_[id];
  node.statistics.for_each_occupancy(customer.customer_class, [](Occupancy& each) { each.completions += 1; });
  const double time = now_ - customer.entered;
  door_to_door_.tally(customer.customer_class, customer.entered, customer.entry_batch,
                      [&](BatchTotals& totals, std::size_t group, std::size_t batch) {
                        totals.served += 1;
                        totals.stayed += time;
                        totals.waited += customer.total_wait;
                        samples_.add(times_[group], time, batch);
                      });
  customers_.remove(id);
}

[[gnu::noinline]] void NetworkSimulator::lose(StationState& node, CustomerId id, Outcome outcome) {
  const Customer& customer = customers_[id];
  const auto add = [&](BatchTotals& batch, std::size_t, std::size_t) {
    (outcome == Outcome::blocked ? batch.blocked : batch.abandoned) += 1;
    batch.judged += 1;
  };
  tally(node, customer, add);
  door_to_door_.tally(customer.customer_class, customer.entered, customer.entry_batch, add);
  log(outcome == Outcome::blocked ? Logged::blocked : Logged::abandoned, customer);
  if (logs_.customers != nullptr) write_visit(customer, outcome);
  customers_.remove(id);
}

void NetworkSimulator::record_remaining(const Customer& customer) {
  StationState& node = stations_[customer.station];
  const bool has_started = !std::isnan(customer.start);
  const bool already_late = !has_started && now_ - customer.arrival > node.station.wait_target;
  const auto add = [&](BatchTotals& batch, std::size_t, std::size_t) {
    batch.remaining += 1;
    batch.judged += already_late ? 1 : 0;
  };
  tally(node, customer, add);
  door_to_door_.tally(customer.customer_class, customer.entered, customer.entry_batch, add);
  if (has_started && node.station.preemption != Station::Preemption::none && customer.state != Customer::State::held) {
    Customer so_far = customer;
    if (customer.state == Customer::State::waiting) so_far.wait += now_ - customer.since;
    record_wait(node, so_far);
  }
}

[[gnu::noinline]] void NetworkSimulator::write_event(Logged what, double customer, std::uint32_t station,
                                                     ClassId customer_class) const {
  logs_.events->row(std::array{now_, static_cast<double>(what), customer, static_cast<double>(station),
                               static_cast<double>(customer_class)});
}

[[gnu::noinline]] void NetworkSimulator::write_visit(const Customer& customer, Outcome outcome) const {
  const auto time_spent = [&](Customer::State state) {
    return outcome != Outcome::blocked && customer.state == state ? now_ - customer.since : 0;
  };
  logs_.customers->row(std::array{customer.number, static_cast<double>(customer.customer_class),
                                  static_cast<double>(customer.station), customer.arrival, customer.start,
                                  outcome == Outcome::remaining ? not_a_number : now_,
                                  customer.wait + time_spent(Customer::State::waiting),
                                  time_spent(Customer::State::held), static_cast<double>(outcome)});
}

void NetworkSimulator::write_remaining_visits() const {
  if (logs_.customers == nullptr) return;
  std::vector<const Customer*> remaining;
  for (const Customer& customer : customers_.all()) {
    if (customer.state != Customer::State::gone) remaining.push_back(&customer);
  }
  std::ranges::sort(remaining, {}, &Customer::number);
  for (const Customer* customer : remaining) write_visit(*customer, Outcome::remaining);
}

/// The groups of one position have the same boundaries everywhere.
void NetworkSimulator::pass_boundary(std::size_t group) {
  for (StationState& node : stations_) node.statistics.pass_boundary(group, now_, node.station.is_plain);
  for (ResourceState& resource : resources_) resource.statistics.pass_boundary(group, now_, true);
  door_to_door_.pass_boundary(group, now_, true);
}

[[gnu::noinline]] void NetworkSimulator::pass_boundaries_until(double time) {
  while (boundaries_.next_time() <= time) {
    const auto boundary = boundaries_.take_next();
    now_ = boundary.time;
    pass_boundary(boundary.subject);
    boundaries_.schedule(door_to_door_.groups[boundary.subject].next_boundary(), 0, boundary.subject);
  }
  next_boundary_ = boundaries_.next_time();
}

double NetworkSimulator::customer_time(double time) {
  double total = 0;
  for (StationState& node : stations_) {
    node.statistics.occupancy.bring_to(time);
    total += node.statistics.occupancy.customer_time;
  }
  return total;
}

void NetworkSimulator::report(double time, FinalizeContext& context) {
  // Once the last customer has gone, only shifts are left to go by.
  while (next_time() <= time) handle_next_event();
  pass_boundaries_until(time);
  now_ = time;
  for (const Customer& customer : customers_.all()) {
    if (customer.state != Customer::State::gone) record_remaining(customer);
  }
  samples_.flush();
  write_remaining_visits();
  for (std::size_t k = 0; k < door_to_door_.groups.size(); ++k) {
    if (door_to_door_.groups[k].is_open()) pass_boundary(k);
    for (std::size_t batch = 0; batch < batch_count; ++batch) {
      BatchTotals& whole = door_to_door_.groups[k].batches[batch];
      whole.arrived = whole.served + whole.blocked + whole.abandoned + whole.remaining;
      for (const StationState& node : stations_) {
        whole.customer_time += node.statistics.groups[k].batches[batch].customer_time;
        whole.completions += node.statistics.groups[k].batches[batch].completions;
      }
    }
  }
  for (const StationState& node : stations_) report_station(network_, node.station, node.statistics, context);
  for (std::size_t i = 0; i < resources_.size(); ++i)
    report_resource(network_, network_.resources[i], resources_[i].statistics, context);
  report_network(network_, door_to_door_, times_, context);
}

/// A steady rise from nothing gives the four quarters of a run lengths in the ratios 1 : 3 : 5 : 7.
bool NetworkSimulator::has_grown(std::size_t station) const {
  const StatisticsGroups& statistics = stations_[station].statistics;
  std::array<double, 4> quarters{};
  for (std::size_t batch = 0; batch < batch_count; ++batch)
    quarters[4 * batch / batch_count] += statistics.groups.front().batches[batch].waiting_time;
  return statistics.occupancy.waiting >= 20 && quarters[0] < quarters[2] && quarters[1] < quarters[3] &&
         quarters[2] + quarters[3] > 1.5 * (quarters[0] + quarters[1]);
}

}  // namespace simrun::models::queue
