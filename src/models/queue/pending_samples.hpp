#pragma once

#include <array>
#include <span>

#include "core/statistics/batched_percentiles.hpp"

namespace simrun::models::queue {

/// Values on their way into histograms, which must not move. A network's histograms outgrow the cache, and adding many
/// values in one loop overlaps the misses. Each histogram gets its values in order; call `flush` before reading it.
class PendingSamples {
 public:
  void add(LogHistogram& histogram, double wait) {
    if (wait < LogHistogram::min) return histogram.add(wait);  // it is only counted
    waits_[wait_count_++] = {&histogram, wait};
    if (wait_count_ == capacity) flush();
  }

  void add(BatchedPercentiles& percentiles, double time, std::size_t batch) {
    times_[time_count_++] = {&percentiles, time, batch};
    if (time_count_ == capacity) flush();
  }

  [[gnu::noinline]] void flush() {
    for (const Wait& wait : std::span(waits_).first(wait_count_)) wait.histogram->add(wait.value);
    for (const Time& time : std::span(times_).first(time_count_)) time.percentiles->add(time.value, time.batch);
    wait_count_ = time_count_ = 0;
  }

 private:
  static constexpr std::size_t capacity = 128;

  struct Wait {
    LogHistogram* histogram;
    double value;
  };
  struct Time {
    BatchedPercentiles* percentiles;
    double value;
    std::size_t batch;
  };

  std::array<Wait, capacity> waits_{};
  std::array<Time, capacity> times_{};
  std::size_t wait_count_ = 0;
  std::size_t time_count_ = 0;
};

}  // namespace simrun::models::queue
