#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "sim/graph/graph_model_builder.hpp"

namespace simrun::models {

struct Reaction {
  std::string name;
  Expr rate;
  std::vector<std::pair<std::uint32_t, double>> changes;
};

/// Makes the model run its reactions, and its system's events, one at a time by Gillespie's method.
void simulate_exactly(BuildContext& reader, const ConfigNode& scenario, std::vector<Reaction> reactions,
                      GraphModelBuilder& model);

}  // namespace simrun::models
