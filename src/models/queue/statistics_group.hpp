#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "core/statistics/batched_percentiles.hpp"
#include "models/queue/network.hpp"

namespace simrun::models::queue {

constexpr std::size_t batch_count = BatchedPercentiles::batch_count;

/// The totals of one time interval, for the method of batch means.
struct BatchTotals {
  // Of the customers who arrived in it.
  double arrived = 0, blocked = 0, abandoned = 0, started = 0, served = 0, remaining = 0;
  double waited = 0, stayed = 0;
  double in_time = 0;
  double judged = 0;  ///< those of whom it is known whether they were served in time
  // Of what went on in it.
  double duration = 0, departures = 0, completions = 0;
  double customer_time = 0, waiting_time = 0, server_time = 0;
  double busy_time = 0, held_time = 0, up_time = 0, rostered_time = 0;
};

/// A count and its integral over time.
class TimeIntegral {
 public:
  void add(double now, double change) {
    total_ = total_at(now);
    time_ = now;
    value_ += change;
  }
  void set(double now, double value) { add(now, value - value_); }
  double value() const { return value_; }
  double total_at(double now) const { return total_ + value_ * (now - time_); }

 private:
  double value_ = 0, time_ = 0, total_ = 0;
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
  double time = 0, customer_time = 0, waiting_time = 0, server_time = 0;
  double departures = 0;
  double completions = 0;  ///< the departures that left the network
  /// Servers. A plain station does without these, since there whoever is not waiting keeps one busy.
  TimeIntegral busy{}, holding{}, up{}, rostered{};
};

/// The customers who share a set of results: all, a class, or those who arrive in a window.
/// It keeps only batch totals and a histogram, so memory does not grow with the run.
struct StatisticsGroup {
  /// The batch of a customer who arrived at that time, or -1 if there is none.
  int batch_at(double arrival) const {
    if (arrival < from || arrival >= to) return -1;
    return static_cast<int>(std::min((arrival - from) * batches_per_time, batch_count - 1.0));
  }

  bool is_open() const { return boundaries_passed > 0 && boundaries_passed <= batch_count; }
  double next_boundary() const;
  /// Ends a batch and begins the next, with totals brought up to the present. Servers are shared by all classes.
  void pass_boundary(const Occupancy& own, const Occupancy& station, bool is_plain);

  double from = 0;
  double to = infinity;
  double batches_per_time = 1;
  std::array<BatchTotals, batch_count> batches{};
  LogHistogram waits{};
  double longest_queue = 0;
  std::size_t boundaries_passed = 0;
  BatchTotals totals_at_boundary{};
};

/// The groups of one station, of one resource or of the whole network: all customers, each class, then each window.
class StatisticsGroups {
 public:
  StatisticsGroups(const QueueNetwork& network, TimeSpan span, double measured_from);

  /// Calls `add(totals, group, batch)` for each group of a customer. `batch` is that of its `arrival` in the first.
  template <class Add>
  void tally(ClassId customer_class, double arrival, int batch, const Add& add) {
    const auto add_to = [&](std::size_t group, int index) {
      add(groups[group].batches[static_cast<std::size_t>(index)], group, static_cast<std::size_t>(index));
    };
    if (batch >= 0) add_to(0, batch);
    if (has_one_group_) return;
    if (batch >= 0 && customer_class < classes_) add_to(1 + customer_class, batch);
    for (std::size_t group = 1 + classes_; group < groups.size(); ++group) {
      if (const int index = groups[group].batch_at(arrival); index >= 0) add_to(group, index);
    }
  }

  /// Changes the numbers present and waiting.
  void count(double now, ClassId customer_class, double present, double waiting) {
    for_each_occupancy(customer_class, [&](Occupancy& each) {
      each.bring_to(now);
      each.present += present;
      each.waiting += waiting;
    });
  }

  template <class Change>
  void for_each_occupancy(ClassId customer_class, const Change& change) {
    change(occupancy);
    if (customer_class < classes_) change(by_class_[customer_class]);
  }

  /// Null for customers who have no class.
  Occupancy* of_class(ClassId id) { return id < classes_ ? &by_class_[id] : nullptr; }

  void note_queue_lengths() {
    const auto note = [](StatisticsGroup& group, const Occupancy& own) {
      if (group.is_open()) group.longest_queue = std::max(group.longest_queue, own.waiting);
    };
    if (has_one_group_) return note(groups.front(), occupancy);
    for (std::size_t k = 0; k < groups.size(); ++k) note(groups[k], occupancy_of(k));
  }

  void pass_boundary(std::size_t group, double now, bool is_plain);

  Occupancy occupancy;
  std::vector<StatisticsGroup> groups;

 private:
  Occupancy& occupancy_of(std::size_t group) {
    return group > 0 && group <= classes_ ? by_class_[group - 1] : occupancy;
  }

  std::size_t classes_;
  bool has_one_group_;
  std::vector<Occupancy> by_class_;
};

}  // namespace simrun::models::queue
