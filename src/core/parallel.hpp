#pragma once

#include <cstddef>
#include <functional>

#include "core/namespaces.hpp"

namespace simrun::core {

/// How many threads share the work. Unless it is set, as many as the process may use.
std::size_t thread_count();
/// Call it before any parallel work.
void set_thread_count(std::size_t count);

/// Calls `work(i)` once for each i below `count`, on any threads and in any order. It may be nested, and passes on what
/// `work` throws. For results that do not depend on the threads, cut the job into pieces whose size does not either.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);

/// Works through a stream of items on all threads, and finishes them in order, with at most `slots` under way.
/// Each stage is given the item's slot. `take` and `finish` are never called twice at once; `take` is false at the end.
void parallel_in_order(std::size_t slots, const std::function<bool(std::size_t)>& take,
                       const std::function<void(std::size_t)>& work, const std::function<void(std::size_t)>& finish);

}  // namespace simrun::core
