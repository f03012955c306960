#pragma once

#include "ode/methods/adaptive_stepper.hpp"
#include "ode/methods/implicit/iteration_solver.hpp"

namespace simrun::ode {

/// The squared error of an implicit method's interpolant at the fraction u of the step.
///
/// On a forced stiff problem the end of a step is accurate however long the step is, while the rows inside it may be
/// nonsense. So the interpolant is put into the equations, and its defect is turned into an error by the step's own
/// matrix: in a stiff direction that gives the distance from the slow solution.
template <class Equations, class Number>
Number interpolation_error(Equations& rhs, const AdaptiveLayout& offsets, const IterationSolver& linear_solver,
                           double u, Number* w, const Number* dense, std::size_t dense_count, const Number* lu,
                           Number* scratch) {
  const std::size_t n = offsets.n;
  Number* const state = scratch;
  Number* const slope = scratch + n;
  Number* const defect = scratch + 2 * n;
  const Number per_time = 1.0 / w[offsets.h];
  for (std::size_t i = 0; i < n; ++i) {
    const Number change = w[offsets.end + i] - w[offsets.start + i];
    state[i] = multiply_add(u, change, w[offsets.start + i]);
    slope[i] = change;
    double factor = u;
    double factor_slope = 1;
    for (std::size_t k = 0; k < dense_count; ++k) {
      factor_slope = k % 2 == 0 ? factor_slope * (1 - u) - factor : factor_slope * u + factor;
      factor *= k % 2 == 0 ? 1 - u : u;
      state[i] = multiply_add(factor, dense[k * n + i], state[i]);
      slope[i] = multiply_add(factor_slope, dense[k * n + i], slope[i]);
    }
  }
  rhs.derivative(w[offsets.t] + u * w[offsets.h], state, defect);
  for (std::size_t i = 0; i < n; ++i) defect[i] = subtract_product(per_time, slope[i], defect[i]);
  linear_solver.solve(lu, defect);
  return mean_square<Number>(n, defect, w + offsets.weights);
}

}  // namespace simrun::ode
