#pragma once

#include <span>

#include "models/actors/scene.hpp"
#include "run/model.hpp"

namespace simrun::actors {

/// A map with the tracks and fences, the altitudes if they change, and each analysis against time.
void illustrate_scene(const Scene& scene, plot::Gallery& gallery);

/// The rows that those figures read, up to `end`. `breaks` has the times at which a curve has a corner, in order.
void trace_scene(const Scene& scene, double end, std::span<const double> breaks, Sink& trace);

}  // namespace simrun::actors
