#pragma once

#include <array>

#include "models/queue/arrivals.hpp"
#include "models/queue/customers.hpp"
#include "models/queue/statistics_group.hpp"
#include "sim/event_queue.hpp"

namespace simrun::models::queue {

/// The event log's names for what happens to a customer.
constexpr std::array<const char*, 5> log_events{"arrival", "start", "departure", "blocked", "abandoned"};

/// A network at work: who is where, what happens next, and the tallies.
class NetworkSimulator {
 public:
  /// Results count from the time `measured_from`. `log` may be null.
  NetworkSimulator(const QueueNetwork& network, TimeSpan span, double measured_from, RandomKey key, Sink* log);

  /// Infinity once nothing more will happen to any customer.
  double next_event_time() const {
    return customers_.count() == 0 && sources_left_ == 0 ? infinity : calendar_.next_time();
  }
  /// Writes the number present at any station that it changes into `present`.
  void handle_next_event(double* present);

  /// The integral, up to `time`, of the number in the whole network.
  double customer_time(double time);
  /// Closes the tallies at `time`, and gives the results.
  void report(double time, FinalizeContext& ending);

 private:
  /// In the order in which they happen at one instant. So a customer who arrives as another leaves finds the place
  /// free, and one whose patience ends as a server comes free is served.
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
    std::vector<StatisticsGroup> cohorts{};
  };

  void open_desk(const Station& station, double measured_from, RandomKey key);
  void schedule_arrival(std::uint32_t source);
  void schedule_shift_change(std::uint32_t station);
  double after(double duration, const Distribution& drawn_from) const;

  [[noreturn]] void refuse_crowd() const;
  void arrive(std::uint32_t source);
  void enter(CustomerId id, std::uint32_t station);
  void start_service(StationState& desk, CustomerId id);
  void serve_waiting(StationState& desk);
  void depart(CustomerId id);
  void abandon(CustomerId id);
  void change_shift(std::uint32_t station);
  void pass_edges_until(double time);
  void pass_edge(StationState& desk, StatisticsGroup& cohort) const;

  WaitingLine& line_of(StationState& desk, const Customer& customer) const;
  void count(StationState& desk, const Customer& customer, double present, double waiting, double departures = 0);
  template <class Add>
  void tally(StationState& desk, const Customer& customer, const Add& add);
  void log(Logged what, const Customer& customer);

  const QueueNetwork& network_;
  TimeSpan span_;
  Sink* log_;
  double now_;
  double* present_ = nullptr;
  EventQueue<Kind> calendar_;
  EventQueue<int> edges_;  ///< of the cohorts' batches, kept apart so that they do not slow the events
  Customers customers_;
  double entered_ = 0;
  std::vector<Arrivals> arrivals_;
  std::size_t sources_left_;
  std::vector<StationState> desks_;
};

}  // namespace simrun::models::queue
