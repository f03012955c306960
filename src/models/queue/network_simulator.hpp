#pragma once

#include <array>

#include "models/queue/arrivals.hpp"
#include "models/queue/customers.hpp"
#include "models/queue/statistics_group.hpp"
#include "sim/event_queue.hpp"

namespace simrun::models::queue {

/// The event log's names for what happens to a customer.
constexpr std::array<const char*, 5> log_events{"arrival", "start", "departure", "blocked", "abandoned"};

/// Discrete-event simulation of a queueing network: its state, its event queue and its statistics.
class NetworkSimulator {
 public:
  /// Results count from the time `measured_from`. `log` may be null.
  NetworkSimulator(const QueueNetwork& network, TimeSpan span, double measured_from, RandomKey key, Sink* log);

  /// Infinity once nothing more will happen to any customer.
  double next_event_time() const {
    return customers_.count() == 0 && sources_left_ == 0 ? infinity : event_queue_.next_time();
  }
  /// Handles one event, and updates `present[station]` for each station whose count it changes.
  void handle_next_event(double* present);

  /// The integral, up to `time`, of the number in the whole network.
  double customer_time(double time);
  /// Closes the statistics at `time`, and writes the results.
  void report(double time, FinalizeContext& context);

 private:
  /// Event kinds, in their order at equal times. So a customer who arrives as another leaves finds room, and one whose
  /// patience ends as a server comes free is served.
  enum class Kind : std::uint8_t { shift_change, departure, abandonment, transfer, arrival };
  enum class Logged : std::uint8_t { arrival, start, departure, blocked, abandoned };

  struct StationState {
    const Station& station;
    RandomStream services;
    RandomStream patiences;
    RandomStream routes;
    double servers = 0;
    std::vector<WaitingLine> lines{};  ///< one for each rank, or just one
    Occupancy occupancy{};
    std::vector<Occupancy> by_class{};
    std::vector<StatisticsGroup> groups{};
  };

  void add_station(const Station& station, double measured_from, RandomKey key);
  void schedule_arrival(std::uint32_t source);
  void schedule_shift_change(std::uint32_t station);
  double after(double duration, const Distribution& drawn_from) const;

  [[noreturn]] void fail_too_many_customers() const;
  void arrive(std::uint32_t source);
  void enter(CustomerId id, std::uint32_t station);
  void start_service(StationState& node, CustomerId id);
  void serve_waiting(StationState& node);
  void depart(CustomerId id);
  void abandon(CustomerId id);
  void change_shift(std::uint32_t station);
  void pass_boundaries_until(double time);
  void pass_boundary(StationState& node, StatisticsGroup& group) const;

  WaitingLine& line_of(StationState& node, const Customer& customer) const;
  void count(StationState& node, const Customer& customer, double present, double waiting, double departures = 0);
  template <class Add>
  void tally(StationState& node, const Customer& customer, const Add& add);
  void log(Logged what, const Customer& customer);

  const QueueNetwork& network_;
  TimeSpan span_;
  Sink* log_;
  double now_;
  double* present_ = nullptr;
  EventQueue<Kind> event_queue_;
  EventQueue<int> boundaries_;  ///< of batches; a separate queue keeps the main one short
  Customers customers_;
  double entered_ = 0;
  std::vector<Arrivals> arrivals_;
  std::size_t sources_left_;
  std::vector<StationState> stations_;
};

}  // namespace simrun::models::queue
