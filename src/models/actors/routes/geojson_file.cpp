#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "core/text.hpp"
#include "models/actors/routes/map_files.hpp"
#include "scenario/json/json_reader.hpp"
#include "scenario/tables/iso_time.hpp"

namespace simrun::models::actors {
namespace {

using Type = Json::Type;

[[noreturn]] void fail(const Json& json, const std::string& message) {
  throw InputError(Diagnostic{json.location, "", message});
}

/// Null if it is absent.
const Json& member(const Json& object, const std::string& key) {
  static const Json absent;
  const Json* found = object.find(key);
  return found != nullptr ? *found : absent;
}

/// The positions in lists of any depth, in order.
void add_positions(const Json& json, Waypoints& points) {
  const std::vector<Json>& items = json.items();
  if (json.is(Type::array) && (items.empty() || items.front().is(Type::array))) {
    for (const Json& item : items) add_positions(item, points);
    return;
  }
  const auto is_number = [&](std::size_t k) { return k < items.size() && items[k].is(Type::number); };
  if (!json.is(Type::array) || !is_number(0) || !is_number(1) ||
      (items.size() > 2 && !is_number(2) && !items[2].is(Type::null)))
    fail(json,
         "expected the numbers [longitude, latitude] or [longitude, latitude, altitude], found " + describe(json));
  points.positions.push_back({items[1].number(), items[0].number(), is_number(2) ? items[2].number() : not_a_number});
  points.locations.push_back(json.location);
}

/// The first ring of a polygon is its outside, and the others are holes.
void add_rings(const Json& polygon, Waypoints& points) {
  if (!polygon.is(Type::array)) fail(polygon, "expected a list of rings, found " + describe(polygon));
  for (const Json& ring : polygon.items()) {
    add_positions(ring, points);
    points.rings.push_back({points.size(), &ring != polygon.items().data()});
  }
}

void add_times(const Json& json, Waypoints& points) {
  if (json.is(Type::array)) {
    for (const Json& item : json.items()) add_times(item, points);
    return;
  }
  const bool is_date = json.is(Type::string);
  const auto time = is_date ? parse_iso_time(trimmed(json.text())) : json.number();
  if (!time || (!is_date && !json.is(Type::number)))
    fail(json, "expected seconds, or a time such as \"2024-05-01T14:30:00Z\", found " + describe(json));
  if (!points.times.empty() && is_date != points.are_dated) fail(json, "the times mix dates and numbers");
  points.are_dated = is_date;
  points.times.push_back(*time);
}

/// The format has no place for times, so these are the places that converters from GPX use.
void read_times(const Json& properties, Waypoints& points) {
  for (const Json* times :
       {&member(properties, "coordTimes"), &member(member(properties, "coordinateProperties"), "times"),
        &member(properties, "times")}) {
    if (!times->is(Type::array)) continue;
    add_times(*times, points);
    if (points.times.size() == points.size()) return;
    fail(*times, fmt::format("there are {} times for {} positions", points.times.size(), points.size()));
  }
  const auto time = points.size() == 1 ? parse_iso_time(member(properties, "time").text()) : std::nullopt;
  points.are_dated = time.has_value();
  points.times.assign(points.size(), time.value_or(not_a_number));
}

void add_tracks(const Json& json, const Json& properties, std::vector<MapTrack>& tracks) {
  const std::string type = lowercase(trimmed(member(json, "type").text()));
  if (type == "featurecollection" || type == "geometrycollection") {
    for (const Json& item : member(json, type == "featurecollection" ? "features" : "geometries").items())
      add_tracks(item, properties, tracks);
    return;
  }
  if (type == "feature") {
    if (!member(json, "geometry").is(Type::null))
      add_tracks(member(json, "geometry"), member(json, "properties"), tracks);
    return;
  }
  const Json& coordinates = member(json, "coordinates");
  const bool is_area = type.ends_with("polygon");
  if (!coordinates.is(Type::array) || !(is_area || type.ends_with("point") || type.ends_with("linestring")))
    fail(json, "this is not GeoJSON: expected a FeatureCollection, a Feature, or a geometry with 'coordinates'");
  MapTrack track{member(properties, "name").text(),
                 type == "point" ? MapTrack::Kind::one_mark : MapTrack::Kind::recorded};
  track.points.is_geojson = type != "point";
  const std::vector<Json>& parts = coordinates.items();
  // A bare list of corners stands for its one ring.
  const bool has_rings = is_area && !parts.empty() && !parts[0].items().empty() && parts[0].items()[0].is(Type::array);
  if (has_rings) {
    for (const Json& polygon : type == "polygon" ? std::span(&coordinates, 1) : std::span(parts))
      add_rings(polygon, track.points);
  } else {
    add_positions(coordinates, track.points);
  }
  read_times(properties, track.points);
  tracks.push_back(std::move(track));
}

void refuse_projection(const Json& root) {
  const Json& name = member(member(member(root, "crs"), "properties"), "name");
  const auto is_named = [&](const char* code) { return name.text().ends_with(code); };
  if (name.is(Type::string) && std::ranges::none_of(std::array{"CRS84", "CRS84h", "4326", "4979"}, is_named))
    fail(name, "the coordinates are in " + quote(name.text()) + "; save the file in WGS 84 (EPSG:4326)");
}

}  // namespace

std::vector<MapTrack> parse_geojson(const std::string& text, const std::string& file) {
  const Json root = parse_json(text, file);
  refuse_projection(root);
  std::vector<MapTrack> tracks;
  add_tracks(root, Json(), tracks);
  return tracks;
}

}  // namespace simrun::models::actors
