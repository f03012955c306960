#include "sim/run_loop.hpp"

#include <atomic>
#include <future>
#include <vector>

#include "core/parallel.hpp"

namespace simrun::sim {

void run_concurrently(std::size_t count, const std::function<void(std::size_t)>& drive) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t i = next++; i < count; i = next++) drive(i);
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min(count, thread_count()))
    others.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace simrun::sim
