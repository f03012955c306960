#pragma once

#include <span>

#include "models/actors/scene.hpp"
#include "observe/figures/figure.hpp"
#include "observe/output_spec.hpp"

namespace simrun::models::actors {

/// A map with the tracks and fences, the altitudes if they change, and each analysis against time.
void declare_scene_figures(const Scene& scene, const OutputSpec& trace, plot::FigureSet& figure_set);

std::size_t actors_drawn(const Scene& scene);
/// The columns that those figures and the scenario's own plots read.
OutputSpec scene_trace_spec(const ConfigNode& plots, const Scene& scene, const OutputSchema& schema);
/// The times of their rows. `breaks` has those at which a curve has a corner.
std::vector<double> trace_times(const Scene& scene, std::span<const double> breaks);

}  // namespace simrun::models::actors
