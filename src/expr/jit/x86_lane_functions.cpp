#include "expr/jit/x86_lane_functions.hpp"

#include "core/math/sine.hpp"

// These are never called from C++, so their true types do not matter. sleef.h declares them only when the whole
// program is compiled for AVX2.
// clang-format off
#define SIMRUN_WIDE_FUNCTIONS(F) \
  F(tan, u10) F(asin, u10) F(acos, u10) F(atan, u10) F(sinh, u10) F(cosh, u10) F(tanh, u10) \
  F(exp, u10) F(log, u10) F(log10, u10) F(pow, u10) F(atan2, u10) F(hypot, u05) \
  F(asinh, u10) F(acosh, u10) F(atanh, u10) F(expm1, u10) F(log1p, u10) F(log2, u10) F(erf, u10) F(erfc, u15) \
  F(tgamma, u10)
// clang-format on
#define SIMRUN_DECLARE_WIDE(name, ulp) void Sleef_finz_##name##d4_##ulp##avx2();
#define SIMRUN_WIDE_CASE(name, ulp) \
  case Op::name: return Sleef_finz_##name##d4_##ulp##avx2;

extern "C" {
SIMRUN_WIDE_FUNCTIONS(SIMRUN_DECLARE_WIDE)
}

namespace simrun::expr {
namespace {

template <Op op>
[[gnu::target("avx2")]] Double4 each_alone(Double4 x) {
  const Elementary::Unary function = unary_function(op);
  return Double4{function(x[0]), function(x[1]), function(x[2]), function(x[3])};
}

template <Op op, int quarter_turns>
[[gnu::target("avx2,fma")]] Double4 each_sine(Double4 x) {
  const auto is_in_reach = (x <= sine::largest_angle) & (x >= -sine::largest_angle);
  const bool all_in_reach = _mm256_movemask_pd(reinterpret_cast<__m256d>(is_in_reach)) == 0b1111;
  return all_in_reach ? sine::turned<quarter_turns>(x) : each_alone<op>(x);
}

template <double (*function)(const LookupTable*, double)>
[[gnu::target("avx2")]] Double4 each_in_table(const LookupTable* table, Double4 x) {
  return Double4{function(table, x[0]), function(table, x[1]), function(table, x[2]), function(table, x[3])};
}

template <Op op>
[[gnu::target("avx2")]] Double4 each_pair(Double4 a, Double4 b) {
  const Elementary::Binary function = binary_function(op);
  return Double4{function(a[0], b[0]), function(a[1], b[1]), function(a[2], b[2]), function(a[3], b[3])};
}

}  // namespace

AnyFunction lane_function(Op op) {
  switch (op) {
    SIMRUN_WIDE_FUNCTIONS(SIMRUN_WIDE_CASE)
    case Op::search: return reinterpret_cast<AnyFunction>(&each_in_table<search_table>);
    case Op::lookup: return reinterpret_cast<AnyFunction>(&each_in_table<look_up>);
    case Op::sign: return reinterpret_cast<AnyFunction>(&each_alone<Op::sign>);
    case Op::sin: return reinterpret_cast<AnyFunction>(&each_sine<Op::sin, 0>);
    case Op::cos: return reinterpret_cast<AnyFunction>(&each_sine<Op::cos, 1>);
    case Op::mod: return reinterpret_cast<AnyFunction>(&each_pair<Op::mod>);
    case Op::polygamma: return reinterpret_cast<AnyFunction>(&each_pair<Op::polygamma>);
    default: return nullptr;
  }
}

}  // namespace simrun::expr
