#pragma once

#if defined(__x86_64__)

#include <immintrin.h>

#include <array>
#include <cstdint>

#include "core/math/simd.hpp"

#define SIMRUN_FUSED [[gnu::target("avx2,fma"), gnu::always_inline]] inline

/// The sine and cosine of one number or of four, with the same bits and to an ulp. Equations use them more than any
/// other function, and SLEEF's, which are as exact, are much slower than the C library's.
namespace simrun::core::sine {

/// Beyond this, the three parts of pi/2 are too few.
constexpr double largest_angle = 0x1p30;

SIMRUN_FUSED double fused(double a, double b, double c) { return __builtin_fma(a, b, c); }
SIMRUN_FUSED Double4 fused(Double4 a, Double4 b, Double4 c) { return _mm256_fmadd_pd(a, b, c); }
SIMRUN_FUSED std::int64_t bits(double x) { return __builtin_bit_cast(std::int64_t, x); }
SIMRUN_FUSED LaneMask bits(Double4 x) { return __builtin_bit_cast(LaneMask, x); }

/// 1/first! - z/(first + 2)! + ..., to eight terms, which is enough within an eighth of a turn.
template <int first, class Real>
SIMRUN_FUSED Real taylor_tail(Real z) {
  constexpr auto terms = [] {
    std::array<double, 8> all{};
    double factorial = 1;
    for (int n = 1; n <= first + 14; ++n) {
      factorial *= n;
      if (n >= first && (n - first) % 2 == 0) all[(n - first) / 2] = ((n - first) % 4 == 0 ? 1 : -1) / factorial;
    }
    return all;
  }();
  const Real zero{};
  const Real z2 = z * z;
  const Real low = fused(z2, fused(z, zero + terms[3], zero + terms[2]), fused(z, zero + terms[1], zero + terms[0]));
  const Real high = fused(z2, fused(z, zero + terms[7], zero + terms[6]), fused(z, zero + terms[5], zero + terms[4]));
  return fused(z2 * z2, high, low);
}

/// sin(x + quarter_turns*pi/2), for x no larger than `largest_angle`.
template <int quarter_turns, class Real>
SIMRUN_FUSED Real turned(Real x) {
  const Real zero{};
  const Real rounder = zero + 0x1.8p52;  // adding it leaves the nearest whole number in the last bits
  const std::array<double, 3> half_pi{0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
  const Real shifted = fused(x, zero + 1 / half_pi[0], rounder);
  const Real back = rounder - shifted;

  // What is left of the angle is r + dr.
  const Real rough = fused(back, zero + half_pi[0], x);
  const Real fine = back * half_pi[1];
  const Real r = rough + fine;
  const Real dr = (rough - r + fine) + fused(back, zero + half_pi[2], fused(back, zero + half_pi[1], -fine));

  const Real z = r * r;
  const Real parabola = fused(z, zero - 0.5, zero + 1);
  const Real lost = fused(-0.5 * r, r, 1 - parabola);
  const Real sine = r + fused(-r * z, taylor_tail<3>(z), dr * parabola);
  const Real cosine = parabola + fused(z * z, taylor_tail<4>(z), fused(-r, dr, lost));

  const auto quadrant = bits(shifted) + quarter_turns;
  const Real size = (quadrant & 1) != 0 ? cosine : sine;
  const Real value = (quadrant & 2) != 0 ? -size : size;
  if constexpr (quarter_turns == 0) return x == 0 ? x : value;  // -0 keeps its sign
  return value;
}

}  // namespace simrun::core::sine

#undef SIMRUN_FUSED

#endif
