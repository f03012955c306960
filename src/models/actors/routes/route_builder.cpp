#include "models/actors/routes/route_builder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "models/actors/routes/logged_times.hpp"

namespace simrun::models::actors {
namespace {

constexpr double max_actors = 1e5;
constexpr double max_ticks = 1e9;
constexpr double day = 86400;

FieldSchema one_or_each(const std::string& name, const Dimension& dimension, std::string help) {
  return field::one_of(name,
                       {field::value("", dimension, "").between(0),
                        field::list("", field::value("", dimension, "").between(0), "").between(1)},
                       std::move(help));
}

/// A value for each waypoint. A single one stands for them all.
std::vector<double> read_each(BuildContext& reader, const ConfigNode& entry, const Waypoints& points,
                              const std::string& name) {
  std::vector<double> values;
  if (!entry.is(Json::Type::array)) values.assign(points.size(), reader.number(entry));
  for (const ConfigNode& item : entry.items()) values.push_back(reader.number(item));
  if (values.size() != points.size())
    entry.fail(fmt::format("has {} value{}, but actor {} has {} waypoint{}; give one for each", values.size(),
                           values.size() == 1 ? "" : "s", quote(name), points.size(), points.size() == 1 ? "" : "s"));
  return values;
}

/// The waypoints, with their waits and with either times or speeds. The scenario overrides the file.
Waypoints read_route(BuildContext& reader, const ConfigNode& entry, ReferenceFrame frame, const TimeSpan& span) {
  const std::string& name = entry["name"].text();
  Waypoints points = read_waypoints(reader, entry, "waypoints", frame, "actor " + quote(name) + ", waypoint");
  if (points.rings.size() > 1) entry["file"].fail("its polygon has holes or several parts; give one ring");
  const bool has_unix_times = !points.times.empty() && points.times.front() >= 1e9 && points.times.front() < 1e10;
  points.are_dated = points.are_dated || (has_unix_times && span.start < 1e9);
  if (entry["speed"] && entry["times"]) entry["times"].fail("does not go with 'speed'; remove one of them");
  if (entry["wait"]) {
    points.waits = read_each(reader, entry["wait"], points, name);
    if (!entry["wait"].is(Json::Type::array) && points.size() > 1) points.waits.front() = points.waits.back() = 0;
    if (!entry["wait"].is(Json::Type::array) && points.size() == 2 && reader.number(entry["wait"]) > 0) {
      entry["wait"].fail(
          fmt::format("one value is a wait at each waypoint between the first and the last, and actor {} "
                      "has none; give a list with one for each waypoint, or a late 'start'",
                      quote(name)));
    }
  }
  points.waits.resize(points.size());
  const auto is_missing = [](double time) { return std::isnan(time); };
  if (entry["speed"] || entry["times"] || std::ranges::all_of(points.times, is_missing) || points.size() == 1) {
    points.times = entry["times"] ? read_each(reader, entry["times"], points, name) : std::vector<double>{};
    points.are_dated = false;
  }
  if (entry["speed"]) points.speeds = read_each(reader, entry["speed"], points, name);
  if (points.are_dated) mend_logged_times(reader, entry["file"], frame, points);
  if (const auto gap = std::ranges::find_if(points.times, is_missing); gap != points.times.end())
    points.fail(static_cast<std::size_t>(gap - points.times.begin()),
                "has no time, though others have; add one, or give the actor a 'speed'");
  if (points.size() > 1 && points.times.empty() && points.speeds.empty()) {
    if (!entry.keys_are_known()) throw InputError();
    entry.fail(fmt::format("actor {} needs 'speed' or 'times'{}", quote(name),
                           entry["file"] ? ", because its file gives neither" : ""));
  }
  return points;
}

/// Keeps a sum such as 0.1 + 0.2 on the decimal clock.
double tidied(double time) {
  const double decimal = std::round(time * 1e9) / 1e9;
  return same_instant(time, decimal) ? decimal : time;
}

/// Lays legs end to end.
class RouteBuilder {
 public:
  /// `offset` is added to the times, or is the time of the first waypoint if there are none.
  RouteBuilder(ReferenceFrame frame, const Waypoints& points, double offset, Actor& actor)
      : frame_(frame), points_(points), offset_(offset), actor_(actor) {}

  void build() {
    actor_.legs.push_back({.from = points_.positions.front(), .to = points_.positions.front()});
    arrive(0, points_.times.empty() ? offset_ : timetabled(0));
    for (std::size_t i = 1; i < points_.size(); ++i) travel_to(i);
    if (actor_.legs.size() == 1 || actor_.legs.back().start < now_) add(standing());
  }

