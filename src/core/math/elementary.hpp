#pragma once

#include "core/namespaces.hpp"

namespace simrun::core {

/// The one implementation of each elementary function that expressions use. They are SLEEF's and those of sine.hpp,
/// whose scalar and vector forms give the same bits, and which do not change with the C library.
struct Elementary {
  using Unary = double (*)(double);
  using Binary = double (*)(double, double);

  Unary sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, exp, log, log10;
  Unary asinh, acosh, atanh, expm1, log1p, log2, erf, erfc, tgamma;
  Binary pow, atan2, hypot;
};

const Elementary& elementary();

/// The derivative of log(gamma(x)) of order n + 1. It serves only the derivatives of gamma, so it is 0 below -200,
/// where they all underflow.
double polygamma(double n, double x);

/// True on x86-64 with AVX2 and fused multiply-add, which generated code needs.
bool cpu_has_avx2_and_fma();
bool cpu_has_avx512();

}  // namespace simrun::core
