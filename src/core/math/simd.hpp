#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstring>

#if defined(__SSE2__)
#include <emmintrin.h>

#include "core/namespaces.hpp"
#endif

// A function that returns lanes must be `always_inline`, since a call passes them one way with AVX and another without.
#pragma GCC diagnostic ignored "-Wpsabi"

/// SIMD arithmetic. It is the same arithmetic whether the CPU does it in one instruction or in
/// several, and nothing is fused, so the bits never differ.
namespace simrun::core {

constexpr std::size_t lane_count = 4;

/// A SIMD pack in registers.
using Double4 = double __attribute__((vector_size(lane_count * sizeof(double))));
using LaneMask = decltype(Double4{} < 0);

/// A SIMD pack in memory, where a `Double4` would be aligned one way with AVX and another without.
struct alignas(lane_count * sizeof(double)) SimdPack : std::array<double, lane_count> {};

constexpr std::size_t in_whole_lanes(std::size_t count) { return (count + lane_count - 1) / lane_count * lane_count; }

/// False on a CPU without AVX2, and where SIMRUN_INTERPRET is set.
bool has_wide_lanes();

#if defined(__x86_64__)
template <class Work>
[[gnu::target("avx2"), gnu::flatten]] void with_avx2(const Work& work) {
  work();
}
#endif

/// Calls `work`, compiled with all that it calls for the widest registers that the CPU has.
template <class Work>
void with_widest_lanes(const Work& work) {
#if defined(__x86_64__)
  if (has_wide_lanes()) return with_avx2(work);
#endif
  work();
}

[[gnu::always_inline]] inline Double4 load_lanes(const void* values) {
  Double4 lanes;
  std::memcpy(&lanes, values, sizeof lanes);
  return lanes;
}

[[gnu::always_inline]] inline Double4 all_lanes(double value) { return Double4{value, value, value, value}; }

template <class Item, class Read>
[[gnu::always_inline]] inline Double4 gather(const std::array<Item, lane_count>& items, const Read& read) {
  return Double4{read(items[0]), read(items[1]), read(items[2]), read(items[3])};
}

/// 0 in the other lanes, whatever was there.
[[gnu::always_inline]] inline Double4 only_where(const LaneMask& mask, const Double4& values) {
  return mask ? values : Double4{};
}

[[gnu::always_inline]] inline Double4 square_root(const Double4& a) {
  return Double4{std::sqrt(a[0]), std::sqrt(a[1]), std::sqrt(a[2]), std::sqrt(a[3])};
}

/// (a[0] + a[2]) + (a[1] + a[3]), of doubles or of integers.
template <class Lanes>
[[gnu::always_inline]] inline auto sum_of(const Lanes& a) {
  const auto pairs = __builtin_shufflevector(a, a, 0, 1) + __builtin_shufflevector(a, a, 2, 3);
  return pairs[0] + pairs[1];
}

/// Bit k is set if lane k is.
[[gnu::always_inline]] inline unsigned bits_of(const LaneMask& mask) {
#if defined(__SSE2__)
  const auto low = reinterpret_cast<__m128>(__builtin_shufflevector(mask, mask, 0, 1));
  const auto high = reinterpret_cast<__m128>(__builtin_shufflevector(mask, mask, 2, 3));
  return static_cast<unsigned>(_mm_movemask_ps(_mm_shuffle_ps(low, high, 0b11'01'11'01)));
#else
  return static_cast<unsigned>((mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8));
#endif
}

}  // namespace simrun::core
