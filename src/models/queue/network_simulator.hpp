#pragma once

#include <array>
#include <span>

#include "models/queue/arrivals.hpp"
#include "models/queue/customers.hpp"
#include "models/queue/pending_samples.hpp"
#include "models/queue/results.hpp"
#include "sim/event_queue.hpp"

namespace simrun::models::queue {

/// The event log's names for what happens. Those of `outcomes` can end a visit.
constexpr std::array log_events{"arrival",     "start",   "departure", "blocked", "abandoned",
                                "interrupted", "resumed", "held",      "failure", "repair"};
constexpr std::array outcomes{"served", "blocked", "abandoned", "remaining"};

/// Either may be null.
struct QueueLogs {
  Sink* events = nullptr;
  Sink* customers = nullptr;
};

/// Discrete-event simulation of a queueing network: its state, its event queue and its statistics.
///
/// A plain station only counts its servers, and starts a service as soon as one is free. Any other keeps a record of
/// each server. A change there marks it as unsettled, and `allocate` makes its starts once the shifts, the ends of
/// services and the failures of that instant are all known.
class NetworkSimulator {
 public:
  /// Results count from the time `measured_from`.
  NetworkSimulator(const QueueNetwork& network, TimeSpan span, double measured_from, RandomKey key, QueueLogs logs);

  /// Infinity once nothing more will happen to any customer.
  double next_event_time() const { return sources_left_ == 0 && is_over() ? infinity : next_time(); }
  void handle_next_event();
  /// The number present at each station; then waiting at each; then the busy servers of each; then each resource's use.
  void write_columns(std::span<double> columns) const;

  /// The integral, up to `time`, of the number in the whole network.
  double customer_time(double time);
  /// Closes the statistics at `time`, and writes the results.
  void report(double time, FinalizeContext& context);
  /// After `report`: true if the number at a station went on rising through the run.
  bool has_grown(std::size_t station) const;

 private:
  /// Event kinds, in their order at equal times. So a customer who arrives as another leaves finds room, and one whose
  /// patience ends as a server comes free is served. Allocation comes between `breakdown` and `abandonment`, and
  /// transfers between `abandonment` and `arrival`.
  enum class Kind : std::uint8_t {
    shift_change,
    resource_change,
    end_of_service,
    breakdown,
    abandonment,
    arrival,
    batch_due
  };
  enum class Logged : std::uint8_t {
    arrival,
    start,
    departure,
    blocked,
    abandoned,
    interrupted,
    resumed,
    held,
    failure,
    repair
  };
  enum class Outcome : std::uint8_t { served, blocked, abandoned, remaining };

  static constexpr std::uint32_t none = ~std::uint32_t{0};

  struct Server {
    CustomerId first = nobody;    ///< of those whose service has not ended
    std::uint32_t customers = 0;  ///< in service, or held after it
    bool is_up = true;
    double service_end = 0;
    double work_left = 0;  ///< while it is down
  };

  /// The alternation of one server between working order and repair.
  struct BreakdownProcess {
    const Failures& failures;
    RandomStream stream;
    std::uint32_t station;
    std::uint32_t server;
  };

  struct StationState {
    const Station& station;
    std::uint32_t index;
    StatisticsGroups statistics;
    std::vector<RandomStream> services;  ///< these three have a stream for each value of a `ByClass`
    std::vector<RandomStream> patiences;
    std::vector<RandomStream> routes;
    double servers = 0;
    double engaged = 0;                ///< servers that have a customer
    std::size_t impatient = 0;         ///< customers who may yet abandon
    std::vector<WaitingLine> lines{};  ///< one for each rank, or just one
    bool has_patience = false;         ///< it draws one for some class
    // The rest are not used at a plain station.
    std::vector<Server> pool{};
    std::vector<std::uint32_t> idle{};          ///< in the pool, where servers never fail and so are all alike
    std::vector<std::uint32_t> destinations{};  ///< that include this station
    bool is_unsettled = false;
    bool awaits_batch_due = false;
  };

  struct ResourceState {
    StatisticsGroups statistics;  ///< whose number present is the amount in use
    double count = 0;
    std::vector<std::uint32_t> users{};
  };

  struct DestinationState {
    RandomStream ties;
    WaitingLine held{};
  };

  // network_simulator.cpp: setting up, the events that all stations have, and the end of the run.
  void add_station(const Station& station, double measured_from, RandomKey key);
  double after(double duration, bool is_fixed) const;
  void schedule_arrival(std::uint32_t source);
  void schedule_change(const Signal& roster, Kind kind, std::uint32_t subject);
  [[noreturn]] void fail_too_many_customers() const;
  void arrive(std::uint32_t source);
  std::uint32_t station_for(std::uint32_t destination, std::uint32_t leaving = none);
  std::uint32_t shortest_of(std::uint32_t destination, std::uint32_t leaving);
  void enter(CustomerId id, std::uint32_t station, const LoggedArrival* row = nullptr);
  void leave_line(StationState& node, CustomerId id);
  void start_plain_service(StationState& node, CustomerId id);
  void serve_waiting(StationState& node);
  static std::uint32_t draw_destination(StationState& node, const Customer& customer);
  void end_service(CustomerId id);
  void transfer();
  void abandon(CustomerId id);
  void change_shift(std::uint32_t station);
  void handle_scheduled_event();
  bool is_over() const;
  bool is_stalled(const StationState& node) const;

