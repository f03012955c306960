#include "core/math/elementary.hpp"

#include <array>
#include <cmath>

#include "core/math/sine.hpp"

// sleef.h declares the forms that use fused multiply-add only when the whole program is compiled for it.
// clang-format off
#define SIMRUN_UNARY(F) \
  F(sin, u10) F(cos, u10) F(tan, u10) F(asin, u10) F(acos, u10) F(atan, u10) F(sinh, u10) F(cosh, u10) F(tanh, u10) \
  F(exp, u10) F(log, u10) F(log10, u10) F(asinh, u10) F(acosh, u10) F(atanh, u10) F(expm1, u10) F(log1p, u10) \
  F(log2, u10) F(erf, u10) F(erfc, u15) F(tgamma, u10)
// clang-format on
#define SIMRUN_BINARY(F) F(pow, u10) F(atan2, u10) F(hypot, u05)

#define SIMRUN_DECLARE_UNARY(name, ulp)                 \
  double Sleef_finz_##name##d1_##ulp##purecfma(double); \
  double Sleef_cinz_##name##d1_##ulp##purec(double);
#define SIMRUN_DECLARE_BINARY(name, ulp)                        \
  double Sleef_finz_##name##d1_##ulp##purecfma(double, double); \
  double Sleef_cinz_##name##d1_##ulp##purec(double, double);

extern "C" {
SIMRUN_UNARY(SIMRUN_DECLARE_UNARY)
SIMRUN_BINARY(SIMRUN_DECLARE_BINARY)
}

#define SIMRUN_FUSED_UNARY(name, ulp) Sleef_finz_##name##d1_##ulp##purecfma,
#define SIMRUN_FUSED_BINARY(name, ulp) Sleef_finz_##name##d1_##ulp##purecfma,
#define SIMRUN_PLAIN_UNARY(name, ulp) Sleef_cinz_##name##d1_##ulp##purec,
#define SIMRUN_PLAIN_BINARY(name, ulp) Sleef_cinz_##name##d1_##ulp##purec,

namespace simrun::core {
namespace {

#if defined(__x86_64__)
template <int quarter_turns, Elementary::Unary for_any_angle>
[[gnu::target("avx2,fma")]] double quick_sine(double x) {
  return std::abs(x) <= sine::largest_angle ? sine::turned<quarter_turns>(x) : for_any_angle(x);
}
#endif

/// A smoothed sign, tanh(v/small), is mostly where SLEEF gives exactly 1 or -1, but only after all its work.
double quick_tanh(double x) { return std::abs(x) > 19 ? std::copysign(1.0, x) : Sleef_finz_tanhd1_u10purecfma(x); }

Elementary fused_functions() {
  Elementary functions{SIMRUN_UNARY(SIMRUN_FUSED_UNARY) SIMRUN_BINARY(SIMRUN_FUSED_BINARY)};
  functions.tanh = quick_tanh;
#if defined(__x86_64__)
  functions.sin = quick_sine<0, Sleef_finz_sind1_u10purecfma>;
  functions.cos = quick_sine<1, Sleef_finz_cosd1_u10purecfma>;
#endif
  return functions;
}

}  // namespace

bool cpu_has_avx2_and_fma() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

bool cpu_has_avx512() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
#else
  return false;
#endif
}

const Elementary& elementary() {
  static const Elementary chosen =
      cpu_has_avx2_and_fma() ? fused_functions()
                             : Elementary{SIMRUN_UNARY(SIMRUN_PLAIN_UNARY) SIMRUN_BINARY(SIMRUN_PLAIN_BINARY)};
  return chosen;
}

/// With s = (-1)^(n+1), psi_n(x) = psi_n(x + 1) + s n!/x^(n+1) takes x to where the asymptotic series holds:
///   s psi_n(x) = (n-1)!/x^n + n!/(2 x^(n+1)) + sum over k of B_2k (2k+n-1)!/((2k)! x^(2k+n)),
/// with -log(x) as the first term for n = 0.
double polygamma(double n, double x) {
  constexpr std::array bernoulli{1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6};
  if (!(n >= 0 && n <= 32 && n == std::floor(n))) return std::nan("");
  if (x < -200) return 0;
  const auto scaled_power = [n](double at) {  // n!/at^(n+1)
    double term = 1 / at;
    for (int k = 1; k <= n; ++k) term *= k / at;
    return term;
  };
  double sum = 0;
  while (x < 16 + n) sum += scaled_power(x++);
  double term = scaled_power(x);
  sum += term / 2 + (n == 0 ? -elementary().log(x) : term * x / n);
  term *= (n + 1) / (2 * x);
  double order = 2;
  for (const double number : bernoulli) {
    sum += number * term;
    term *= (order + n) * (order + n + 1) / ((order + 1) * (order + 2) * x * x);
    order += 2;
  }
  return std::fmod(n, 2) == 0 ? -sum : sum;
}

}  // namespace simrun::core
