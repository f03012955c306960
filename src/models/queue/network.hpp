#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/random/distribution.hpp"
#include "core/time_span.hpp"
#include "expr/graph/piecewise.hpp"
#include "scenario/build_context.hpp"

namespace simrun::models::queue {

struct Source {
  std::uint32_t station = 0;
  std::optional<std::uint32_t> customer_class;
  std::uint32_t rank = 0;  ///< the index of its priority among all priorities, most urgent first
  std::optional<Distribution> interval;
  Piecewise rate;  ///< of a Poisson process, if there is no `interval`
  Distribution batch = Distribution::constant(1);
  double until = infinity;
  std::string purpose;  ///< names its random streams
};

struct Station {
  enum class Discipline : std::uint8_t { fifo, lifo, priority };

  std::string name;
  Distribution service = Distribution::constant(0);
  std::optional<Distribution> patience;
  Piecewise servers;
  double capacity = infinity;
  Discipline discipline = Discipline::fifo;
  double wait_target = not_a_number;
  std::vector<std::uint32_t> next_stations;
  std::vector<double> route_probabilities;  ///< of each of `next_stations`, and then of leaving
  WeightedChoice route;
};

struct ObservationWindow {
  std::string name;
  double from = 0;
  double to = 0;
};

struct QueueNetwork {
  std::vector<Source> sources;
  std::vector<Station> stations;
  std::vector<std::string> classes;
  std::uint32_t rank_count = 1;
  std::vector<ObservationWindow> windows;
  std::optional<double> warmup;  ///< nothing for "auto"
};

FieldSchemas network_fields();

/// Reads the network. Errors are recorded as diagnostics, and reading continues.
QueueNetwork read_network(BuildContext& reader, const ConfigNode& section, const TimeSpan& span);

/// For each station, the work sent to it over the span, as a fraction of what its servers can do. It leaves out that
/// some customers are lost on the way, by blocking or abandonment.
std::vector<double> offered_loads(const QueueNetwork& network, const TimeSpan& span);

}  // namespace simrun::models::queue
