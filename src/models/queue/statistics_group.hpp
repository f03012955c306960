#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/statistics/statistics.hpp"
#include "sim/graph/graph_model_builder.hpp"

namespace simrun::models::queue {

/// The totals of one time interval, for the method of batch means.
struct BatchTotals {
  // Of the customers who arrived in it.
  double arrived = 0, blocked = 0, abandoned = 0, started = 0, served = 0, remaining = 0;
  double waited = 0, stayed = 0;
  double in_time = 0;
  double judged = 0;  ///< those of whom it is known whether they were served in time
  // Of what went on in it.
  double duration = 0, departures = 0;
  double customer_time = 0, waiting_time = 0, server_time = 0;
};

/// The counts at a station, and their integrals over time.
struct Occupancy {
  void bring_to(double now) {
    const double elapsed = now - time;
    time = now;
    customer_time += elapsed * present;
    waiting_time += elapsed * waiting;
    server_time += elapsed * on_duty;
  }

  double present = 0, waiting = 0, on_duty = 0;
  double time = 0, departures = 0, customer_time = 0, waiting_time = 0, server_time = 0;
};

/// The customers of one station who share a set of results: all, a class, or those who arrive in a window.
/// It keeps only batch totals and a histogram, so memory does not grow with the run.
struct StatisticsGroup {
  static constexpr std::size_t batch_count = 32;

  /// Batches divide the time up to `horizon` equally. The last one goes on to `end`.
  StatisticsGroup(std::string result_prefix, double start, double end, double horizon,
                  std::optional<std::uint32_t> only_class);

  /// The batch of a customer who arrived at that time, or null if the customer is not one of these.
  BatchTotals* batch_of(double arrival, std::optional<std::uint32_t> of_class) {
    if (arrival < from || arrival >= to || (customer_class && of_class != customer_class)) return nullptr;
    return &batches[static_cast<std::size_t>(
        static_cast<int>(std::min((arrival - from) * batches_per_time, batch_count - 1.0)))];
  }

  bool is_open() const { return boundaries_passed > 0 && boundaries_passed <= batch_count; }
  double next_boundary() const;
  /// Ends a batch and begins the next, with totals brought up to the present. Servers are shared by all classes.
  void pass_boundary(const Occupancy& own, const Occupancy& station);

  void report(FinalizeContext& context, bool has_wait_target) const;

  std::string prefix;
  double from;
  double to;
  double batches_per_time;
  std::optional<std::uint32_t> customer_class;
  std::array<BatchTotals, batch_count> batches{};
  LogHistogram waits;
  double longest_queue = 0;
  std::size_t boundaries_passed = 0;
  BatchTotals totals_at_boundary;
};

/// Declares the results of a `StatisticsGroup`.
void add_group_results(GraphModelBuilder& model, const std::string& prefix);

}  // namespace simrun::models::queue
