#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/sorted_set.hpp"
#include "core/text.hpp"
#include "models/queue/read/reading.hpp"
#include "scenario/schema/distributions.hpp"

namespace simrun::models::queue {
namespace {

/// A point at the very end of a cycle only closes the last piece. Its own value never holds, even for a rounding.
Signal without_closing_point(Signal signal) {
  Piecewise& cycle = signal.function;
  if (signal.period > 0 && cycle.breakpoints.size() > 1 &&
      same_instant(cycle.breakpoints.back(), cycle.breakpoints.front() + signal.period)) {
    cycle.breakpoints.pop_back();
    cycle.pieces.pop_back();
  }
  return signal;
}

class NetworkReader {
 public:
  NetworkReader(BuildContext& reader, const ConfigNode& scenario, const TimeSpan& span)
      : reader_(reader),
        scenario_(scenario),
        section_(scenario["model"]),
        span_(span),
        station_names_(section_["stations"].json().keys()) {}

  /// Arrivals come first, since they declare the classes.
  QueueNetwork read() {
    for (std::uint32_t i = 0; i < station_names_.size(); ++i) network_.destinations.push_back({{i}});
    const std::vector<ConfigNode> sources = section_["arrivals"].items();
    for (const ConfigNode& entry : sources) attempt([&] { network_.sources.push_back(read_source(entry)); });
    knows_classes_ = network_.sources.size() == sources.size();
    attempt([&] { classify_arrivals(); });
    attempt([&] {
      for (const ConfigNode& entry : section_["resources"].items()) add_resource(entry);
    });
    for (const ConfigNode& entry : section_["stations"].items()) network_.stations.push_back(read_station(entry));
    mark_stations();
    for (const ConfigNode& entry : section_["windows"].items())
      attempt([&] { network_.windows.push_back(read_window(entry)); });
    attempt([&] { read_warmup(section_["warmup"]); });
    if (section_["stations"].has(network_.name) || section_["resources"].has(network_.name)) network_.name.clear();
    return std::move(network_);
  }

 private:
  template <class Action>
  void attempt(const Action& action) {
    reader_.diagnostics.attempt(action);
  }

  static std::uint32_t position_of(const char* noun, const std::string& name, const ConfigNode& entry,
                                   const std::vector<std::string>& names, const char* where_none = "") {
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      entry.fail(
          fmt::format("there is no {} {}{}", noun, quote(name), names.empty() ? where_none : suggestion(name, names)));
    return static_cast<std::uint32_t>(found - names.begin());
  }

  std::uint32_t read_shortest(const ConfigNode& list) {
    std::vector<std::uint32_t> stations;
    for (const ConfigNode& item : list.items()) {
      stations.push_back(position_of("station", item.text(), item, station_names_));
      if (std::ranges::count(stations, stations.back()) > 1) item.fail(quote(item.text()) + " is listed twice");
    }
    std::vector<Destination>& all = network_.destinations;
    const auto index = std::ranges::find(all, stations, &Destination::stations) - all.begin();
    if (index == std::ssize(all)) all.push_back({stations});
    return static_cast<std::uint32_t>(index);
  }

  Signal read_repeating(const ConfigNode& entry, const PointColumn& column) {
    Signal signal{read_signal(reader_, entry, time_column(), column).first};
    signal.period = read_period(reader_, entry, signal.function);
    if (signal.period > 0 &&
        signal.period <
            1e-9 * std::max(std::abs(span_.start), std::abs(span_.start - signal.function.breakpoints.front())))
      entry["repeat"].fail("is lost in the rounding of times this large; count time from 0");
    return signal;
  }

