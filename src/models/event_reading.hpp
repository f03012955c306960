#pragma once

#include "sim/graph/graph_model_builder.hpp"

namespace simrun::models {

FieldSchema events_field();

/// Reads a scenario's own events into the model's system.
void read_events(BuildContext& reader, const ConfigNode& list, GraphModelBuilder& model);

}  // namespace simrun::models
