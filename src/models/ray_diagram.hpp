#pragma once

#include <optional>
#include <vector>

#include "models/ray_tracing.hpp"
#include "sim/model.hpp"

namespace simrun::models {

/// Draws rays, each given as the points that it passes from the source on, with the elements and the image.
void draw_ray_diagram(const std::vector<std::vector<Point>>& rays, const std::vector<OpticalElement>& elements,
                      const std::optional<Image>& image, plot::FigureSet& figure_set);

}  // namespace simrun::models
