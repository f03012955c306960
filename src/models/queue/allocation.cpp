#include <fmt/core.h>

#include <tuple>

#include "core/text.hpp"
#include "models/queue/network_simulator.hpp"

namespace simrun::models::queue {
namespace {

/// The lower goes first.
auto urgency_of(const Customer& customer) { return std::tuple(customer.rank, customer.arrival, customer.number); }

}  // namespace

void NetworkSimulator::unsettle(StationState& node) {
  if (!node.is_unsettled) unsettled_.push_back(node.index);
  node.is_unsettled = true;
}

/// Among the stations where `choose_server` finds one for the next in line, that of the most urgent, and its server.
template <class Choose>
std::pair<NetworkSimulator::StationState*, std::uint32_t> NetworkSimulator::most_urgent(const Choose& choose_server) {
  std::pair<StationState*, std::uint32_t> best{nullptr, none};
  for (const std::uint32_t station : unsettled_) {
    StationState& node = stations_[station];
    const std::uint32_t server = choose_server(node);
    if (server == none) continue;
    if (best.first == nullptr ||
        urgency_of(customers_[next_in_line(node)]) < urgency_of(customers_[next_in_line(*best.first)]))
      best = {&node, server};
  }
  return best;
}

/// Nothing can start where nobody waits.
void NetworkSimulator::settle_empty_lines() {
  std::size_t kept = 0;
  for (const std::uint32_t station : unsettled_) {
    StationState& node = stations_[station];
    node.is_unsettled = node.statistics.occupancy.waiting > 0;
    if (node.is_unsettled) unsettled_[kept++] = station;
  }
  unsettled_.resize(kept);
}

/// Starts every service that can start, the most urgent first. Only then is one interrupted, which frees nothing.
[[gnu::noinline, gnu::flatten]] void NetworkSimulator::allocate() {
  for (settle_empty_lines(); !unsettled_.empty(); settle_empty_lines()) {
    const auto [node, server] = most_urgent([&](const StationState& each) { return free_server(each); });
    if (node == nullptr) break;
    start_service(*node, server);
  }
  for (; !unsettled_.empty(); settle_empty_lines()) {
    const auto [node, server] = most_urgent([&](const StationState& each) { return server_to_preempt(each); });
    if (node == nullptr) break;
    preempt(*node, server);
  }
  for (const std::uint32_t station : unsettled_) {
    StationState& node = stations_[station];
    node.is_unsettled = false;
    node.statistics.note_queue_lengths();
    if (std::isinf(node.station.max_batch_wait) || node.awaits_batch_due || is_batch_due(node)) continue;
    node.awaits_batch_due = true;
    event_queue_.schedule(batch_due_time(node), Kind::batch_due, station);
  }
  unsettled_.clear();
  if (may_deadlock_ && held_ > 0) check_for_deadlock();
}

/// `none` unless all that a service needs is at hand. It may be one past the end of the pool.
std::uint32_t NetworkSimulator::free_server(const StationState& node) const {
  if (node.engaged >= node.servers) return none;
  if (node.statistics.occupancy.waiting < node.station.batch_size && !is_batch_due(node)) return none;
  for (const Need& need : node.station.needs) {
    const ResourceState& resource = resources_[need.resource];
    if (resource.statistics.occupancy.present + need.amount > resource.count) return none;
  }
  if (!node.station.failures)
    return node.idle.empty() ? static_cast<std::uint32_t>(node.pool.size()) : node.idle.back();
  for (std::uint32_t server = 0; server < node.servers; ++server) {
    if (node.pool[server].is_up && node.pool[server].customers == 0) return server;
  }
  return none;
}

/// That of the least urgent customer being worked on, if the next in line has a more urgent priority; or else `none`.
std::uint32_t NetworkSimulator::server_to_preempt(const StationState& node) const {
  const Station& station = node.station;
  if (station.preemption == Station::Preemption::none || node.servers == 0) return none;
  const auto is_off_duty = [&](const Need& need) { return resources_[need.resource].count < need.amount; };
  const std::uint32_t rank = customers_[next_in_line(node)].rank;
  if (rank + 1 == network_.rank_count || std::ranges::any_of(station.needs, is_off_duty)) return none;
  std::uint32_t chosen = none;
  for (std::uint32_t index = 0; index < node.pool.size() && (!station.failures || index < node.servers); ++index) {
    const Server& server = node.pool[index];
    if (server.first == nobody || !server.is_up || customers_[server.first].rank <= rank) continue;
    if (chosen == none || urgency_of(customers_[node.pool[chosen].first]) < urgency_of(customers_[server.first]))
      chosen = index;
  }
  return chosen;
}

double NetworkSimulator::batch_due_time(const StationState& node) const {
  double oldest = infinity;
  for (const WaitingLine& line : node.lines) {
    if (line.first != nobody) oldest = std::min(oldest, customers_[line.first].arrival);
  }
  return std::max(oldest, in_decimal(oldest + node.station.max_batch_wait));
}

/// A wait expires after the arrivals of its last instant, so that they too join the batch.
bool NetworkSimulator::is_batch_due(const StationState& node) const {
  if (std::isinf(node.station.max_batch_wait)) return false;
  const double due = batch_due_time(node);
  return due < now_ || due <= batch_waits_expired_at_;
}

[[gnu::noinline]] void NetworkSimulator::expire_batch_waits(std::uint32_t station) {
  stations_[station].awaits_batch_due = false;
  batch_waits_expired_at_ = now_;
  for (StationState& node : stations_) {
    if (std::isfinite(node.station.max_batch_wait)) unsettle(node);
  }
}

void NetworkSimulator::start_service(StationState& node, std::uint32_t server) {
  if (server == node.pool.size()) {
    node.pool.emplace_back();
  } else if (!node.station.failures) {
    node.idle.pop_back();
  }
  engage(node, 1);
  use_resources(node, 1);
  assign(node, server);
}

/// The next in line takes over the server and its resources.
void NetworkSimulator::preempt(StationState& node, std::uint32_t server) {
  const Server& taken = node.pool[server];
  const CustomerId id = taken.first;
  Customer& customer = customers_[id];
  event_queue_.cancel(id);
  count_work(node, taken, -1);
  if (node.station.preemption == Station::Preemption::resume) customer.service = taken.service_end - now_;
  customer.state = Customer::State::waiting;
  customer.since = now_;
  line_of(node, customer).join_at_head(customers_, id);
  count(node, customer, 0, 1);
  log(Logged::interrupted, customer);
  assign(node, server);
}

/// Gives a server the next in line, or a batch, which takes the service time of its first.
void NetworkSimulator::assign(StationState& node, std::uint32_t server) {
  Server& chosen = node.pool[server];
  CustomerId* link = &chosen.first;
  for (chosen.customers = 0; chosen.customers < node.station.batch_size && node.statistics.occupancy.waiting > 0;
       ++chosen.customers) {
    const CustomerId id = next_in_line(node);
    leave_line(node, id);
    Customer& customer = customers_[id];
    customer.server = server;
    record_start(node, customer);
    *link = id;
    link = &customer.behind;
  }
  *link = nobody;
  begin_work(node, chosen, customers_[chosen.first].service);
}

void NetworkSimulator::begin_work(StationState& node, Server& server, double duration) {
  breakdowns_without_work_ = 0;
  count_work(node, server, 1);
  server.service_end = after(duration, customers_[server.first].has_fixed_service);
  event_queue_.schedule_cancellable(server.service_end, Kind::end_of_service, server.first);
}

/// A server starts or stops working. The classes in a batch share its time by their numbers.
void NetworkSimulator::count_work(StationState& node, const Server& server, double change) {
  node.statistics.occupancy.busy.add(now_, change);
  for (CustomerId id = server.first; id != nobody; id = customers_[id].behind) {
    if (Occupancy* own = node.statistics.of_class(customers_[id].customer_class))
      own->busy.add(now_, server.customers == 1 ? change : change / server.customers);
  }
}

void NetworkSimulator::engage(StationState& node, double change) const {
  node.statistics.occupancy.bring_to(now_);
  node.engaged += change;
  update_duty(node);
}

void NetworkSimulator::use_resources(const StationState& node, double change) {
  for (const Need& need : node.station.needs) update_resource(need.resource, change * need.amount);
}

void NetworkSimulator::update_resource(std::uint32_t resource, double change) {
  ResourceState& state = resources_[resource];
  Occupancy& use = state.statistics.occupancy;
  use.bring_to(now_);
  use.present += change;
  use.on_duty = std::max(state.count, use.present);
  if (change > 0) return;
  for (const std::uint32_t user : state.users) {
    if (stations_[user].statistics.occupancy.waiting > 0) unsettle(stations_[user]);
  }
}

[[gnu::noinline]] void NetworkSimulator::change_resource(std::uint32_t resource) {
  const Signal& roster = network_.resources[resource].count;
  resources_[resource].count = roster.level_at(now_);
  update_resource(resource, 0);
  schedule_change(roster, Kind::resource_change, resource);
}

/// Servers that can fail are numbered, and those on duty are the first.
void NetworkSimulator::count_servers_up(StationState& node) const {
  const auto on_duty = std::span(node.pool).first(static_cast<std::size_t>(node.servers));
  node.statistics.occupancy.up.set(now_, static_cast<double>(std::ranges::count(on_duty, true, &Server::is_up)));
  node.statistics.occupancy.rostered.set(now_, node.servers);
}

void NetworkSimulator::add_breakdowns(StationState& node, const Failures& failures, RandomKey key) {
  node.pool.resize(static_cast<std::size_t>(node.station.servers.greatest_from(now_)));
  for (std::uint32_t server = 0; server < node.pool.size(); ++server) {
    const std::string purpose = "failures." + node.station.name + "." + std::to_string(server);
    breakdowns_.push_back({failures, {key, purpose}, node.index, server});
    event_queue_.schedule(after(failures.up.sample(breakdowns_.back().stream), failures.up.is_constant()),
                          Kind::breakdown, static_cast<std::uint32_t>(breakdowns_.size() - 1));
  }
}

/// Fixed times to fail and to repair can keep a server down through every shift, and a run with no stop time going.
void NetworkSimulator::check_that_work_goes_on(const StationState& node) {
  constexpr std::size_t max_breakdowns = 1'000'000;
  if (sources_left_ > 0 || std::isfinite(span_.stop) || node.statistics.occupancy.waiting == 0) return;
  if (++breakdowns_without_work_ < max_breakdowns) return;
  fail_run(
      fmt::format("by t = {} the customers at {} have waited through {} failures and repairs, and nobody has been "
                  "served; its servers may be down whenever they are on duty. Change its 'failures', or give time.stop",
                  rounded_text(now_), quote(node.station.name), max_breakdowns));
}

/// Customers in service stay with a server that fails, and keep their resources.
[[gnu::noinline]] void NetworkSimulator::break_or_repair(std::uint32_t process) {
  BreakdownProcess& breakdown = breakdowns_[process];
  StationState& node = stations_[breakdown.station];
  Server& server = node.pool[breakdown.server];
  check_that_work_goes_on(node);
  server.is_up = !server.is_up;
  if (breakdown.server < node.servers) node.statistics.occupancy.up.add(now_, server.is_up ? 1 : -1);
  if (logs_.events != nullptr)
    write_event(server.is_up ? Logged::repair : Logged::failure, not_a_number, node.index, network_.no_class());
  for (CustomerId id = server.first; id != nobody; id = customers_[id].behind)
    log(server.is_up ? Logged::resumed : Logged::interrupted, customers_[id]);
  if (server.first != nobody && server.is_up) {
    begin_work(node, server, server.work_left);
  } else if (server.first != nobody) {
    event_queue_.cancel(server.first);
    count_work(node, server, -1);
    server.work_left = server.service_end - now_;
  }
  unsettle(node);
  const Distribution& spell = server.is_up ? breakdown.failures.up : breakdown.failures.repair;
  event_queue_.schedule(after(spell.sample(breakdown.stream), spell.is_constant()), Kind::breakdown, process);
}

}  // namespace simrun::models::queue
