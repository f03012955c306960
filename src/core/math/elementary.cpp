#include "core/math/elementary.hpp"

#include <cmath>

#include "core/math/sine.hpp"

// sleef.h declares the forms that use fused multiply-add only when the whole program is compiled for it.
#define SIMRUN_UNARY(F) F(sin) F(cos) F(tan) F(asin) F(acos) F(atan) F(sinh) F(cosh) F(tanh) F(exp) F(log) F(log10)
#define SIMRUN_BINARY(F) F(pow, u10) F(atan2, u10) F(hypot, u05)

#define SIMRUN_DECLARE_UNARY(name)                  \
  double Sleef_finz_##name##d1_u10purecfma(double); \
  double Sleef_cinz_##name##d1_u10purec(double);
#define SIMRUN_DECLARE_BINARY(name, ulp)                        \
  double Sleef_finz_##name##d1_##ulp##purecfma(double, double); \
  double Sleef_cinz_##name##d1_##ulp##purec(double, double);

extern "C" {
SIMRUN_UNARY(SIMRUN_DECLARE_UNARY)
SIMRUN_BINARY(SIMRUN_DECLARE_BINARY)
}

#define SIMRUN_FUSED_UNARY(name) Sleef_finz_##name##d1_u10purecfma,
#define SIMRUN_FUSED_BINARY(name, ulp) Sleef_finz_##name##d1_##ulp##purecfma,
#define SIMRUN_PLAIN_UNARY(name) Sleef_cinz_##name##d1_u10purec,
#define SIMRUN_PLAIN_BINARY(name, ulp) Sleef_cinz_##name##d1_##ulp##purec,

namespace simrun::core {
namespace {

#if defined(__x86_64__)
template <int quarter_turns, Elementary::Unary for_any_angle>
[[gnu::target("avx2,fma")]] double quick_sine(double x) {
  return std::abs(x) <= sine::largest_angle ? sine::turned<quarter_turns>(x) : for_any_angle(x);
}
#endif

Elementary fused_functions() {
  Elementary functions{SIMRUN_UNARY(SIMRUN_FUSED_UNARY) SIMRUN_BINARY(SIMRUN_FUSED_BINARY)};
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

const Elementary& elementary() {
  static const Elementary chosen =
      cpu_has_avx2_and_fma() ? fused_functions()
                             : Elementary{SIMRUN_UNARY(SIMRUN_PLAIN_UNARY) SIMRUN_BINARY(SIMRUN_PLAIN_BINARY)};
  return chosen;
}

}  // namespace simrun::core
