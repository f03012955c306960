#pragma once

#include "core/namespaces.hpp"

namespace simrun::cli {

/// Asks the C library to keep its heap in huge pages, where it can. Page faults are otherwise a tenth of a short run,
/// and misses of the TLB more than that of a large one. It affects the whole process, so it is no part of the library.
void prefer_huge_pages();

}  // namespace simrun::cli
