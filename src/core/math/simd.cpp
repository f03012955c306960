#include "core/math/simd.hpp"

#include <cstdlib>

#include "core/math/elementary.hpp"

namespace simrun::core {

bool has_wide_lanes() {
  static const bool wide = cpu_has_avx2_and_fma() && std::getenv("SIMRUN_INTERPRET") == nullptr;
  return wide;
}

}  // namespace simrun::core
