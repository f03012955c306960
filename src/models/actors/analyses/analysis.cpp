#include "models/actors/analyses/analysis.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "models/actors/analyses/geofence.hpp"

namespace simrun::models::actors {
namespace {

using Kind = PairAnalysis::Kind;

struct PairType {
  const char* name;
  Kind kind;
  double (*metric)(ReferenceFrame, const GeodeticPosition&, const GeodeticPosition&);
  const char* help;
};

constexpr auto pair_types = std::to_array<PairType>({
    {"distance", Kind::length, distance,
     "How far apart two actors are: over the ground and up, as a route is measured."},
    {"ground_distance", Kind::length, ground_distance,
     "How far apart they are over the ground, whatever their altitudes."},
    {"range", Kind::length, straight_distance, "The length of the straight line between them, as a radar sees it."},
    {"bearing", Kind::direction, bearing, "The direction from the first to the second, clockwise from north."},
    {"elevation", Kind::angle, elevation, "The angle of the second above the horizontal of the first."},
    {"line_of_sight", Kind::truth, sight_margin, "1 while the ellipsoid does not hide one from the other, and else 0."},
});

FieldSchema threshold_field(Kind kind, const std::string& name) {
  const std::string help = "Reports the times at which the value is " + name + " this.";
  return kind == Kind::angle ? field::angle(name, help).between(-full_turn / 4, full_turn / 4)
                             : field::value(name, dimensions::length, help).between(0);
}

std::size_t actor_named(const ConfigNode& entry, const std::unordered_map<std::string, std::size_t>& actors) {
  if (const auto found = actors.find(entry.text()); found != actors.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(actors.size());
  for (const auto& [name, position] : actors) names.push_back(name);
  std::ranges::sort(names);
  entry.fail("there is no actor " + quote(entry.text()) + suggestion(entry.text(), names));
}

std::shared_ptr<const Geofence> read_circle(BuildContext& reader, const ConfigNode& entry, ReferenceFrame frame,
                                            FenceLevels levels) {
  constexpr double widest = 9e6;
  const GeodeticPosition centre = read_position(reader, entry["center"], frame);
  const double radius = reader.number(entry["radius"]);
  if (frame == ReferenceFrame::globe && radius > widest)
    entry["radius"].fail("is past the limit of 9000 km; use the analysis ground_distance, with 'below'");
  return circle_fence(frame, centre, radius, levels);
}

std::shared_ptr<const Geofence> read_fence(BuildContext& reader, const ConfigNode& entry, ReferenceFrame frame) {
  if (entry["polygon"] && entry["file"]) entry["file"].fail("does not go with 'polygon'; remove one of them");
  if (!entry.keys_are_known()) throw InputError();
  const FenceLevels levels{reader.number_or(entry["floor"], -infinity), reader.number_or(entry["ceiling"], infinity)};
  if (levels.ceiling < levels.floor) entry["ceiling"].fail("is below 'floor', so nothing could be inside");
  if (entry["circle"]) {
    for (const char* key : {"polygon", "file", "track", "units"}) {
      if (entry[key]) entry[key].fail("does not go with 'circle'; remove one of them");
    }
    return read_circle(reader, entry["circle"], frame, levels);
  }
  if (!entry["polygon"] && !entry["file"])
    entry.fail("needs 'polygon', a list of corners, or a 'file' of them, or a 'circle'");
  const Waypoints corners =
      read_waypoints(reader, entry, "polygon", frame, "analysis " + quote(entry["name"].text()) + ", corner");
  if (corners.size() < (corners.positions.front() == corners.positions.back() ? 4 : 3))
    entry[entry["file"] ? "file" : "polygon"].fail("a polygon needs at least three corners");
  return polygon_fence(frame, corners, levels);
}

}  // namespace

double PairAnalysis::value(ReferenceFrame frame, const GeodeticPosition& of_first,
                           const GeodeticPosition& of_second) const {
  if (fence) return fence->contains(of_first) ? 1 : 0;
  const double metric_value = metric(frame, of_first, of_second);
  if (kind != Kind::truth) return metric_value;
  return metric_value > 0 ? 1 : 0;
}

FieldSchema analyses_field() {
  const FieldSchema name = field::text("name", "Its name, as a column and in results.").required();
  const FieldSchema between =
      field::list("between", field::text("", ""), "The names of two actors.").between(2, 2).required();
  FieldSchemas types;
  for (const PairType& type : pair_types) {
    FieldSchemas keys{name, between};
    if (type.kind == Kind::length || type.kind == Kind::angle)
      keys = keys + FieldSchemas{threshold_field(type.kind, "below"), threshold_field(type.kind, "above")};
    types.push_back(field::object(type.name, keys, type.help));
  }
  FieldSchemas file = positions_file_fields("In place of polygon: the corners, as GeoJSON, GPX or a table.");
  file.front().is_required = false;
  const FieldSchemas area{
      name, field::text("actor", "The name of the actor that is watched.").required(),
      field::list("polygon", field::vector("", std::nullopt, 2, 2, ""),
                  "Its corners, either way round: each [latitude, longitude] or [x, y].")
          .between(3),
      field::object("circle",
                    {field::vector("center", std::nullopt, 2, 2, "[latitude, longitude] or [x, y].").required(),
                     field::value("radius", dimensions::length, "Over the ground.").positive().required()},
                    "In place of polygon.")};
  const FieldSchemas levels{field::value("floor", dimensions::length, "The lowest altitude that is inside."),
                            field::value("ceiling", dimensions::length, "The highest altitude that is inside.")};
  types.push_back(
      field::object("inside", area + file + levels, "1 while an actor is in a polygon or a circle, and else 0."));
  return field::list("analyses", field::tagged("", "type", std::move(types), ""),
                     "What is watched as the actors move.");
}

void read_analysis(BuildContext& reader, const ConfigNode& entry, ReferenceFrame frame,
                   const std::unordered_map<std::string, std::size_t>& actors, PairAnalysis& analysis) {
  const auto* type = std::ranges::find(pair_types, entry.form().name, &PairType::name);
  if (type == pair_types.end()) {
    analysis.first = analysis.second = actor_named(entry["actor"], actors);
    analysis.fence = read_fence(reader, entry, frame);
    return;
  }
  analysis.kind = type->kind;
  analysis.metric = type->metric;
  if (type->kind == Kind::truth || entry["above"]) analysis.sense = 1;
  if (entry["below"]) analysis.sense = -1;
  if (entry["below"] && entry["above"])
    entry["above"].fail("does not go with 'below'; make an analysis for each of them");
  analysis.threshold = reader.number_or(entry[entry["below"] ? "below" : "above"], 0);
  if (type->kind == Kind::truth && frame == ReferenceFrame::local)
    entry.fail("line_of_sight needs the globe: in the local frame nothing is in the way");
  const std::vector<ConfigNode> pair = entry["between"].items();
  if (pair.empty()) throw InputError();
  analysis.first = actor_named(pair[0], actors);
  analysis.second = actor_named(pair[1], actors);
  if (analysis.first == analysis.second)
    pair[1].fail(quote(pair[1].text()) + " is named twice; name two different actors");
}

}  // namespace simrun::models::actors