  double next_time() const { return transfers_.first != nobody ? now_ : event_queue_.next_time(); }
  bool has_event_now() const { return next_time() == now_; }
  static WaitingLine& line_of(StationState& node, const Customer& customer) {
    return node.lines[node.lines.size() > 1 ? customer.rank : 0];
  }
  /// Someone must be waiting.
  static CustomerId next_in_line(const StationState& node) {
    const WaitingLine* line = node.lines.data();
    while (line->first == nobody) ++line;
    return node.station.discipline == Station::Discipline::lifo ? line->last : line->first;
  }
  static bool is_full(const StationState& node) { return node.statistics.occupancy.present >= node.station.capacity; }

  // allocation.cpp: servers, resources, batches, pre-emption and breakdowns.
  void unsettle(StationState& node);
  void allocate();
  void settle_empty_lines();
  template <class Choose>
  std::pair<StationState*, std::uint32_t> most_urgent(const Choose& choose_server);
  std::uint32_t free_server(const StationState& node) const;
  std::uint32_t server_to_preempt(const StationState& node) const;
  double batch_due_time(const StationState& node) const;
  bool is_batch_due(const StationState& node) const;
  void start_service(StationState& node, std::uint32_t server);
  void preempt(StationState& node, std::uint32_t server);
  void assign(StationState& node, std::uint32_t server);
  void begin_work(StationState& node, Server& server, double duration);
  void count_work(StationState& node, const Server& server, double change);
  void engage(StationState& node, double change) const;
  void use_resources(const StationState& node, double change);
  void update_resource(std::uint32_t resource, double change);
  void change_resource(std::uint32_t resource);
  void count_servers_up(StationState& node) const;
  void add_breakdowns(StationState& node, const Failures& failures, RandomKey key);
  void check_that_work_goes_on(const StationState& node);
  void break_or_repair(std::uint32_t process);
  void expire_batch_waits(std::uint32_t station);

  // blocking.cpp: leaving a station that is not plain, being held there, and deadlock.
  void release_server(StationState& node, std::uint32_t server);
  void send_on(StationState& node, CustomerId id);
  void vacate(CustomerId id);
  void note_room(const StationState& node);
  void admit_held();
  bool has_loop_of_holding() const;
  void check_for_deadlock();

  // accounting.cpp: statistics and logs.
  void count(StationState& node, const Customer& customer, double present, double waiting) const {
    node.statistics.count(now_, customer.customer_class, present, waiting);
  }
  static void update_duty(StationState& node);
  template <class Add>
  static void tally(StationState& node, const Customer& customer, const Add& add) {
    node.statistics.tally(customer.customer_class, customer.arrival, customer.arrival_batch, add);
  }
  void record_start(StationState& node, Customer& customer);
  void record_wait(StationState& node, const Customer& customer);
  void record_departure(StationState& node, Customer& customer);
  void complete(StationState& node, CustomerId id);
  void lose(StationState& node, CustomerId id, Outcome outcome);
  void record_remaining(const Customer& customer);
  void log(Logged what, const Customer& customer) const {
    if (logs_.events != nullptr) write_event(what, customer.number, customer.station, customer.customer_class);
  }
  void write_event(Logged what, double customer, std::uint32_t station, ClassId customer_class) const;
  void write_visit(const Customer& customer, Outcome outcome) const;
  void write_remaining_visits() const;
  void pass_boundaries_until(double time);
  void pass_boundary(std::size_t group);

  const QueueNetwork& network_;
  TimeSpan span_;
  QueueLogs logs_;
  std::size_t station_count_;
  double now_;
  EventQueue<Kind> event_queue_;
  EventQueue<int> boundaries_;        ///< of batches; a separate queue keeps the main one short
  double next_boundary_ = -infinity;  ///< no later than the first of those
  Customers customers_;
  WaitingLine transfers_;  ///< on their way to another station; each is an event of this instant
  double entered_ = 0;
  std::vector<Arrivals> arrivals_;
  std::size_t sources_left_;
  std::vector<StationState> stations_;
  std::vector<ResourceState> resources_;
  std::vector<DestinationState> destinations_;
  std::vector<BreakdownProcess> breakdowns_;
  StatisticsGroups door_to_door_;
  std::vector<BatchedPercentiles> times_;  ///< from door to door, for each group
  PendingSamples samples_;

  std::vector<std::uint32_t> unsettled_;
  std::vector<std::uint32_t> with_room_;  ///< stations that held customers may now enter
  std::size_t held_ = 0;
  std::size_t breakdowns_without_work_ = 0;
  double batch_waits_expired_at_ = -infinity;
  bool may_deadlock_ = false;
  bool has_endless_events_ = false;  ///< breakdowns, or rosters that repeat
};

}  // namespace simrun::models::queue
