#pragma once

#include "models/actors/routes/waypoints.hpp"

namespace simrun::models::actors {

/// Mends what loggers do to a dated track, and warns where a position is lost. A point is left out if its clock stands
/// still or slips back a little, or if it has no time and lies beyond the first or last that has. One between two
/// timed points is passed at their mean speed.
void mend_logged_times(BuildContext& reader, const ConfigNode& file, ReferenceFrame frame, Waypoints& points);

}  // namespace simrun::models::actors
