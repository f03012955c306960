#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>

#include "core/stop_check.hpp"
#include "sim/execution.hpp"

namespace simrun::sim {

/// A predicate that interrupts a run once true. It is polled every few milliseconds, perhaps from several threads at
/// once.
using StopRequest = std::function<bool()>;

/// Advances a `Run` or an `Execution` in batches of steps that take a few milliseconds. True once it has ended, and
/// false if `must_stop()` held before a batch, or at a `check_for_stop` within one. The clock sizes only the batches,
/// which no result depends on.
template <class Steppable, class Predicate>
bool run_loop(Steppable& run, const Predicate& must_stop, std::size_t batch = 1) try {
  const StopCheck check(must_stop);
  using Timer = std::chrono::steady_clock;
  // The first batch is not timed, so that a study's short runs never read the clock.
  for (Timer::time_point last; !must_stop();) {
    if (!run.advance(batch)) return true;
    const Timer::time_point now = Timer::now();
    const bool was_quick = last == Timer::time_point() || now - last < std::chrono::milliseconds(5);
    batch = was_quick ? std::min<std::size_t>(2 * batch, 1U << 20U) : (batch + 1) / 2;
    last = now;
  }
  return false;
} catch (const Stopped&) {
  return false;
}

/// Runs to the end, or interrupts the run once it `must_stop`.
inline void run_to_end(Execution& execution, const StopRequest& must_stop) {
  if (!run_loop(execution, must_stop)) execution.interrupt();
}

/// As `parallel_for`, for work that drives whole runs, taken in order. It has threads of its own, because a study waits
/// for the shared ones, and would wait for ever if its drivers held them all.
void run_concurrently(std::size_t count, const std::function<void(std::size_t)>& drive);

}  // namespace simrun::sim
