#pragma once

#include "sim/graph/graph_model.hpp"

namespace simrun::models::loops {

/// Integrates a model that has `loops` and a `loop_integration`.
ProcessMaker loop_process(const GraphModel& model);

}  // namespace simrun::models::loops
