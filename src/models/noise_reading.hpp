#pragma once

#include "models/equation_reading.hpp"

namespace simrun::models {

FieldSchema noise_field();

/// Gives states their noise. Returns what `read_equations` does.
std::optional<std::vector<bool>> read_noise(BuildContext& reader, const ConfigNode& map, GraphModelBuilder& model);

}  // namespace simrun::models
