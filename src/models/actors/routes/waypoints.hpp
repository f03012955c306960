#pragma once

#include <string>
#include <vector>

#include "models/actors/geometry.hpp"
#include "scenario/build_context.hpp"

namespace simrun::models::actors {

/// Positions as they were written, in the scenario or in a file, with what else the file says of them.
struct Waypoints {
  struct Ring {
    std::size_t end = 0;  ///< one past its last position
    bool is_hole = false;
  };

  std::vector<GeodeticPosition> positions;
  std::vector<Location> locations;
  /// Each is empty, or has a value for each position. A time is NaN where only that one is missing.
  std::vector<double> times;
  std::vector<double> speeds;
  std::vector<double> waits;
  bool are_dated = false;   ///< the times count from 1970
  std::vector<Ring> rings;  ///< of a GeoJSON polygon
  bool is_geojson = false;  ///< so an edge is straight in longitude and latitude
  std::string path;         ///< of the list, if it is in the scenario
  std::string owner;        ///< "actor 'a', waypoint", for messages

  std::size_t size() const { return positions.size(); }
  [[noreturn]] void fail(std::size_t i, const std::string& message) const;
};

/// The keys that name a file of positions.
FieldSchemas positions_file_fields(std::string help);

/// One position that the scenario writes.
GeodeticPosition read_position(BuildContext& reader, const ConfigNode& entry, ReferenceFrame frame);

/// Reads the entry's `file`, or else its list `key`, and checks that the positions exist. Of the tracks in a file, it
/// takes the one that `track` names, or the only one, or the one called `name`.
Waypoints read_waypoints(BuildContext& reader, const ConfigNode& entry, const std::string& key, ReferenceFrame frame,
                         std::string owner);

}  // namespace simrun::models::actors