  Signal read_rate(const ConfigNode& entry, double until) {
    if (!entry.is(Json::Type::object)) return Signal::steady(reader_.number(entry));
    Signal rate = read_repeating(entry, rate_column());
    const std::vector<double>& times = rate.function.breakpoints;
    for (std::size_t i = 0; i < times.size(); ++i) {
      for (int k = 0; k < 32; ++k) {
        const double t = std::lerp(times[i], times[std::min(i + 1, times.size() - 1)], k / 32.0);
        if (rate.function(t) < 0)
          entry.fail(fmt::format("must not be negative, but is {} at t = {}", rounded_text(rate.function(t)),
                                 rounded_text(t)));
      }
    }
    // The search for the next arrival goes through the pieces one by one, and cannot be interrupted.
    constexpr double max_pieces = 1e8;
    const double length = std::min(until, span_.stop) - span_.start;
    if (rate.period > 0 && std::isfinite(length) &&
        length / rate.period * static_cast<double>(times.size()) > max_pieces)
      entry["repeat"].fail("makes the rate change more than " + rounded_text(max_pieces) +
                           " times in the run, which is the limit");
    return without_closing_point(std::move(rate));
  }

  Signal read_roster(const ConfigNode& entry, const PointColumn& column) {
    if (!entry.is(Json::Type::object)) return Signal::steady(reader_.number(entry));
    Signal roster = read_repeating(entry, column);
    for (const Piecewise::Piece& piece : roster.function.pieces) {
      const double count = piece.coefficients.front();
      if (count < 0 || count != std::floor(count))
        entry.fail(fmt::format("must be a whole number, at least 0, but is {} at t = {}", count, piece.origin));
    }
    return without_closing_point(std::move(roster));
  }

  void read_stream(const ConfigNode& entry, Source& source) {
    if (entry["class"]) {
      check_user_name(entry["class"].text(), entry["class"]);
      source.customer_class = declare_class(entry["class"].text(), network_.classes);
      source.purpose += "." + entry["class"].text();
    }
    source.priority = reader_.number(entry["priority"]);
    if (entry["interval"]) {
      source.interval = read_nonnegative_distribution(reader_, entry["interval"]);
      if (!(source.interval->mean() > 0)) entry["interval"].fail("must be above 0, or everyone would arrive at once");
    } else {
      source.rate = read_rate(entry["rate"], source.until);
    }
    source.batch = read_nonnegative_distribution(reader_, entry["batch"]);
    if (source.batch.is_constant() && source.batch.mean() != std::floor(source.batch.mean()))
      entry["batch"].fail("must be a whole number");
  }

  Source read_source(const ConfigNode& entry) {
    Source source;
    const ConfigNode to = entry["to"];
    source.destination = to.is(Json::Type::object) ? read_shortest(to["shortest"])
                                                   : position_of("station", to.text(), to, station_names_);
    source.customer_class = unclassified;
    source.until = reader_.number_or(entry["until"], infinity);
    source.purpose = entry["file"] ? "log" : "arrivals";
    for (const std::uint32_t station : network_.destinations[source.destination].stations)
      source.purpose += "." + station_names_[station];
    if (entry["file"]) {
      source.log = read_arrival_log(reader_, entry, scenario_, network_.classes);
      source.until = std::min(source.until, source.log.back().time);
    } else {
      read_stream(entry, source);
    }
    while (std::ranges::count(network_.sources, source.purpose, &Source::purpose) > 0) source.purpose += "'";
    return source;
  }

  /// Gives each stream, and each row of a log, its rank and its final `ClassId`.
  void classify_arrivals() {
    const auto for_each_kind = [&](const auto& visit) {
      for (Source& source : network_.sources) {
        if (source.log.empty()) visit(source);
        std::ranges::for_each(source.log, visit);
      }
    };
    std::vector<double> levels;
    for_each_kind([&](const auto& each) { levels.push_back(each.priority); });
    sort_and_drop_repeats(levels);
    if (levels.size() > max_logged_priorities + network_.sources.size())
      section_["arrivals"].fail(
          fmt::format("have {} different priorities, and the limit is {}", levels.size(), max_logged_priorities));
    network_.rank_count = static_cast<std::uint32_t>(levels.size());
    for_each_kind([&](auto& each) {
      each.rank = static_cast<std::uint32_t>(std::ranges::lower_bound(levels, each.priority) - levels.begin());
      each.customer_class = std::min(each.customer_class, network_.no_class());
    });
  }

  void add_resource(const ConfigNode& entry) {
    Resource& resource = network_.resources.emplace_back(Resource{entry.key()});
    attempt([&] {
      check_user_name(entry.key(), entry);
      if (section_["stations"].has(entry.key()))
        entry.fail(quote(entry.key()) + " is already a station; choose another name");
      resource.count = read_roster(entry, count_column());
    });
  }

