#pragma once

#include <span>
#include <vector>

#include "models/actors/analyses/analysis_search.hpp"
#include "sim/model.hpp"

/// What a run says of its scene: the names beside the values, so that the two stay in one order.
namespace simrun::models::actors {

std::vector<OutputVariable> columns_of(const Scene& scene);

/// The results of the actors and the analyses. `analysis_results` has one for each analysis.
std::vector<OutputVariable> result_names(const Scene& scene);
std::vector<double> result_values(const Scene& scene, std::span<const AnalysisResult> analysis_results);

/// For each analysis whose closest approach or entry comes when one of its actors is only assumed to be there.
std::vector<Warning> presence_warnings(const Scene& scene, std::span<const AnalysisResult> analysis_results);

/// The time, the event, its value, and where its actor is.
using EventRow = std::array<double, 6>;

/// The event log: its rows are in the order of time.
std::vector<ColumnInfo> event_headings(const Scene& scene);
std::vector<EventRow> event_rows(const Scene& scene, std::span<const AnalysisResult> analysis_results);

}  // namespace simrun::models::actors
