#include "output/tables/track_writers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "core/text.hpp"
#include "observe/element_range.hpp"
#include "output/tables/named_columns.hpp"
#include "scenario/json/json.hpp"

namespace simrun::output {
namespace {

struct TrackPoint {
  double time;
  double lat;
  double lon;
  double alt;
};

using Polyline = std::vector<TrackPoint>;

struct RecordedTrack {
  std::string name;
  Polyline fixes{};

  bool moves() const {
    const TrackPoint& first = fixes.front();
    return std::ranges::any_of(fixes, [&](const TrackPoint& fix) {
      return fix.lat != first.lat || fix.lon != first.lon || fix.alt != first.alt;
    });
  }
};

/// Sorts the rows into a track for each actor.
class TrackWriter : public Sink {
 public:
  void begin(const std::vector<ColumnInfo>& given) final {
    const std::vector<ColumnInfo> headings = with_each_element(given);
    lat_ = required_column(headings, "lat", format_);
    lon_ = required_column(headings, "lon", format_);
    time_ = required_column(headings, "t", format_);
    alt_ = column_named(headings, "alt");
    origin_ = headings[time_].origin;
    for (const std::size_t column : {time_, lat_, lon_, alt_.value_or(time_)}) {
      if (without_unit(headings[column]) == headings[column].name) continue;
      throw Error(Error::Kind::invalid_input, fmt::format("{} has units of its own; remove {} from output.units",
                                                          format_, quote(without_unit(headings[column]))));
    }
    actor_ = column_named(headings, "actor");
    for (const std::string& name : actor_ ? headings[*actor_].labels : std::vector<std::string>{})
      tracks_.push_back({name});
    if (!tracks_.empty()) return;
    actor_.reset();
    tracks_.push_back({"track"});
  }

  void label(std::size_t column, std::size_t index, std::string_view text) final {
    if (column != actor_) return;
    if (index >= tracks_.size()) tracks_.resize(index + 1);
    tracks_[index].name = text;
  }

  void row(std::span<const double> cells) final {
    const TrackPoint fix{cells[time_], cells[lat_], std::remainder(cells[lon_], 360), alt_ ? cells[*alt_] : 0};
    const double actor = actor_ ? cells[*actor_] : 0;
    if (!std::isfinite(fix.time + fix.lat + fix.lon + fix.alt + actor)) return;
    if (std::abs(fix.lat) > 90) fail("cannot hold the latitude " + rounded_text(fix.lat));
    if (++count_ > max_points)
      fail(fmt::format("is limited to {} points; ask for fewer with output.every", max_points));
    tracks_[static_cast<std::size_t>(actor)].fixes.push_back(fix);
  }

  void end() final {
    std::erase_if(tracks_, [](const RecordedTrack& track) { return track.fixes.empty(); });
    write(tracks_);
  }

 protected:
  TrackWriter(OutputFile& file, std::string format) : file_(file), format_(std::move(format)) {}

  virtual void write(const std::vector<RecordedTrack>& tracks) = 0;
  bool has_altitude() const { return alt_.has_value(); }

  OutputFile& file_;
  std::optional<double> origin_;  ///< the date of t = 0

 private:
  static constexpr std::size_t max_points = 20'000'000;

  [[noreturn]] void fail(const std::string& message) const {
    throw Error(Error::Kind::output, format_ + " " + message);
  }

  std::string format_;
  std::size_t time_ = 0;
  std::size_t lat_ = 0;
  std::size_t lon_ = 0;
  std::optional<std::size_t> alt_;
  std::optional<std::size_t> actor_;
  std::vector<RecordedTrack> tracks_;
  std::size_t count_ = 0;
};

std::string without_last_zeros(std::string decimal) {
  decimal.erase(decimal.find_last_not_of('0') + 1);
  if (decimal.ends_with('.')) decimal.pop_back();
  return decimal;
}

/// Counts from the start of 1970. Nothing for a time whose year would not have four digits.
std::string date_text(double seconds) {
  namespace chrono = std::chrono;
  if (seconds < -3e10 || seconds > 2.5e11) return "";
  const chrono::sys_time<chrono::microseconds> instant{chrono::microseconds(std::llround(seconds * 1e6))};
  const auto midnight = chrono::floor<chrono::days>(instant);
  const chrono::year_month_day date(midnight);
  const chrono::hh_mm_ss clock(instant - midnight);
  const std::string text =
      fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}", static_cast<int>(date.year()),
                  static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                  clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
  return without_last_zeros(text) + "Z";
}

/// As RFC 7946 asks. Its lines are straight in latitude and longitude, so that is how the cut is placed.
std::vector<Polyline> cut_at_antimeridian(const Polyline& whole) {
  std::vector<Polyline> parts{{whole.front()}};
  for (TrackPoint to : std::span(whole).subspan(1)) {
    const TrackPoint from = parts.back().back();
    const double edge = std::copysign(180, from.lon);
    if (std::abs(to.lon) == 180) to.lon = edge;
    if (std::abs(to.lon - from.lon) > 180) {
      const double fraction = (edge - from.lon) / (to.lon + 2 * edge - from.lon);
      TrackPoint cut{std::lerp(from.time, to.time, fraction), std::lerp(from.lat, to.lat, fraction), edge,
                     std::lerp(from.alt, to.alt, fraction)};
      if (fraction > 0) parts.back().push_back(cut);
      cut.lon = -edge;
      parts.push_back({cut});
    }
    parts.back().push_back(to);
  }
  std::erase_if(parts, [](const Polyline& part) { return part.size() < 2; });
  return parts;
}

class GeoJsonWriter final : public TrackWriter {
 public:
  explicit GeoJsonWriter(OutputFile& file) : TrackWriter(file, "GeoJSON") {}

