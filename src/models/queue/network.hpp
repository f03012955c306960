#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/random/distribution.hpp"
#include "models/queue/signal.hpp"

namespace simrun::models::queue {

/// A position in `QueueNetwork::classes`. The one after the last is for customers who have no class.
using ClassId = std::uint32_t;

/// One value for everyone, or one for each `ClassId`.
template <class Value>
struct ByClass {
  bool varies() const { return values.size() > 1; }
  std::size_t index_of(ClassId id) const { return varies() ? id : 0; }
  const Value& operator[](ClassId id) const { return values[index_of(id)]; }

  std::vector<Value> values = std::vector<Value>(1);
};

/// Where customers are sent: one station, or whichever of several has the fewest present.
struct Destination {
  std::vector<std::uint32_t> stations;
  bool holds_back = false;  ///< one of them has customers wait for room
};

/// A row of a log of arrivals.
struct LoggedArrival {
  double time = 0;
  double service = not_a_number;  ///< at the first station; NaN to draw that station's own
  double patience = not_a_number;
  double priority = 0;
  ClassId customer_class = 0;
  std::uint32_t rank = 0;
};

struct Source {
  std::uint32_t destination = 0;
  ClassId customer_class = 0;
  double priority = 0;
  std::uint32_t rank = 0;          ///< the index of its priority among all priorities, most urgent first
  std::vector<LoggedArrival> log;  ///< in order of time
  std::optional<Distribution> interval;
  Signal rate = Signal::steady(0);  ///< of a Poisson process, if there is no `log` or `interval`
  Distribution batch = Distribution::constant(1);
  double until = infinity;
  std::string purpose;  ///< names its random streams
};

struct Routes {
  std::vector<std::uint32_t> destinations;
  std::vector<double> probabilities{1};  ///< of each of `destinations`, and then of leaving
  WeightedChoice choice;
  bool is_certain = false;  ///< everyone goes to the first of `destinations`
};

struct Need {
  std::uint32_t resource = 0;
  double amount = 0;
};

struct Failures {
  Distribution up;
  Distribution repair;
};

struct Station {
  enum class Discipline : std::uint8_t { fifo, lifo, priority };
  enum class Preemption : std::uint8_t { none, resume, restart };

  std::string name;
  ByClass<std::optional<Distribution>> service;
  ByClass<std::optional<Distribution>> patience;
  ByClass<Routes> routes;
  Signal servers = Signal::steady(1);
  double capacity = infinity;
  Discipline discipline = Discipline::fifo;
  Preemption preemption = Preemption::none;
  bool holds_back = false;  ///< a routed customer waits at the last station until there is room here
  bool may_hold = false;    ///< one of its routes leads to a station that holds back
  /// A plain station starts a service whenever a server is free, and a customer leaves it when the service ends.
  bool is_plain = true;
  double wait_target = not_a_number;
  std::optional<Failures> failures;
  double batch_size = 1;
  double max_batch_wait = infinity;
  std::vector<Need> needs;
};

struct Resource {
  std::string name;
  Signal count = Signal::steady(1);
};

struct ObservationWindow {
  std::string name;
  double from = 0;
  double to = 0;
};

struct QueueNetwork {
  ClassId no_class() const { return static_cast<ClassId>(classes.size()); }

  std::vector<Source> sources;
  std::vector<Station> stations;
  std::vector<Destination> destinations;  ///< first the stations themselves
  std::vector<Resource> resources;
  std::vector<std::string> classes;
  std::uint32_t rank_count = 1;
  std::vector<ObservationWindow> windows;
  std::optional<double> warmup;  ///< nothing for "auto"
  /// The prefix of the results from door to door. It is empty if a station or a resource has taken the name.
  std::string name = "network";
};

/// True if at some time from `from` on the rosters give a station more than `engaged` servers, and all that it needs.
bool is_ever_staffed(const QueueNetwork& network, const Station& station, double from, double engaged = 0);

/// Of the chosen nodes of a directed graph, keeps those that a cycle of chosen nodes leads to, or lies through.
void keep_those_after_cycles(const std::vector<std::vector<std::uint32_t>>& successors, std::vector<bool>& is_chosen);

}  // namespace simrun::models::queue
