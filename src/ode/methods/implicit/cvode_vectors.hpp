#pragma once

#include <nvector/nvector_serial.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <utility>

#include "core/math/simd.hpp"

/// A large system spends most of its time in vector arithmetic, for which SUNDIALS uses no AVX2, and Debian's build no
/// optimisation at all.
namespace simrun::ode::cvode_vectors {

inline std::size_t size_of(N_Vector x) { return static_cast<std::size_t>(NV_LENGTH_S(x)); }

/// Whether the last pass over vectors ended at their start. The next begins there, on what is still in the cache.
inline thread_local bool ended_at_start = false;

/// z[i] = function(x[i], y[i]). `z` may be `x` or `y`.
template <class Function>
void assign(N_Vector z, N_Vector x, N_Vector y, const Function& function) {
  constexpr std::size_t block = 2048;
  const std::size_t n = size_of(z);
  const std::size_t blocks = (n + block - 1) / block;
  const bool is_backward = ended_at_start = !ended_at_start;
  core::with_widest_lanes([=] {
    const Function apply = function;  // a copy that no store can change
    const double* const first = NV_DATA_S(x);
    const double* const second = NV_DATA_S(y);
    double* const out = NV_DATA_S(z);
    for (std::size_t b = 0; b < blocks; ++b) {
      const std::size_t start = block * (is_backward ? blocks - 1 - b : b);
      const std::size_t end = std::min(n, start + block);
      for (std::size_t i = start; i < end; ++i) out[i] = apply(first[i], second[i]);
    }
  });
}

/// The sum of term(x[i], y[i]), in sixteen parts, so that an addition need not wait for the one before.
template <class Term>
double add_up(N_Vector x, N_Vector y, const Term& term) {
  double total = 0;
  ended_at_start = false;
  core::with_widest_lanes([&] {
    const double* const first = NV_DATA_S(x);
    const double* const second = NV_DATA_S(y);
    const std::size_t n = size_of(x);
    std::array<double, 16> sums{};
    std::size_t i = 0;
    for (; i + sums.size() <= n; i += sums.size()) {
      for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += term(first[i + k], second[i + k]);
    }
    for (; i < n; ++i) total += term(first[i], second[i]);
    for (const double sum : sums) total += sum;
  });
  return total;
}

inline bool is_finite(N_Vector x) {
  return add_up(x, x, [](double p, double /*same*/) { return 0 * p; }) == 0;
}

/// Replaces the operations that CVODE and GMRES use most, in a serial vector and in its later clones.
inline void use_own_arithmetic(N_Vector vector) {
  vector->ops->nvlinearsum = [](double a, N_Vector x, double b, N_Vector y, N_Vector z) {
    assign(z, x, y, [a, b](double p, double q) { return a * p + b * q; });
  };
  vector->ops->nvscale = [](double c, N_Vector x, N_Vector z) {
    if (c != 1 || z != x) assign(z, x, x, [c](double p, double /*same*/) { return c * p; });
  };
  vector->ops->nvconst = [](double c, N_Vector z) {
    assign(z, z, z, [c](double /*old*/, double /*same*/) { return c; });
  };
  vector->ops->nvprod = [](N_Vector x, N_Vector y, N_Vector z) {
    assign(z, x, y, [](double p, double q) { return p * q; });
  };
  vector->ops->nvdiv = [](N_Vector x, N_Vector y, N_Vector z) {
    assign(z, x, y, [](double p, double q) { return p / q; });
  };
  vector->ops->nvdotprod = [](N_Vector x, N_Vector y) {
    return add_up(x, y, [](double p, double q) { return p * q; });
  };
  vector->ops->nvwrmsnorm = [](N_Vector x, N_Vector weights) {
    const double sum = add_up(x, weights, [](double p, double w) { return (p * w) * (p * w); });
    return std::sqrt(sum / static_cast<double>(size_of(x)));
  };
}

}  // namespace simrun::ode::cvode_vectors
