#pragma once

#include "models/nbody/common/body_model.hpp"
#include "models/nbody/common/frames.hpp"

namespace simrun::models {

/// The rows that the figures draw.
FramePlan plan_trace(const World& world);

void declare_body_figures(const World& world, const BodyModelSpec& spec, plot::FigureSet& figure_set);

}  // namespace simrun::models
