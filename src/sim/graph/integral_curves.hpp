#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "observe/figures/figure.hpp"
#include "sim/graph/graph_model.hpp"

namespace simrun::plot {

/// The paths of two states in further runs of the model, in which they start from other values. Throws `TextError` if
/// their initial values cannot be changed alone. The model must outlive the layer.
Layer integral_curves(const GraphModel& model, const std::array<std::size_t, 2>& states,
                      const std::vector<Point>& starts);

}  // namespace simrun::plot
