#pragma once

#include <vector>

#include "models/nbody/common/body_model.hpp"
#include "models/nbody/common/frames.hpp"

namespace simrun::models {

/// The columns that the scenario's own plots name. `known` are those with one value at a time.
std::vector<BodyColumn> read_plotted_columns(const ConfigNode& plots, const World& world,
                                             std::vector<BodyColumn> known);

/// The rows that the figures draw. Unless they are played or plotted, many bodies are read only at the end.
FrameSpec trace_spec(const World& world, const std::vector<BodyColumn>& plotted, bool is_played);

void declare_body_figures(const World& world, const BodyModelSpec& spec, const std::vector<BodyColumn>& plotted,
                          plot::FigureSet& figure_set);

}  // namespace simrun::models
