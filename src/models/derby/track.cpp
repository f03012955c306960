#include "models/derby/track.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "scenario/tables/signal_reader.hpp"

namespace simrun::models::derby {
namespace {

constexpr double inch = 0.0254;
constexpr double quarter_turn = std::numbers::pi / 2;

PointColumn distance_column() { return {"distance", {"s", "distance"}, dimensions::length}; }
PointColumn angle_column() { return {"angle", {"angle", "theta", "θ"}, dimensions::none}; }

Track read_preset(BuildContext& reader, const ConfigNode& entry) {
  entry["preset"].text();
  const double length = reader.number(entry["length"]);
  for (const auto& [feet, racing_inches] : {std::pair{35, 358}, {42, 442}, {49, 526}}) {
    if (std::abs(length - feet * 12 * inch) > 1e-3) continue;
    Graph& graph = reader.graph();
    return {graph, TrackShape(ramp_angles(feet * 12 * inch, 87 * inch, 41.0 / 48, 48 * inch, inch)),
            graph.constant(51 * inch), graph.constant((51 + racing_inches) * inch)};
  }
  entry["length"].fail(R"(a BestTrack is "35 ft", "42 ft" or "49 ft" long, not )" +
                       rounded_text(length / (12 * inch), 4) + " ft; describe any other track as a ramp");
}

Piecewise read_ramp(BuildContext& reader, const ConfigNode& entry) {
  const auto number = [&](const char* key) { return reader.value_or_nan(entry[key]).specialize(); };
  const double length = number("length");
  const double ramp_length = number("ramp_length");
  const double angle = number("ramp_angle");
  const double radius = number("radius");
  const double easement = number("easement");
  if (std::isnan(length + ramp_length + angle + radius + easement)) throw InputError();
  if (easement > radius * angle)
    entry["easement"].fail("is longer than the whole bend, radius*ramp_angle, which is " +
                           rounded_text(radius * angle) + " m");
  const double bend_end = ramp_length + radius * angle + easement;
  if (bend_end > length * (1 + 1e-12)) {
    entry["length"].fail("is too short: ramp_length and the bend (radius*ramp_angle + easement) come to " +
                         rounded_text(bend_end) + " m");
  }
  return ramp_angles(std::max(length, bend_end), ramp_length, angle, radius, easement);
}

/// True if between two readings the spline leaves their range by more than an inclinometer could tell, or than a
/// smooth crest or dip between them would explain.
bool overshoots(const Piecewise& spline, const Points& readings) {
  const std::vector<double>& y = readings.y;
  const double tolerance = 0.005 * (std::ranges::max(y) - std::ranges::min(y));
  for (std::size_t i = 0; i + 1 < y.size(); ++i) {
    const double rise_before = i > 0 ? y[i] - y[i - 1] : 0;
    const double fall_after = i + 2 < y.size() ? y[i + 1] - y[i + 2] : 0;
    // A parabola through even readings passes them by at most an eighth of the change beside them.
    const double crest = std::max(0.0, std::min(rise_before, fall_after)) / 6;
    const double dip = std::max(0.0, std::min(-rise_before, -fall_after)) / 6;
    const Interval range = cubic_range(spline.pieces[i + 1], readings.x[i + 1] - readings.x[i]);
    if (range.high > std::max(y[i], y[i + 1]) + crest + tolerance) return true;
    if (range.low < std::min(y[i], y[i + 1]) - dip - tolerance) return true;
  }
  return false;
}

Piecewise read_measured(BuildContext& reader, const ConfigNode& entry) {
  const Points points = read_points(reader, entry, distance_column(), angle_column(), false);
  if (points.x.size() < 2) entry.fail("needs at least two points");
  const double steepest = std::ranges::max(points.y, {}, [](double angle) { return std::abs(angle); });
  if (std::abs(steepest) >= quarter_turn) {
    entry.fail(
        fmt::format("has an angle of {0} rad, which is past the vertical; for degrees, write \"{0} deg\", or give the "
                    "column's unit",
                    rounded_text(steepest)));
  }
  const Piecewise spline = spline_between(points.x, points.y);
  return overshoots(spline, points) ? pchip_between(points.x, points.y) : spline;
}

}  // namespace

FieldSchema track_field() {
  const auto length = [](const char* name, const char* help) { return field::value(name, dimensions::length, help); };
  const FieldSchemas marks{length("start", "Where the start pin is, along the track.").required(),
                           length("finish", "Where the finish line is, along the track.").required()};
  const FieldSchemas preset{field::choice("preset", {"besttrack"}, "A make of track.").required(),
                            length("length", "Of a preset: 35 ft, 42 ft or 49 ft.").with_default("42 ft")};
  const FieldSchemas ramp{
      length("length", "Of a ramp track: its whole length, along the track.").positive().required(),
      length("ramp_length", "Of the straight slope, from the top.").between(0).required(),
      field::angle("ramp_angle", "How steeply the slope goes down.").between(0, quarter_turn).positive().required(),
      length("radius", "Of the bend.").positive().required(),
      length("easement", "The length over which the bend begins, and over which it ends.")
          .between(1e-6)
          .with_default("1 in"),
  };
  const FieldSchemas forms = FieldSchemas{field::object("", preset, "").marked_by("preset").with_shorthand("preset"),
                                          field::object("", ramp + marks, "").marked_by("ramp_angle")} +
                             points_forms(distance_column(), angle_column(), marks);
  return field::one_of("track", forms,
                       "A preset, a ramp, or a measured table of distances and angles (negative downhill).")
      .with_default(Json::object({{"preset", Json("besttrack")}}))
      .with_sample(R"({"preset": "besttrack", "length": "42 ft"})");
}

Track read_track(BuildContext& reader, const ConfigNode& entry) {
  if (entry["preset"]) return read_preset(reader, entry);
  const Piecewise angles = entry["ramp_angle"] ? read_ramp(reader, entry) : read_measured(reader, entry);
  const Expr start = reader.value(entry["start"]).expr;
  const Expr finish = reader.value(entry["finish"]).expr;
  const double last = angles.breakpoints.back();
  if (start.specialize() < angles.breakpoints.front())
    entry["start"].fail("is before the track begins, at " + rounded_text(angles.breakpoints.front()) + " m");
  if (holds(last + 1e-12 * std::abs(last) < finish))
    entry["finish"].fail("is beyond the end of the track, whose length reaches " + rounded_text(last) + " m");
  if (holds(finish <= start))
    entry["finish"].fail("must be beyond track.start, which is " + rounded_text(start.specialize()) + " m");
  if (!entry["ramp_angle"] && angles(start.specialize()) > 1e-9) {
    entry.fail(
        "starts uphill; in a measured track the angle is negative downhill, unlike ramp_angle, so change the signs");
  }
  Track track(reader.graph(), TrackShape(angles), start, finish);
  if (entry["ramp_angle"]) track.ramp_angle = reader.graph().constant(-angles(0));
  return track;
}

}  // namespace simrun::models::derby
