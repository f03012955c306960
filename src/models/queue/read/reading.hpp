#pragma once

#include "models/queue/network.hpp"
#include "scenario/tables/signal_reader.hpp"

namespace simrun::models::queue {

/// Each of these has statistics, a waiting line or a random stream of its own.
constexpr std::size_t max_logged_classes = 200;
constexpr std::size_t max_logged_priorities = 1000;
constexpr double max_failing_servers = 10'000;

inline PointColumn time_column() { return {"time", {"t", "time"}, dimensions::time}; }
inline PointColumn rate_column() { return {"column", {"rate"}, dimensions::frequency}; }
inline PointColumn servers_column() { return {"column", {"servers"}, dimensions::none}; }
inline PointColumn count_column() { return {"column", {"count"}, dimensions::none}; }

FieldSchemas network_fields();

/// Reads and checks the scenario's network. Errors are recorded as diagnostics, and reading continues.
QueueNetwork read_network(BuildContext& reader, const ConfigNode& scenario, const TimeSpan& span);

/// Stands for `QueueNetwork::no_class()` until all the classes are known.
constexpr ClassId unclassified = ~ClassId{0};
/// The class of that name, which is added if it is new.
ClassId declare_class(const std::string& name, std::vector<std::string>& classes);

/// The rows of a source's `file`, in order of time.
std::vector<LoggedArrival> read_arrival_log(BuildContext& reader, const ConfigNode& entry, const ConfigNode& scenario,
                                            std::vector<std::string>& classes);

/// For a network that was read without error: checks that every customer can be served, and that the run has an end.
void check_network(BuildContext& reader, const ConfigNode& scenario, const QueueNetwork& network, const TimeSpan& span);

}  // namespace simrun::models::queue