 private:
  double timetabled(std::size_t i) const { return tidied(points_.times[i] + offset_); }

  RouteLeg standing() const {
    const RouteLeg& last = actor_.legs.back();
    return {
        .start = now_, .from = last.to, .to = last.to, .azimuth = azimuth_, .travelled = last.travelled + last.length};
  }

  void add(const RouteLeg& leg) {
    actor_.legs.back().end = leg.start;
    actor_.legs.push_back(leg);
  }

  void arrive(std::size_t i, double time) {
    now_ = time;
    actor_.arrivals.push_back(time);
    if (actor_.legs.back().length > 0) add(standing());
    if (points_.waits[i] < 0) points_.fail(i, "the wait is negative");
    if (!std::isfinite(time)) points_.fail(i, "would never be reached at so low a speed");
    now_ = tidied(time + points_.waits[i]);
  }

  void travel_to(std::size_t i) {
    RouteLeg leg = standing();
    leg.to = points_.positions[i];
    const Course course = course_between(frame_, leg.from, leg.to);
    leg.ground = course.length;
    leg.length = norm({leg.ground, 0, leg.to[2] - leg.from[2]});
    const double arrival = points_.times.empty() ? pace_by_speeds(i, leg) : pace_by_times(i, leg);
    if (leg.ground > 0) {
      leg.azimuth = course.first_azimuth;
      azimuth_ = course.last_azimuth;
      // An actor faces the way that it will first go.
      for (std::size_t k = 0; !has_direction_ && k < actor_.legs.size(); ++k) actor_.legs[k].azimuth = leg.azimuth;
      has_direction_ = true;
    }
    if (actor_.legs.back().start == now_ && actor_.legs.back().length == 0) actor_.legs.pop_back();
    add(leg);
    arrive(i, arrival);
  }

  /// Both set the leg's speed, and give the time of its end.
  double pace_by_speeds(std::size_t i, RouteLeg& leg) const {
    const double first = points_.speeds[i - 1];
    const double last = points_.speeds[i];
    if (!(first >= 0 && last >= 0)) points_.fail(first >= 0 ? i : i - 1, "the speed is missing or negative");
    if (leg.length == 0) return now_;
    if (first + last == 0) {
      points_.fail(i,
                   fmt::format("the speed is zero with {} m to go from the waypoint before, so it would never arrive",
                               rounded_text(leg.length)));
    }
    const double duration = 2 * leg.length / (first + last);
    leg.speed = first;
    leg.acceleration = (last - first) / duration;
    return std::max(now_, tidied(now_ + duration));
  }

  double pace_by_times(std::size_t i, RouteLeg& leg) const {
    const double arrival = timetabled(i);
    if (points_.times[i] < points_.times[i - 1]) {
      points_.fail(i,
                   fmt::format("times must increase, but this one goes backward, {} s from that of the waypoint before",
                               rounded_text(points_.times[i - 1] - points_.times[i])));
    }
    if (arrival < now_)
      points_.fail(i, fmt::format("its time is {} s before the wait at the waypoint before is over",
                                  rounded_text(now_ - arrival)));
    if (leg.length == 0) return arrival;
    if (arrival == now_) {
      points_.fail(i,
                   fmt::format("times must increase, but this one leaves no time for the {} m from the waypoint before",
                               rounded_text(leg.length)));
    }
    leg.speed = leg.length / (arrival - now_);
    return arrival;
  }

