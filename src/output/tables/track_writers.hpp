#pragma once

#include <memory>

#include "observe/sink.hpp"
#include "output/output_file.hpp"

/// Formats for map tools. They need the columns t, lat and lon, and use alt and actor if they are there.
/// A track is written whole, so the rows are held until the table ends.
namespace simrun::output {

std::unique_ptr<Sink> make_geojson_writer(OutputFile& file);
std::unique_ptr<Sink> make_gpx_writer(OutputFile& file);

}  // namespace simrun::output
