#include "models/queue/network.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/text.hpp"
#include "scenario/schema/distributions.hpp"
#include "scenario/tables/signal_reader.hpp"

namespace simrun::models::queue {
namespace {

PointColumn time_column() { return {"time", {"t", "time"}, dimensions::time}; }
PointColumn rate_column() { return {"column", {"rate"}, dimensions::frequency}; }
PointColumn servers_column() { return {"column", {"servers"}, dimensions::none}; }

Piecewise steady(double value) { return {.breakpoints = {}, .pieces = {{0, {value}}}}; }

std::uint32_t station_named(const std::string& name, const ConfigNode& entry, const std::vector<std::string>& names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) entry.fail("there is no station " + quote(name) + suggestion(name, names));
  return static_cast<std::uint32_t>(found - names.begin());
}

Piecewise read_rate(BuildContext& reader, const ConfigNode& entry) {
  const Piecewise rate = read_signal(reader, entry, time_column(), rate_column()).first;
  for (std::size_t i = 0; i < rate.breakpoints.size(); ++i) {
    for (int k = 0; k < 32; ++k) {
      const double t =
          std::lerp(rate.breakpoints[i], rate.breakpoints[std::min(i + 1, rate.breakpoints.size() - 1)], k / 32.0);
      if (rate(t) < 0)
        entry.fail(fmt::format("must not be negative, but is {} at t = {}", rounded_text(rate(t)), rounded_text(t)));
    }
  }
  return rate;
}

Piecewise read_servers(BuildContext& reader, const ConfigNode& entry) {
  if (!entry.is(Json::Type::object)) return steady(reader.number(entry));
  const Piecewise servers = read_signal(reader, entry, time_column(), servers_column()).first;
  for (const Piecewise::Piece& piece : servers.pieces) {
    const double count = piece.coefficients.front();
    if (count < 0 || count != std::floor(count))
      entry.fail(fmt::format("must be a whole number, at least 0, but is {} at t = {}", count, piece.origin));
  }
  return servers;
}

void read_routes(BuildContext& reader, const ConfigNode& routes, const std::vector<std::string>& names,
                 Station& station) {
  for (const ConfigNode& route : routes.items()) {
    station.next_stations.push_back(station_named(route.key(), route, names));
    station.route_probabilities.push_back(reader.number(route));
  }
  const double total = std::accumulate(station.route_probabilities.begin(), station.route_probabilities.end(), 0.0);
  if (total > 1 + 1e-9)
    routes.fail("the probabilities add up to " + rounded_text(total, 10) + ", which is more than 1");
  station.route_probabilities.push_back(total < 1 - 1e-9 ? 1 - total : 0);
  station.route = WeightedChoice(station.route_probabilities);
}

Station read_station(BuildContext& reader, const ConfigNode& entry, const std::vector<std::string>& names) {
  Station station;
  station.name = entry.key();
  const auto read = [&](const char* key, const auto& use) {
    reader.diagnostics.attempt([&] {
      if (const ConfigNode part = entry[key]) use(part);
    });
  };
  reader.diagnostics.attempt([&] { check_user_name(station.name, entry); });
  read("service", [&](const ConfigNode& part) { station.service = read_nonnegative_distribution(reader, part); });
  read("patience", [&](const ConfigNode& part) { station.patience = read_nonnegative_distribution(reader, part); });
  read("servers", [&](const ConfigNode& part) { station.servers = read_servers(reader, part); });
  read("capacity", [&](const ConfigNode& part) { station.capacity = reader.number(part); });
  read("wait_target", [&](const ConfigNode& part) { station.wait_target = reader.number(part); });
  read("discipline", [&](const ConfigNode& part) {
    if (part.text() == "lifo") station.discipline = Station::Discipline::lifo;
    if (part.text() == "priority") station.discipline = Station::Discipline::priority;
  });
  reader.diagnostics.attempt([&] { read_routes(reader, entry["routes"], names, station); });
  return station;
}

Source read_source(BuildContext& reader, const ConfigNode& entry, QueueNetwork& network) {
  Source source;
  source.station = station_named(entry["to"].text(), entry["to"], names_of(network.stations));
  source.purpose = "arrivals." + entry["to"].text();
  if (entry["class"]) {
    const std::string& name = entry["class"].text();
    check_user_name(name, entry["class"]);
    if (std::ranges::count(network.classes, name) == 0) network.classes.push_back(name);
    source.customer_class =
        static_cast<std::uint32_t>(std::ranges::find(network.classes, name) - network.classes.begin());
    source.purpose += "." + name;
  }
  while (std::ranges::count(network.sources, source.purpose, &Source::purpose) > 0) source.purpose += "'";
  if (entry["interval"]) {
    source.interval = read_nonnegative_distribution(reader, entry["interval"]);
    if (!(source.interval->mean() > 0)) entry["interval"].fail("must be above 0, or everyone would arrive at once");
  } else if (entry["rate"].is(Json::Type::object)) {
    source.rate = read_rate(reader, entry["rate"]);
  } else {
    source.rate = steady(reader.number(entry["rate"]));
  }
  source.batch = read_nonnegative_distribution(reader, entry["batch"]);
  if (source.batch.is_constant() && source.batch.mean() != std::floor(source.batch.mean()))
    entry["batch"].fail("must be a whole number");
  source.until = reader.number_or(entry["until"], infinity);
  return source;
}

void rank_sources(BuildContext& reader, const std::vector<ConfigNode>& entries, QueueNetwork& network) {
  std::vector<double> priorities;
  priorities.reserve(entries.size());
  for (const ConfigNode& entry : entries) priorities.push_back(reader.number(entry["priority"]));
  std::vector<double> levels = priorities;
  std::ranges::sort(levels);
  levels.erase(std::ranges::unique(levels).begin(), levels.end());
  network.rank_count = static_cast<std::uint32_t>(levels.size());
  for (std::size_t i = 0; i < entries.size(); ++i)
    network.sources[i].rank = static_cast<std::uint32_t>(std::ranges::find(levels, priorities[i]) - levels.begin());
}

ObservationWindow read_window(BuildContext& reader, const ConfigNode& entry, const QueueNetwork& network,
                              const TimeSpan& span) {
  check_user_name(entry.key(), entry);
  if (std::ranges::count(network.classes, entry.key()) > 0)
    entry.fail(quote(entry.key()) + " is already a class; choose another name");
  ObservationWindow window{entry.key(), reader.number(entry["from"]), reader.number(entry["to"])};
  if (window.to <= window.from) entry["to"].fail("must be after 'from'");
  if (window.from >= span.stop || window.to <= span.start)
    entry.fail("lies outside the run, from time.start to time.stop");
  return window;
}

void read_warmup(BuildContext& reader, const ConfigNode& entry, const TimeSpan& span, QueueNetwork& network) {
  if (entry.is(Json::Type::string) && lowercase(entry.json().text()) == "auto") {
    if (std::isinf(span.stop)) entry.fail("\"auto\" needs time.stop");
    return;
  }
  const double warmup = reader.number(entry);
  if (warmup > 0 && span.start + warmup >= span.stop)
    entry.fail("lasts the whole run, so nothing would be measured; shorten it, or give a later time.stop");
  network.warmup = warmup;
}

FieldSchema renamed(FieldSchema field, std::string name, std::string help) {
  field.name = std::move(name);
  field.help = std::move(help);
  return field;
}

FieldSchema station_field(const FieldSchema& duration) {
  const FieldSchemas held{
      field::choice("interpolate", {"hold"}, "A number of servers holds until the next point.").with_default("hold")};
  const FieldSchemas servers =
      FieldSchemas{field::whole("", "").between(1)} + points_forms(time_column(), servers_column(), held);
  return field::object(
      "",
      {
          renamed(duration, "service", "How long serving one customer takes.").required(),
          field::one_of("servers", servers,
                        "How many: a number, or a signal. One whose shift ends finishes the customer in hand.")
              .with_default(1),
          field::whole("capacity",
                       "The most customers present, counting those in service. More are blocked, and leave.")
              .between(0),
          field::choice("discipline", {"fifo", "lifo", "priority"}, "Who is served next. No service is interrupted.")
              .with_default("fifo"),
          renamed(duration, "patience", "How long a customer waits before giving up and leaving."),
          field::value("wait_target", dimensions::time, "The longest wait that counts towards the service level.")
              .between(0),
          field::map("routes", field::value("", dimensions::none, "").between(0, 1),
                     "Station to the probability of going there next. The rest leave."),
      },
      "");
}

FieldSchema source_field(const FieldSchema& duration) {
  const FieldSchemas to{field::text("to", "The station.").required()};
  const FieldSchemas rest{
      field::text("class", "A name, for results of its own."),
      field::value("priority", dimensions::none, "At a station whose discipline is priority, lower goes first.")
          .with_default(0.0),
      distribution_field("batch", dimensions::none, "How many arrive together. A draw is rounded.").with_default(1),
      field::value("until", dimensions::time, "The last time at which any arrive."),
  };
  const FieldSchemas joined{
      field::choice("interpolate", {"linear", "hold", "cubic"}, "How the points are joined.").required()};
  const FieldSchemas rates = FieldSchemas{field::value("", dimensions::frequency, "").between(0)} +
                             points_forms(time_column(), rate_column(), joined);
  const FieldSchemas rate{field::one_of("rate", rates, "Of a Poisson process: a value, or a signal.").required()};
  const FieldSchemas interval{
      renamed(duration, "interval", "The time between arrivals. The first comes after one.").required()};
  return field::one_of("",
                       {field::object("", to + rate + rest, "").marked_by("rate"),
                        field::object("", to + interval + rest, "").marked_by("interval")},
                       "");
}

}  // namespace

