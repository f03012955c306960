#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ode/methods/step_kernel.hpp"

namespace simrun::ode {

using Weights = std::vector<double>;

/// An explicit Runge-Kutta method.
struct ButcherTableau {
  const char* name;
  const char* help;
  std::vector<std::string> other_names;
  int order;
  std::vector<double> c;  ///< the nodes: the time of each stage, as a fraction of the step
  /// The Runge-Kutta matrix, with the weights b as a row. Row s makes the state of stage s + 1 from the derivatives
  /// before it. Row `stages - 1` makes the new state. An adaptive method takes the derivative there as one more stage,
  /// and any later rows serve its interpolant.
  std::vector<Weights> a;
  std::size_t stages;

  Weights error{};
  Weights coarse_error{};        ///< a second estimate, of lower order, that tempers the first
  std::vector<Weights> dense{};  ///< weights of the dense-output coefficients beyond the cubic Hermite ones
  Weights dense_error{};         ///< estimates the error of an interpolant that has stages of its own
  double stability_limit = 0;    ///< of h times a real eigenvalue
};

/// Each is a method that scenarios can name.
const std::vector<ButcherTableau>& tableaus();
const ButcherTableau& tableau_named(std::string_view name);

/// Fills the derivatives k of the stages from `first` up to `end`. The last one's state is left in `stage`.
template <class Equations, class Number>
void take_stages(const ButcherTableau& tableau, std::size_t first, std::size_t end, Equations& rhs, std::size_t n,
                 Number t, Number h, const Number* x, Number* stage_derivatives, Number* stage) {
  for (std::size_t s = first; s < end; ++s) {
    if (s > 0) combine(n, x, h, tableau.a[s - 1], stage_derivatives, stage);
    rhs.derivative(t + h * tableau.c[s], s > 0 ? stage : x, stage_derivatives + s * n);
  }
}

/// Roughly how many operations a traced step has.
std::size_t operation_count(const ButcherTableau& tableau, const Rhs& rhs);

}  // namespace simrun::ode
