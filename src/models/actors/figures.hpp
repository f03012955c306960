#pragma once

#include <span>

#include "models/actors/scene.hpp"
#include "observe/figures/figure.hpp"
#include "observe/output_spec.hpp"

namespace simrun::models::actors {

/// A map with the tracks and fences, the altitudes if they change, and each analysis against time.
void declare_scene_figures(const Scene& scene, plot::FigureSet& figure_set);

std::size_t actors_drawn(const Scene& scene);
/// The rows that those figures read. `breaks` has the times at which a curve has a corner.
OutputSpec plan_scene_trace(const Scene& scene, std::span<const double> breaks);

}  // namespace simrun::models::actors
