#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "models/queue/read/reading.hpp"

namespace simrun::models::queue {
namespace {

/// How the customers of one class can come to a station.
struct Reachability {
  bool is_reached = false;
  bool draws_service = false;  ///< some bring no service time of their own
  bool draws_patience = false;
};

/// Calls `visit` with each station that a customer may go to next.
template <class Visit>
void for_each_successor(const QueueNetwork& network, const Routes& routes, const Visit& visit) {
  for (std::size_t k = 0; k < routes.destinations.size(); ++k) {
    if (routes.probabilities[k] > 0)
      std::ranges::for_each(network.destinations[routes.destinations[k]].stations, visit);
  }
}

/// For each class, and then for each station.
std::vector<std::vector<Reachability>> find_reachability(const QueueNetwork& network) {
  std::vector access(network.classes.size() + 1, std::vector<Reachability>(network.stations.size()));
  std::vector<std::pair<ClassId, std::uint32_t>> pending;
  const auto reach = [&](std::uint32_t station, const LoggedArrival& customer) {
    Reachability& each = access[customer.customer_class][station];
    if (!std::exchange(each.is_reached, true)) pending.emplace_back(customer.customer_class, station);
    each.draws_service = each.draws_service || std::isnan(customer.service);
    each.draws_patience = each.draws_patience || std::isnan(customer.patience);
  };
  for (const Source& source : network.sources) {
    for (const std::uint32_t station : network.destinations[source.destination].stations) {
      if (source.log.empty()) reach(station, {.customer_class = source.customer_class});
      for (const LoggedArrival& row : source.log) reach(station, row);
    }
  }
  while (!pending.empty()) {
    const LoggedArrival routed{.customer_class = pending.back().first};
    const Station& station = network.stations[pending.back().second];
    pending.pop_back();
    for_each_successor(network, station.routes[routed.customer_class],
                       [&](std::uint32_t next) { reach(next, routed); });
  }
  return access;
}

void require_class(const ConfigNode& entry, const QueueNetwork& network, ClassId id) {
  if (!entry.has("by_class") || !entry["by_class"].is(Json::Type::object)) return;
  if (id == network.no_class())
    entry["by_class"].fail("does not cover the customers with no class who can arrive here; give them a 'class'");
  if (entry["by_class"].has(network.classes[id])) return;
  std::string hint;
  if (entry.key() == "routes") hint = "; for those who leave, write {}";
  if (entry.key() == "patience") hint = R"(; for those who always wait, write "never")";
  entry["by_class"].fail("misses the class " + quote(network.classes[id]) + ", which can arrive here" + hint);
}

void check_class_at(const ConfigNode& entry, const QueueNetwork& network, ClassId id, const Reachability& access) {
  if (access.draws_service && !entry["service"])
    entry["service"].fail("is required: a time (s) or a distribution. How long serving one customer takes.");
  if (access.draws_service) require_class(entry["service"], network, id);
  if (access.draws_patience) require_class(entry["patience"], network, id);
  if (access.is_reached) require_class(entry["routes"], network, id);
}

void check_needs(const ConfigNode& needs, const QueueNetwork& network, const Station& station, double start) {
  for (const Need& need : station.needs) {
    const Resource& resource = network.resources[need.resource];
    if (const double max = resource.count.greatest_from(start); max < need.amount)
      needs[resource.name].fail(fmt::format("can never be met: a service needs {} of {}, and there are at most {}",
                                            need.amount, quote(resource.name), max));
  }
  if (!station.needs.empty() && station.servers.greatest_from(start) > 0 && !is_ever_staffed(network, station, start))
    needs.fail("can never be met: a server and all of these are never on duty at one time");
}

void check_sizes(const ConfigNode& entry, const Station& station, double start) {
  if (station.holds_back && station.capacity == 0)
    entry["capacity"].fail("is 0, so those who wait for room would wait for ever; it counts those in service too");
  if (station.batch_size > std::max(station.capacity, 1.0) && std::isinf(station.max_batch_wait))
    entry["batch"]["size"].fail(
        "is more than the station's capacity, so no batch would ever be full; lower it, or add 'max_wait'");
  if (station.failures && station.servers.greatest_from(start) > max_failing_servers)
    entry["servers"].fail(fmt::format("is more than {}, the limit at a station with 'failures'", max_failing_servers));
}

void check_priorities(const ConfigNode& section, const QueueNetwork& network) {
  // A log may have a column of priorities that nobody asked for.
  const auto states_priority = [](const ConfigNode& source) { return source.has("priority"); };
  const auto heeds = [](const ConfigNode& station) { return station.has("discipline") || station.has("needs"); };
  if (network.rank_count > 1 && std::ranges::any_of(section["arrivals"].items(), states_priority) &&
      std::ranges::none_of(section["stations"].items(), heeds))
    section["arrivals"].fail(R"(have priorities, but no station heeds them; add "discipline": "priority" to one)");
}

/// A station that the class can reach, and from which no chain of its routes leads out; or null.
const Station* station_without_exit(const QueueNetwork& network, ClassId id, const std::vector<Reachability>& access) {
  std::vector<bool> leads_out(network.stations.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t i = 0; i < leads_out.size(); ++i) {
      const Routes& routes = network.stations[i].routes[id];
      bool found = routes.probabilities.back() > 0;
      for_each_successor(network, routes, [&](std::uint32_t next) { found = found || leads_out[next]; });
      changed = changed || found != leads_out[i];
      leads_out[i] = found;
    }
  }
  for (std::size_t i = 0; i < leads_out.size(); ++i) {
    if (access[i].is_reached && !leads_out[i]) return &network.stations[i];
  }
  return nullptr;
}

void check_end(const ConfigNode& scenario, const QueueNetwork& network,
               const std::vector<std::vector<Reachability>>& access) {
  if (scenario["time"].has("stop")) return;
  if (std::ranges::any_of(network.sources, [](const Source& source) { return std::isinf(source.until); }))
    scenario["time"]["stop"].fail("is required, unless every stream of arrivals has an 'until' or a 'file'");
  for (ClassId id = 0; id < access.size(); ++id) {
    if (const Station* trap = station_without_exit(network, id, access[id]))
      scenario["time"]["stop"].fail("is required, because customers at " + quote(trap->name) + " never leave");
  }
}

void check_log(BuildContext& reader, const ConfigNode& entry, const Source& source, const TimeSpan& span) {
  if (source.log.empty()) return;
  const auto is_in_run = [&](const LoggedArrival& row) {
    return row.time >= span.start && row.time <= std::min(span.stop, source.until);
  };
  const auto count = std::ranges::count_if(source.log, is_in_run);
  if (count == 0)
    entry["file"].fail(fmt::format("has no row within the run: its times go from {} to {} s",
                                   rounded_text(source.log.front().time), rounded_text(source.log.back().time)));
  if (count < std::ssize(source.log))
    note_on_file(reader, entry["file"],
                 fmt::format("only {} of its {} rows are within the run", count, source.log.size()));
}

}  // namespace

void check_network(BuildContext& reader, const ConfigNode& scenario, const QueueNetwork& network,
                   const TimeSpan& span) {
  DiagnosticList& diagnostics = reader.diagnostics;
  const ConfigNode section = scenario["model"];
  const std::vector<std::vector<Reachability>> access = find_reachability(network);
  for (std::size_t i = 0; i < network.stations.size(); ++i) {
    const Station& station = network.stations[i];
    const ConfigNode entry = section["stations"][station.name];
    diagnostics.attempt([&] {
      for (ClassId id = 0; id < access.size(); ++id) check_class_at(entry, network, id, access[id][i]);
    });
    diagnostics.attempt([&] { check_needs(entry["needs"], network, station, span.start); });
    diagnostics.attempt([&] { check_sizes(entry, station, span.start); });
  }
  const std::vector<ConfigNode> sources = section["arrivals"].items();
  for (std::size_t i = 0; i < sources.size(); ++i)
    diagnostics.attempt([&] { check_log(reader, sources[i], network.sources[i], span); });
  diagnostics.attempt([&] { check_priorities(section, network); });
  diagnostics.attempt([&] { check_end(scenario, network, access); });
}

}  // namespace simrun::models::queue
