#include "sim/run_loop.hpp"

#include <atomic>
#include <future>
#include <vector>

#include "core/parallel.hpp"
#include "core/parallel_limits.hpp"

namespace simrun::sim {

void run_concurrently(std::size_t count, const std::function<void(std::size_t)>& drive) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t i = next++; i < count; i = next++) drive(i);
  };
  std::vector<std::future<void>> others;
  // Threads may be refused. Some are left for the studies that these will drive.
  const std::size_t wanted = std::max<std::size_t>(1, std::min(count, thread_count())) - 1;
  for (std::size_t left = startable_threads(3 * wanted) / 3; left > 0; --left)
    others.push_back(std::async(std::launch::async | std::launch::deferred, take_turns));
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace simrun::sim
