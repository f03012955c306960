#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>

#include "run/execution.hpp"

namespace simrun {

/// Is asked every few milliseconds, perhaps from several threads at once.
using StopRequest = std::function<bool()>;

/// Runs to the end, or interrupts the run once it `must_stop`.
inline void run_to_end(Execution& execution, const StopRequest& must_stop) {
  using Timer = std::chrono::steady_clock;
  for (std::size_t batch = 1; !must_stop();) {
    const Timer::time_point start = Timer::now();
    if (!execution.advance(batch)) return;
    const bool was_quick = Timer::now() - start < std::chrono::milliseconds(5);
    batch = was_quick ? std::min<std::size_t>(2 * batch, 1U << 20U) : (batch + 1) / 2;
  }
  execution.interrupt();
}

/// As `parallel_for`, for work that drives whole runs, taken in order. It has threads of its own, because a study waits
/// for the shared ones, and would wait for ever if its drivers held them all.
void drive_side_by_side(std::size_t count, const std::function<void(std::size_t)>& drive);

}  // namespace simrun
