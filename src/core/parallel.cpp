#include "core/parallel.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>

#include "core/parallel_limits.hpp"

namespace simrun::core {
namespace {

std::size_t chosen_count = 0;

/// oneTBB aborts if the system refuses it a thread. So where threads are scarce, it gets only half of those to be had.
std::size_t arena_size() {
  const std::size_t started = startable_threads(thread_count());
  return started == thread_count() ? started : 1 + started / 2;
}

/// Made on first use, so that a run with no parallel work starts no threads.
tbb::task_arena& arena() {
  static const std::size_t size = arena_size();
  static const tbb::global_control ceiling(tbb::global_control::max_allowed_parallelism, size);
  static tbb::task_arena threads(static_cast<int>(size));
  return threads;
}

/// A thread that waits for this work does not take up other work meanwhile, such as a whole member of a study.
template <class Work>
void run_isolated(const Work& work) {
  arena().execute([&] { tbb::this_task_arena::isolate(work); });
}

}  // namespace

std::size_t thread_count() {
  if (chosen_count > 0) return chosen_count;
  static const std::size_t allowed =
      std::min(static_cast<std::size_t>(tbb::info::default_concurrency()), cpu_quota().value_or(SIZE_MAX));
  return allowed;
}

void set_thread_count(std::size_t count) { chosen_count = count; }

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work) {
  if (count < 2 || thread_count() == 1) {
    for (std::size_t i = 0; i < count; ++i) work(i);
    return;
  }
  run_isolated([&] { tbb::parallel_for(std::size_t{0}, count, work); });
}

void parallel_in_order(std::size_t slots, const std::function<bool(std::size_t)>& take,
                       const std::function<void(std::size_t)>& work, const std::function<void(std::size_t)>& finish) {
  if (slots == 1 || thread_count() == 1) {
    while (take(0)) {
      work(0);
      finish(0);
    }
    return;
  }
  std::size_t taken = 0;
  const auto take_next = [&](tbb::flow_control& flow) {
    const std::size_t slot = taken++ % slots;
    if (!take(slot)) flow.stop();
    return slot;
  };
  const auto work_on = [&](std::size_t slot) {
    work(slot);
    return slot;
  };
  run_isolated([&] {
    tbb::parallel_pipeline(slots, tbb::make_filter<void, std::size_t>(tbb::filter_mode::serial_in_order, take_next) &
                                      tbb::make_filter<std::size_t, std::size_t>(tbb::filter_mode::parallel, work_on) &
                                      tbb::make_filter<std::size_t, void>(tbb::filter_mode::serial_in_order, finish));
  });
}

}  // namespace simrun::core
