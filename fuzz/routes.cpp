#include <algorithm>

#include "models/actors/routes/map_files.hpp"
#include "scenario/tables/text_file.hpp"
#include "target.hpp"

/// Text that starts with '<' is read as GPX, and any other as GeoJSON.
void simrun::fuzz::try_input(const std::string& text) {
  using namespace models::actors;
  const std::string decoded = scenario::decode_text(text);
  for (const MapTrack& track :
       decoded.starts_with('<') ? parse_gpx(decoded, "route.gpx") : parse_geojson(decoded, "route.geojson")) {
    const Waypoints& points = track.points;
    require(points.locations.size() == points.size());
    for (const std::vector<double>* values : {&points.times, &points.speeds, &points.waits})
      require(values->empty() || values->size() == points.size());
    require(std::ranges::is_sorted(points.rings, {}, &Waypoints::Ring::end));
    require(points.rings.empty() || points.rings.back().end <= points.size());
  }
}
