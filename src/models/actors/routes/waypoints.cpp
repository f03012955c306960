#include "models/actors/routes/waypoints.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "models/actors/routes/map_files.hpp"
#include "scenario/tables/signal_reader.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::models::actors {
namespace {

/// Undoes the conversion of "42.3 deg", to the last digit.
double in_degrees(double radians) {
  const double degrees = radians / degree;
  const double decimal = std::round(degrees * 1e11) / 1e11;
  return std::abs(degrees - decimal) <= 4 * epsilon * std::abs(degrees) ? decimal : degrees;
}

double read_degrees(BuildContext& reader, const ConfigNode& entry) {
  if (entry.is(Json::Type::number)) return reader.number(entry);
  const TypedExpr term = reader.value(entry);
  if (!term.has_units) return reader.number(entry);
  // A sum of degrees with a unit and without one would be neither degrees nor radians.
  const std::string& text = entry.json().text();
  if (term.dimension != dimensions::none || !(parse_quantity(text) || is_identifier(trimmed(text))))
    entry.fail("latitude and longitude are plain numbers of degrees, but this is " + quote(text) +
               R"(; for metres, write "frame": "local" in the model)");
  return in_degrees(reader.number(entry));
}

Waypoints listed_positions(BuildContext& reader, const std::vector<ConfigNode>& items, ReferenceFrame frame) {
  Waypoints points;
  for (const ConfigNode& item : items) {
    const std::vector<ConfigNode> numbers = item.items();
    GeodeticPosition& position = points.positions.emplace_back();
    for (std::size_t k = 0; k < numbers.size(); ++k) {
      position[k] =
          frame == ReferenceFrame::globe && k < 2
              ? read_degrees(reader, numbers[k])
              : reader.bound(numbers[k], {.dimension = dimensions::length}, k < 2 ? "x and y" : "an altitude");
    }
    points.locations.push_back(item.location());
  }
  return points;
}

std::vector<PointColumn> table_columns(ReferenceFrame frame) {
  const bool is_globe = frame == ReferenceFrame::globe;
  return {
      is_globe ? PointColumn{"", {"lat", "latitude"}, dimensions::none} : PointColumn{"", {"x"}, dimensions::length},
      is_globe ? PointColumn{"", {"lon", "longitude", "lng", "long"}, dimensions::none}
               : PointColumn{"", {"y"}, dimensions::length},
      {"", {"alt", "altitude", "ele", "elevation", "height", "z"}, dimensions::length},
      {"", {"t", "time", "timestamp", "datetime"}, dimensions::time},
      {"", {"speed"}, dimensions::speed},
      {"", {"wait"}, dimensions::time}};
}

Waypoints table_positions(BuildContext& reader, const ConfigNode& entry, const std::string& path,
                          ReferenceFrame frame) {
  constexpr std::size_t wait_column = 5;
  const auto blank = [](std::size_t column, const std::string& cell) -> std::optional<double> {
    if (!is_gap(cell) || column < 2) return std::nullopt;
    return column == wait_column ? 0 : not_a_number;
  };
  DataTable table = read_data_columns(reader, entry, table_columns(frame), {.required = 2, .special = blank});
  Waypoints points;
  const auto file = std::make_shared<const std::string>(path);
  for (std::size_t row = 0; row < table.lines.size(); ++row) {
    GeodeticPosition& position = points.positions.emplace_back();
    for (std::size_t k = 0; k < position.size(); ++k) {
      const DataColumn& column = table.columns[k];
      if (column.values.empty()) continue;
      position[k] =
          frame == ReferenceFrame::globe && k < 2 && column.unit ? in_degrees(column.values[row]) : column.values[row];
    }
    points.locations.push_back({file, table.lines[row]});
  }
  points.times = std::move(table.columns[3].values);
  points.speeds = std::move(table.columns[4].values);
  points.waits = std::move(table.columns[wait_column].values);
  const std::optional<double> first_date = table.columns[3].first_date;
  for (double& time : points.times) time += first_date.value_or(0);
  points.are_dated = first_date.has_value();
  return points;
}

/// Adds a track through all the single marks, in their order.
void join_marks(std::vector<MapTrack>& tracks) {
  MapTrack joined{"", MapTrack::Kind::all_marks};
  for (const MapTrack& track : tracks) {
    if (track.kind != MapTrack::Kind::one_mark) continue;
    joined.points.positions.push_back(track.points.positions.front());
    joined.points.locations.push_back(track.points.locations.front());
    joined.points.times.push_back(track.points.times.front());
    joined.points.are_dated = joined.points.are_dated || track.points.are_dated;
  }
  if (joined.points.size() > 0) tracks.push_back(std::move(joined));
}

MapTrack chosen_track(std::vector<MapTrack> tracks, const ConfigNode& entry) {
  std::erase_if(tracks, [](const MapTrack& track) { return track.points.size() == 0; });
  if (tracks.empty()) entry["file"].fail("has no tracks, routes or points");
  join_marks(tracks);
  std::ranges::stable_sort(tracks, {}, &MapTrack::kind);
  const std::string& wanted = entry[entry["track"] ? "track" : "name"].text();
  const auto named = std::ranges::find(tracks, wanted, &MapTrack::name);
  if (named != tracks.end()) return std::move(*named);

  const auto count = std::ranges::count(tracks, tracks.front().kind, &MapTrack::kind);
  if (!entry["track"] && count == 1) return std::move(tracks.front());
  const double index = parse_number(wanted).value_or(-1);
  if (index >= 0 && index < static_cast<double>(count) && index == std::floor(index))
    return std::move(tracks[static_cast<std::size_t>(index)]);
  std::vector<std::string> names = names_of(tracks);
  std::erase(names, "");
  if (entry["track"]) entry["track"].fail("the file has no track " + quote(wanted) + suggestion(wanted, names));
  entry["file"].fail(fmt::format(R"(has {} tracks; pick one with "track": {}its position, from "0" to "{}")", count,
                                 names.empty() ? "" : "its name (" + listed(names, "or") + ") or ", count - 1));
}

/// A logger leaves out the altitude now and then. The last that is known stands in, or else the first.
void fill_in_altitudes(std::vector<GeodeticPosition>& positions) {
  const auto first =
      std::ranges::find_if(positions, [](const GeodeticPosition& position) { return !std::isnan(position[2]); });
  double known = first != positions.end() ? (*first)[2] : 0;
  for (GeodeticPosition& position : positions) known = position[2] = std::isnan(position[2]) ? known : position[2];
}

Waypoints file_positions(BuildContext& reader, const ConfigNode& entry, ReferenceFrame frame) {
  const std::string path = path_relative_to(entry["file"].location(), entry["file"].text());
  if (path == "-") entry["file"].fail("cannot be standard input; name a file");
  std::string text;
  try {
    text = read_text_file(path);
  } catch (const TextError& error) {
    entry["file"].fail(error.what());
  }
  if (trimmed(text).empty()) entry["file"].fail(quote(path) + " is empty");
  const bool is_json = trimmed(text).starts_with('{') || lowercase(path).ends_with("json");
  const bool is_xml = trimmed(text).starts_with('<') || (!is_json && lowercase(path).ends_with(".gpx"));
  if (!is_xml && !is_json) {
    if (entry["track"]) entry["track"].fail("a table holds one track; remove this");
    return table_positions(reader, entry, path, frame);
  }
  reader.data_files.push_back(path);
  if (frame == ReferenceFrame::local) entry["file"].fail("holds latitudes and longitudes, but the frame is local");
  if (entry["units"]) entry["units"].fail("GPX and GeoJSON have units of their own; remove this");
  if (entry["where"]) entry["where"].fail("picks the rows of a table; pick a track with 'track'");
  MapTrack track = chosen_track(is_xml ? parse_gpx(text, path) : parse_geojson(text, path), entry);

  return std::move(track.points);
}

void check_position(Waypoints& points, std::size_t i, ReferenceFrame frame, bool is_listed) {
  constexpr double farthest = 1e12;
  GeodeticPosition& position = points.positions[i];
  if (std::ranges::any_of(position, [](double x) { return std::abs(x) > farthest; }))
    points.fail(i, "a coordinate is past the limit of " + rounded_text(farthest));
  if (frame == ReferenceFrame::local) return;
  if (std::abs(position[0]) > 90) {
    points.fail(i, fmt::format("the latitude must be from -90 to 90, but is {}; are latitude and longitude swapped?{}",
                               rounded_text(position[0]), is_listed ? " The order is [latitude, longitude]" : ""));
  }
  if (position[1] < -180 || position[1] > 360)
    points.fail(i, "the longitude must be from -180 to 360, but is " + rounded_text(position[1]));
  // A polygon from 170 to 190 is not one from 170 to -170.
  if (position[1] > 180 && points.rings.empty()) position[1] -= 360;
}

}  // namespace

