#pragma once

#include <cstddef>

namespace simrun {

/// How many times this thread has allocated so far.
std::size_t allocation_count();

}  // namespace simrun
