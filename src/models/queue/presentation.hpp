#pragma once

#include "models/queue/network.hpp"
#include "observe/figures/figure.hpp"
#include "observe/result_table.hpp"

namespace simrun::models::queue {

/// A row for each station, resource and the network, and under each a row for its classes and windows.
ResultTable result_table_of(const QueueNetwork& network);
/// What a study of staffing is after: the service level, the waits and the time in the system.
std::vector<std::string> key_results_of(const QueueNetwork& network);
void declare_figures(const QueueNetwork& network, plot::FigureSet& figure_set);

}  // namespace simrun::models::queue
