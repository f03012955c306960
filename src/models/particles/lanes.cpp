#include "models/particles/lanes.hpp"

#include <cstdlib>

#include "core/elementary.hpp"

namespace simrun::particles {

bool has_wide_lanes() {
  static const bool wide = cpu_has_avx2_and_fma() && std::getenv("SIMRUN_INTERPRET") == nullptr;
  return wide;
}

}  // namespace simrun::particles
