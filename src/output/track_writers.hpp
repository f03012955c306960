#pragma once

#include <memory>

#include "output/output_file.hpp"
#include "run/sink.hpp"

/// Formats for map tools. They need the columns t, lat and lon, and use alt and actor if they are there.
/// A track is written whole, so the rows are held until the table ends.
namespace simrun {

std::unique_ptr<Sink> make_geojson_writer(OutputFile& file);
std::unique_ptr<Sink> make_gpx_writer(OutputFile& file);

}  // namespace simrun
