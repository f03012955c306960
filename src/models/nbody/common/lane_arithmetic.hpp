#pragma once

#include <array>
#include <cstring>

#include "core/math/simd.hpp"

namespace simrun::models {

/// From four records that each start with four doubles: the first double of each, the second of each, and so on.
[[gnu::always_inline]] inline std::array<Double4, lane_count> transposed_lanes(
    const std::array<const void*, lane_count>& records) {
  using Double2 = double __attribute__((vector_size(2 * sizeof(double))));
  // Loading by halves leaves no shuffle that crosses the middle of a register, which is the slow kind.
  std::array<Double4, lane_count> parts;
#pragma GCC unroll 2
  for (std::size_t half = 0; half < 2; ++half) {
    std::array<Double2, lane_count> pairs;
#pragma GCC unroll 4
    for (std::size_t k = 0; k < lane_count; ++k)
      std::memcpy(&pairs[k], static_cast<const char*>(records[k]) + half * sizeof(Double2), sizeof(Double2));
    const Double4 even = __builtin_shufflevector(pairs[0], pairs[2], 0, 1, 2, 3);
    const Double4 odd = __builtin_shufflevector(pairs[1], pairs[3], 0, 1, 2, 3);
    parts[2 * half] = __builtin_shufflevector(even, odd, 0, 4, 2, 6);
    parts[2 * half + 1] = __builtin_shufflevector(even, odd, 1, 5, 3, 7);
  }
  return parts;
}

/// In every lane. None may be NaN.
[[gnu::always_inline]] inline Double4 least_lane(const Double4& a) {
  const Double4 halves_swapped = __builtin_shufflevector(a, a, 2, 3, 0, 1);
  const Double4 pairs = halves_swapped < a ? halves_swapped : a;
  const Double4 pairs_swapped = __builtin_shufflevector(pairs, pairs, 1, 0, 3, 2);
  return pairs_swapped < pairs ? pairs_swapped : pairs;
}

using Vec3Lanes = std::array<Double4, 3>;

/// With the roundings of `dot`.
[[gnu::always_inline]] inline Double4 dot_in_lanes(const Vec3Lanes& a, const Vec3Lanes& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

}  // namespace simrun::models
