#pragma once

#include <nvector/nvector_serial.h>

#include <array>
#include <cmath>
#include <cstddef>

/// Debian builds SUNDIALS without optimisation, and a large system would spend most of its time in vector arithmetic.
namespace simrun::ode::cvode_vectors {

inline std::size_t size_of(N_Vector x) { return static_cast<std::size_t>(NV_LENGTH_S(x)); }

/// z[i] = function(x[i], y[i]). `z` may be `x` or `y`.
template <class Function>
void assign(N_Vector z, N_Vector x, N_Vector y, const Function& function) {
  const double* const first = NV_DATA_S(x);
  const double* const second = NV_DATA_S(y);
  double* const out = NV_DATA_S(z);
  const std::size_t n = size_of(z);
  for (std::size_t i = 0; i < n; ++i) out[i] = function(first[i], second[i]);
}

/// The sum of term(x[i], y[i]), in four parts, so that an addition need not wait for the one before.
template <class Term>
double add_up(N_Vector x, N_Vector y, const Term& term) {
  const double* const first = NV_DATA_S(x);
  const double* const second = NV_DATA_S(y);
  const std::size_t n = size_of(x);
  std::array<double, 4> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= n; i += sums.size()) {
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += term(first[i + k], second[i + k]);
  }
  for (; i < n; ++i) sums[0] += term(first[i], second[i]);
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

/// Replaces the operations that CVODE and GMRES use most, in a serial vector and in its later clones.
inline void use_own_arithmetic(N_Vector vector) {
  vector->ops->nvlinearsum = [](double a, N_Vector x, double b, N_Vector y, N_Vector z) {
    assign(z, x, y, [a, b](double p, double q) { return a * p + b * q; });
  };
  vector->ops->nvscale = [](double c, N_Vector x, N_Vector z) {
    assign(z, x, x, [c](double p, double /*same*/) { return c * p; });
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
