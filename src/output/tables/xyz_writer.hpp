#pragma once

#include <memory>

#include "observe/sink.hpp"
#include "output/output_file.hpp"

namespace simrun::output {

/// Extended XYZ, as OVITO and ASE read it: a frame for each instant. It needs the columns t and x. With y and z they
/// are the position, and their extents the cell; vx, vy and vz are the velocity; any other column keeps its name.
/// Where masses are known, it adds ASE's `masses` and `momenta`.
std::unique_ptr<Sink> make_xyz_writer(OutputFile& file);

}  // namespace simrun::output
