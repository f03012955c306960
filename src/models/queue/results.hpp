#pragma once

#include <string>
#include <vector>

#include "models/queue/statistics_group.hpp"
#include "sim/graph/graph_model_builder.hpp"

namespace simrun::models::queue {

/// The prefixes of the results of a station, a resource or the network, in the order of its `StatisticsGroups`.
std::vector<std::string> result_prefixes(const QueueNetwork& network, const std::string& name);

void declare_results(const QueueNetwork& network, GraphModelBuilder& model);

void report_station(const QueueNetwork& network, const Station& station, const StatisticsGroups& statistics,
                    FinalizeContext& context);
void report_resource(const QueueNetwork& network, const Resource& resource, const StatisticsGroups& statistics,
                     FinalizeContext& context);
/// `times` has those from door to door, for each group.
void report_network(const QueueNetwork& network, const StatisticsGroups& statistics,
                    const std::vector<BatchedPercentiles>& times, FinalizeContext& context);

}  // namespace simrun::models::queue
