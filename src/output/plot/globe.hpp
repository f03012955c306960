#pragma once

#include "output/plot/chart.hpp"

namespace simrun::plot {

/// Turns a chart of longitudes and latitudes into a map with a graticule, and sets its ranges. The projection is the
/// azimuthal equidistant one about the middle of the data, so a pole or the antimeridian is a place like any other.
void make_map(Chart& chart);

}  // namespace simrun::plot
