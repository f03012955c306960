#pragma once

#include <string>
#include <vector>

#include "models/actors/routes/waypoints.hpp"

/// The files of map tools. The readers throw `InputError`, naming the file and the line.
namespace simrun::models::actors {

struct MapTrack {
  /// Where a file has several kinds, the earliest of these is what the user means.
  enum class Kind : std::uint8_t { recorded, planned, all_marks, one_mark };

  std::string name;
  Kind kind = Kind::recorded;
  Waypoints points{};  ///< an altitude is NaN where it is missing
};

std::vector<MapTrack> parse_gpx(const std::string& text, const std::string& file);
std::vector<MapTrack> parse_geojson(const std::string& text, const std::string& file);

}  // namespace simrun::models::actors
