#pragma once

#include <vector>

#include "sim/graph/graph_model_builder.hpp"

namespace simrun::models {

/// Without `pile_ups`, the events take no `on_zeno`.
FieldSchema events_field(bool pile_ups = true);

/// Reads a scenario's own events into the model's system.
void read_events(BuildContext& reader, const ConfigNode& list, GraphModelBuilder& model);

/// Fails unless `count`, which `entry` gives one event of a range, is a number of firings.
void check_event_count(const ConfigNode& entry, const std::string& event, double count);

}  // namespace simrun::models
