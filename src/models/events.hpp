#pragma once

#include "run/graph_model.hpp"

namespace simrun {

Field events_field();

/// Reads a scenario's own events into the model's system.
void read_events(Reader& reader, const Entry& list, GraphModel& model);

}  // namespace simrun
