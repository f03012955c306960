#pragma once

#include <cstddef>

#include "support/namespaces.hpp"

namespace simrun::tests {

/// How many times this thread has allocated so far.
std::size_t allocation_count();

}  // namespace simrun::tests