FieldSchemas network_fields() {
  const FieldSchemas window{field::value("from", dimensions::time, "Its start.").required(),
                            field::value("to", dimensions::time, "Its end.").required()};
  const FieldSchema duration = distribution_field("", dimensions::time, "");
  FieldSchemas keys;
  keys.push_back(field::list("arrivals", source_field(duration), "The streams of customers.")
                     .between(1)
                     .required()
                     .with_sample(R"([{"to": "desk", "rate": "40 per hour"}])"));
  keys.push_back(
      field::map("stations", station_field(duration), "Each station, by name.")
          .required()
          .with_sample(
              R"({"desk": {"servers": 3, "service": {"exponential": {"mean": "3 min"}}, "wait_target": "5 min"}})"));
  keys.push_back(field::value("warmup", dimensions::time, R"(How long to run before measuring, or "auto".)")
                     .between(0)
                     .with_default(0.0));
  keys.push_back(
      field::map("windows", field::object("", window, ""), "Named stretches of time, each with results of its own."));
  return keys;
}

QueueNetwork read_network(BuildContext& reader, const ConfigNode& section, const TimeSpan& span) {
  QueueNetwork network;
  const std::vector<ConfigNode> stations = section["stations"].items();
  const std::vector<std::string>& names = section["stations"].json().keys();
  for (const ConfigNode& entry : stations) network.stations.push_back(read_station(reader, entry, names));
  const std::vector<ConfigNode> sources = section["arrivals"].items();
  for (const ConfigNode& entry : sources)
    reader.diagnostics.attempt([&] { network.sources.push_back(read_source(reader, entry, network)); });
  if (network.sources.size() == sources.size())
    reader.diagnostics.attempt([&] { rank_sources(reader, sources, network); });
  if (network.rank_count > 1 &&
      std::ranges::none_of(stations, [](const ConfigNode& station) { return station.has("discipline"); })) {
    reader.diagnostics.add(section["arrivals"].diagnostic(
        R"(have priorities, but no station heeds them; add "discipline": "priority" to one)"));
  }
  for (const ConfigNode& entry : section["windows"].items())
    reader.diagnostics.attempt([&] { network.windows.push_back(read_window(reader, entry, network, span)); });
  reader.diagnostics.attempt([&] { read_warmup(reader, section["warmup"], span, network); });
  return network;
}

}  // namespace simrun::models::queue
