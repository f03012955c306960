#pragma once

#include "sim/graph/graph_model.hpp"

namespace simrun::models::loops {

/// NAME.count, NAME.first and NAME.last, of one event or over many.
struct EventResults {
  std::string name;
  std::vector<std::pair<std::size_t, std::size_t>> events;  ///< runs of them: the first, and how many
};

/// Integrates a model that has `loops` and a `loop_integration`.
ProcessMaker loop_process(const GraphModel& model, std::vector<EventResults> results);

}  // namespace simrun::models::loops