 private:
  void write(const std::vector<RecordedTrack>& tracks) override {
    file_.write(R"({"type":"FeatureCollection","features":[)");
    for (const RecordedTrack& track : tracks) {
      file_.write(&track == tracks.data() ? "\n" : ",\n");
      file_.write(R"({"type":"Feature","properties":{"name":)" + json_string(track.name));
      track.moves() ? write_lines(cut_at_antimeridian(track.fixes)) : write_point(track.fixes.front());
      file_.write("}}");
    }
    file_.write("\n]}\n");
  }

  void write_point(const TrackPoint& fix) {
    file_.write(R"(},"geometry":{"type":"Point","coordinates":)" + position(fix));
  }

  void write_lines(const std::vector<Polyline>& parts) {
    if (origin_) {
      file_.write(R"(,"coordTimes":)");
      write_each(parts, [&](const TrackPoint& fix) { return json_string(date_text(origin_.value_or(0) + fix.time)); });
    }
    file_.write(R"(,"coordinateProperties":{"times":)");
    write_each(parts, [](const TrackPoint& fix) { return exact_text(fix.time); });
    file_.write(
        fmt::format(R"(}}}},"geometry":{{"type":"{}LineString","coordinates":)", parts.size() > 1 ? "Multi" : ""));
    write_each(parts, [&](const TrackPoint& fix) { return position(fix); });
  }

  template <class Text>
  void write_each(const std::vector<Polyline>& parts, const Text& text_of) {
    if (parts.size() > 1) file_.write("[");
    for (const Polyline& part : parts) {
      if (&part != parts.data()) file_.write(",");
      for (const TrackPoint& fix : part) file_.write((&fix == part.data() ? "[" : ",") + text_of(fix));
      file_.write("]");
    }
    if (parts.size() > 1) file_.write("]");
  }

  std::string position(const TrackPoint& fix) const {
    return fmt::format("[{},{}{}]", fix.lon + 0.0, fix.lat + 0.0, has_altitude() ? "," + exact_text(fix.alt) : "");
  }
};

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (c == '&') {
      escaped += "&amp;";
    } else if (c == '<' || c == '>') {
      escaped += c == '<' ? "&lt;" : "&gt;";
    } else {
      escaped += c;
    }
  }
  return escaped;
}

/// XML's decimals have no exponent.
std::string xml_decimal(double value, int decimals) {
  return without_last_zeros(fmt::format("{:.{}f}", value, decimals));
}

class GpxWriter final : public TrackWriter {
 public:
  explicit GpxWriter(OutputFile& file) : TrackWriter(file, "GPX") {}

 private:
  void write(const std::vector<RecordedTrack>& tracks) override {
    file_.write(R"(<?xml version="1.0" encoding="UTF-8"?>
<gpx version="1.1" creator="simrun" xmlns="http://www.topografix.com/GPX/1/1">
)");
    // The schema wants all waypoints before any track.
    for (const RecordedTrack& track : tracks) {
      if (!track.moves()) write_point("wpt", track.fixes.front(), name_element(track));
    }
    for (const RecordedTrack& track : tracks) {
      if (!track.moves()) continue;
      file_.write("<trk>" + name_element(track) + "<trkseg>\n");
      for (const TrackPoint& fix : track.fixes) write_point("trkpt", fix, time_element(fix));
      file_.write("</trkseg></trk>\n");
    }
    file_.write("</gpx>\n");
  }

  std::string time_element(const TrackPoint& fix) const {
    const std::string date = date_text(origin_.value_or(0) + fix.time);
    return date.empty() ? "" : "<time>" + date + "</time>";
  }

  static std::string name_element(const RecordedTrack& track) { return "<name>" + xml_text(track.name) + "</name>"; }

  void write_point(std::string_view tag, const TrackPoint& fix, const std::string& more) {
    const std::string lon = xml_decimal(fix.lon, 10);
    file_.write(fmt::format("<{0} lat=\"{1}\" lon=\"{2}\">{3}{4}</{0}>\n", tag, xml_decimal(fix.lat, 10),
                            lon == "180" ? "-180" : lon,
                            has_altitude() ? "<ele>" + xml_decimal(fix.alt, 5) + "</ele>" : "", more));
  }
};

}  // namespace

std::unique_ptr<Sink> make_geojson_writer(OutputFile& file) { return std::make_unique<GeoJsonWriter>(file); }
std::unique_ptr<Sink> make_gpx_writer(OutputFile& file) { return std::make_unique<GpxWriter>(file); }

}  // namespace simrun::output