  ReferenceFrame frame_;
  const Waypoints& points_;
  double offset_;
  Actor& actor_;
  double now_ = 0;
  double azimuth_ = 0;
  bool has_direction_ = false;
};

/// Dates are counted from the earliest of any actor that has no `start` of its own, so that recordings stay in step.
/// A double holds a date only to a microsecond.
void count_from(double date, Waypoints& points) {
  for (double& time : points.times) time = std::round((time - date) * 1e6) / 1e6;
}

void count_from_first_date(BuildContext& reader, const ConfigNode& entry, double earliest_date, Waypoints& points) {
  if (!reader.first_date) reader.first_date = points.times.front() - reader.number(entry["start"]);
  count_from(entry["start"] ? points.times.front() : earliest_date, points);
  if (points.times.front() <= day) return;
  reader.warn("far_apart", entry["file"],
              fmt::format(R"(starts {} days after another actor's file; to set off together, write "start": 0)",
                          rounded_text(points.times.front() / day, 3)));
}

void set_presence(const ConfigNode& entry, const Waypoints& points, Actor& actor) {
  actor.is_presence_assumed = !entry.given() && points.size() > 1;
  actor.is_recorded = points.are_dated;
  if (entry.text() == "always") return;
  actor.appears = actor.arrivals.front();
  actor.disappears = actor.finish_time();
}

void check_step(const ConfigNode& entry, const Actor& actor, const TimeSpan& span) {
  const double end = std::min(span.stop, actor.finish_time());
  if ((end - span.start) / actor.step > max_ticks) {
    entry["step"].fail(
        fmt::format("actor {} would take {} steps to reach t = {} s, and the limit is {}; give it a longer "
                    "step, or check its speed or times",
                    quote(actor.name), rounded_text((end - span.start) / actor.step, 3), rounded_text(end),
                    rounded_text(max_ticks)));
  }
  if (actor.step < 256 * epsilon * std::abs(span.start))
    entry["step"].fail("is lost in the rounding of times this large; count time from 0");
}

}  // namespace

FieldSchema actors_field() {
  const FieldSchemas name{field::text("name", "Its name, in the table and in results.").required()};
  const FieldSchemas motion{
      one_or_each("speed", dimensions::speed,
                  "One speed, or a list with one at each waypoint, between which the acceleration is steady."),
      field::list("times", field::value("", dimensions::time, ""), "In place of speed: when it reaches each waypoint."),
      one_or_each("wait", dimensions::time,
                  "How long it stays at each waypoint between the first and the last, or a list for all of them."),
      field::value("start", dimensions::time, "When it sets off; times count from this. By default, time.start."),
      field::value("step", dimensions::time, "The longest time between its updates.").positive().with_default(0.1),
      field::choice("present", {"always", "while_moving"},
                    "Whether it is there before it sets off and after it finishes.")
          .with_default("always"),
  };
  const FieldSchemas listed{
      field::list("waypoints", field::vector("", std::nullopt, 2, 3, ""),
                  "Each is [latitude, longitude] or [x, y], and then the altitude if it is not 0.")
          .between(1)
          .required()};
  const FieldSchemas forms{
      field::object("", name + listed + motion, "").marked_by("waypoints"),
      field::object("", name + positions_file_fields("Its waypoints: GPX, GeoJSON, or a table such as CSV.") + motion,
                    "")
          .marked_by("file")};
  return field::list("actors", field::one_of("", forms, ""), "The cars, ships, aircraft and stations.")
      .between(1, max_actors)
      .required()
      .with_sample(
          R"([{"name": "car", "waypoints": [[48.8584, 2.2945], [48.8606, 2.3376]], "speed": "30 km/h", "step": 10}])");
}

std::vector<Actor> read_actors(BuildContext& reader, const ConfigNode& list, ReferenceFrame frame,
                               const TimeSpan& span) {
  const std::vector<ConfigNode> entries = list.items();
  std::vector<Actor> actors(entries.size());
  std::vector<Waypoints> itineraries(entries.size());
  double earliest_date = infinity;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    reader.diagnostics.attempt([&] {
      actors[i].name = entries[i]["name"].text();
      itineraries[i] = read_route(reader, entries[i], frame, span);
      if (itineraries[i].are_dated && !entries[i]["start"])
        earliest_date = std::min(earliest_date, itineraries[i].times.front());
    });
  }
  if (std::isfinite(earliest_date)) reader.first_date = earliest_date - span.start;
  // With nobody on the move, a run that has a stop is meant to last until then.
  const auto only_stands = [](const Waypoints& points) { return points.size() == 1 && points.waits.front() == 0; };
  if (std::isfinite(span.stop) && std::ranges::all_of(itineraries, only_stands)) {
    for (Waypoints& points : itineraries) points.waits.front() = infinity;
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const ConfigNode& entry = entries[i];
    Waypoints points = std::move(itineraries[i]);
    if (points.size() == 0) continue;
    reader.diagnostics.attempt([&] {
      if (points.are_dated) count_from_first_date(reader, entry, earliest_date, points);
      const bool are_on_the_clock = !points.times.empty() && !points.are_dated;
      actors[i].step = reader.number(entry["step"]);
      RouteBuilder(frame, points, reader.number_or(entry["start"], are_on_the_clock ? 0 : span.start), actors[i])
          .build();
      check_step(entry, actors[i], span);
      set_presence(entry["present"], points, actors[i]);
    });
  }
  return actors;
}

}  // namespace simrun::models::actors
