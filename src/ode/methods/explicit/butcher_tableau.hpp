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
  std::vector<double> times;  ///< of each stage, as a fraction of the step
  /// Row s makes the state of stage s + 1 from the slopes before it. Row `stages - 1` makes the new state. An adaptive
  /// method takes the slope there as one more stage, and any later rows serve its interpolant.
  std::vector<Weights> rows;
  std::size_t stages;

  Weights error{};
  Weights coarse_error{};        ///< a second estimate, of lower order, that tempers the first
  std::vector<Weights> dense{};  ///< those beyond the cubic's
  double stability_limit = 0;    ///< of h times a real eigenvalue
};

/// Each is a method that scenarios can name.
const std::vector<ButcherTableau>& tableaus();
const ButcherTableau& tableau_named(std::string_view name);

/// Fills the slopes of the stages from `first` up to `end`. The last one's state is left in `stage`.
template <class Equations, class Number>
void take_stages(const ButcherTableau& tableau, std::size_t first, std::size_t end, Equations& flow, std::size_t n,
                 Number t, Number h, const Number* x, Number* slopes, Number* stage) {
  for (std::size_t s = first; s < end; ++s) {
    if (s > 0) combine(n, x, h, tableau.rows[s - 1], slopes, stage);
    flow.derivative(t + h * tableau.times[s], s > 0 ? stage : x, slopes + s * n);
  }
}

/// Roughly how many operations a traced step has.
std::size_t operation_count(const ButcherTableau& tableau, const Rhs& flow);

}  // namespace simrun::ode