  template <class Value, class Read>
  void read_by_class(const ConfigNode& entry, ByClass<Value>& values, const Read& read_one) {
    if (!entry.has("by_class") || !entry["by_class"].is(Json::Type::object)) {
      values.values.front() = read_one(entry);
      return;
    }
    if (entry.json().keys().size() > 1)
      entry.fail("'by_class' takes no other key beside it; put that under each class");
    if (!knows_classes_) return;
    values.values.resize(network_.classes.size() + 1);
    for (const ConfigNode& item : entry["by_class"].items()) {
      attempt([&] {
        const ClassId id = position_of("class", item.key(), item, network_.classes, "; give the arrivals a 'class'");
        values.values[id] = read_one(item);
      });
    }
  }

  std::optional<Distribution> read_patience(const ConfigNode& entry) {
    if (entry.is(Json::Type::string) && entry.json().text() == "never" && !scenario_["parameters"].has("never"))
      return {};
    return read_nonnegative_distribution(reader_, entry);
  }

  Routes read_routes(const ConfigNode& entry) {
    Routes routes{.destinations = {}, .probabilities = {}, .choice = {}};
    std::optional<std::uint32_t> for_the_rest;
    for (const ConfigNode& route : entry.items()) {
      if (route.key() == "shortest" && route.is(Json::Type::array)) {
        for_the_rest = read_shortest(route);
        continue;
      }
      if (route.is(Json::Type::array) || route.is(Json::Type::object))
        route.fail("expected a probability, found " + describe(route.json()) +
                   suggestion(route.key(), {"shortest", "by_class"}));
      routes.destinations.push_back(position_of("station", route.key(), route, station_names_));
      routes.probabilities.push_back(reader_.number(route));
    }
    const double total = std::accumulate(routes.probabilities.begin(), routes.probabilities.end(), 0.0);
    if (total > 1 + 1e-9)
      entry.fail("the probabilities add up to " + rounded_text(total, 10) + ", which is more than 1");
    routes.probabilities.push_back(total < 1 - 1e-9 ? 1 - total : 0);
    if (for_the_rest) {
      if (routes.probabilities.back() == 0)
        entry["shortest"].fail(
            "gets nobody, since the probabilities beside it add up to 1; lower them, or set them to null");
      routes.destinations.push_back(*for_the_rest);
      routes.probabilities.push_back(0);
    }
    routes.choice = WeightedChoice(routes.probabilities);
    routes.is_certain = std::all_of(routes.probabilities.begin() + 1, routes.probabilities.end(),
                                    [](double probability) { return probability == 0; });
    return routes;
  }

  void read_needs(const ConfigNode& needs, Station& station) {
    for (const ConfigNode& need : needs.items()) {
      const std::uint32_t resource =
          position_of("resource", need.key(), need, names_of(network_.resources), "; declare it in model.resources");
      if (const double amount = reader_.number(need); amount > 0) station.needs.push_back({resource, amount});
    }
  }

  Failures read_failures(const ConfigNode& entry) {
    Failures failures{read_nonnegative_distribution(reader_, entry["up"]),
                      read_nonnegative_distribution(reader_, entry["repair"])};
    if (!(failures.up.mean() > 0)) entry["up"].fail("must be above 0, or the server would never work");
    return failures;
  }

  static void read_order_of_service(const ConfigNode& entry, Station& station) {
    const std::string usual = entry.has("needs") ? "priority" : "fifo";
    const std::string discipline = entry["discipline"] ? entry["discipline"].text() : usual;
    if (discipline == "lifo") station.discipline = Station::Discipline::lifo;
    if (discipline == "priority") station.discipline = Station::Discipline::priority;
    const ConfigNode preempt = entry["preempt"];
    if (!preempt) return;
    if (discipline != "priority") preempt.fail(R"(needs "discipline": "priority")");
    if (entry.has("batch")) preempt.fail("does not go with 'batch'; remove one of them");
    station.preemption = preempt.text() == "resume" ? Station::Preemption::resume : Station::Preemption::restart;
  }

