#pragma once

#include <memory>
#include <vector>

#include "sim/model.hpp"

namespace simrun::sim {

/// The declaration of a scenario's `plots`.
FieldSchema plots_field();

/// The entries of `plots` that name columns.
std::vector<ConfigNode> plotted_names(const ConfigNode& plots);

/// The model's figure set, with the figures that the scenario asks for in place of its own. Null if it asks for none.
std::shared_ptr<const plot::FigureSet> read_plots(BuildContext& reader, const ConfigNode& scenario, const Model& model,
                                                  const std::vector<OutputVariable>& results);

}  // namespace simrun::sim