void Waypoints::fail(std::size_t i, const std::string& message) const {
  throw InputError(Diagnostic{locations[i], path.empty() ? "" : fmt::format("{}[{}]", path, i),
                              fmt::format("{} {}: {}", owner, i, message)});
}

FieldSchemas positions_file_fields(std::string help) {
  return {field::file("file", std::move(help)).required(),
          field::text("track", "Which track of the file, if it has several: a name, or a position from \"0\"."),
          units_field(), where_field()};
}

GeodeticPosition read_position(BuildContext& reader, const ConfigNode& entry, ReferenceFrame frame) {
  Waypoints points = listed_positions(reader, {entry}, frame);
  points.owner = entry.path() + ", point";
  check_position(points, 0, frame, true);
  return points.positions.front();
}

Waypoints read_waypoints(BuildContext& reader, const ConfigNode& entry, const std::string& key, ReferenceFrame frame,
                         std::string owner) {
  for (const char* option : {"track", "units", "where"}) {
    if (entry[option] && !entry["file"]) entry[option].fail("goes only with 'file'; remove it");
  }
  Waypoints points =
      entry["file"] ? file_positions(reader, entry, frame) : listed_positions(reader, entry[key].items(), frame);
  if (!entry["file"]) points.path = entry[key].path();
  points.owner = std::move(owner);
  fill_in_altitudes(points.positions);
  for (std::size_t i = 0; i < points.size(); ++i) check_position(points, i, frame, !entry["file"]);
  return points;
}

}  // namespace simrun::models::actors