  Station read_station(const ConfigNode& entry) {
    Station station;
    station.name = entry.key();
    const auto with = [&](const char* key, const auto& use) {
      attempt([&] {
        if (const ConfigNode part = entry[key]) use(part);
      });
    };
    attempt([&] { check_user_name(station.name, entry); });
    with("service", [&](const ConfigNode& part) {
      read_by_class(part, station.service,
                    [&](const ConfigNode& one) { return read_nonnegative_distribution(reader_, one); });
    });
    with("patience", [&](const ConfigNode& part) {
      read_by_class(part, station.patience, [&](const ConfigNode& one) { return read_patience(one); });
    });
    with("servers", [&](const ConfigNode& part) { station.servers = read_roster(part, servers_column()); });
    with("capacity", [&](const ConfigNode& part) { station.capacity = reader_.number(part); });
    with("when_full",
         [&](const ConfigNode& part) { station.holds_back = part.text() == "wait" && entry.has("capacity"); });
    with("wait_target", [&](const ConfigNode& part) { station.wait_target = reader_.number(part); });
    with("needs", [&](const ConfigNode& part) { read_needs(part, station); });
    with("failures", [&](const ConfigNode& part) { station.failures = read_failures(part); });
    with("batch", [&](const ConfigNode& part) {
      station.batch_size = reader_.number(part["size"]);
      station.max_batch_wait = reader_.number_or(part["max_wait"], infinity);
    });
    with("routes", [&](const ConfigNode& part) {
      read_by_class(part, station.routes, [&](const ConfigNode& one) { return read_routes(one); });
    });
    attempt([&] { read_order_of_service(entry, station); });
    return station;
  }

  void mark_stations() {
    for (Destination& destination : network_.destinations) {
      destination.holds_back =
          std::ranges::any_of(destination.stations, [&](std::uint32_t i) { return network_.stations[i].holds_back; });
    }
    for (Station& station : network_.stations) {
      for (const Routes& routes : station.routes.values) {
        for (const std::uint32_t next : routes.destinations)
          station.may_hold = station.may_hold || network_.destinations[next].holds_back;
      }
      station.is_plain = !station.holds_back && !station.may_hold && station.needs.empty() && !station.failures &&
                         station.batch_size == 1 && station.preemption == Station::Preemption::none;
    }
  }

  ObservationWindow read_window(const ConfigNode& entry) {
    check_user_name(entry.key(), entry);
    if (std::ranges::count(network_.classes, entry.key()) > 0)
      entry.fail(quote(entry.key()) + " is already a class; choose another name");
    ObservationWindow window{entry.key(), reader_.number(entry["from"]), reader_.number(entry["to"])};
    if (window.to <= window.from) entry["to"].fail("must be after 'from'");
    if (window.from >= span_.stop || window.to <= span_.start)
      entry.fail("lies outside the run, from time.start to time.stop");
    return window;
  }

  void read_warmup(const ConfigNode& entry) {
    if (entry.is(Json::Type::string) && lowercase(entry.json().text()) == "auto") {
      if (std::isinf(span_.stop)) entry.fail("\"auto\" needs time.stop");
      return;
    }
    const double warmup = reader_.number(entry);
    if (warmup > 0 && span_.start + warmup >= span_.stop)
      entry.fail("lasts the whole run, so nothing would be measured; shorten it, or give a later time.stop");
    network_.warmup = warmup;
  }

  BuildContext& reader_;
  ConfigNode scenario_;
  ConfigNode section_;
  TimeSpan span_;
  std::vector<std::string> station_names_;
  QueueNetwork network_;
  bool knows_classes_ = false;
};

}  // namespace

ClassId declare_class(const std::string& name, std::vector<std::string>& classes) {
  const auto id = static_cast<ClassId>(std::ranges::find(classes, name) - classes.begin());
  if (id == classes.size()) classes.push_back(name);
  return id;
}

QueueNetwork read_network(BuildContext& reader, const ConfigNode& scenario, const TimeSpan& span) {
  QueueNetwork network = NetworkReader(reader, scenario, span).read();
  if (reader.diagnostics.empty()) check_network(reader, scenario, network, span);
  return network;
}

}  // namespace simrun::models::queue
