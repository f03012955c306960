#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::study {

struct Residuals {
  std::vector<double> values;    ///< none if the trial failed
  std::vector<double> jacobian;  ///< d values / d x, row-major
};

struct LeastSquares {
  std::vector<double> lower;
  std::vector<double> upper;
  std::size_t max_trials = 0;
  /// How large the residuals may be from the model's own error alone, as a norm.
  double noise = 0;
  std::function<Residuals(std::span<const double> x)> evaluate;
  /// Called when the point last evaluated is the best so far.
  std::function<void()> on_better;
};

struct Solution {
  /// The sum of squares. Infinite if the start failed.
  double cost() const;
  /// Between two that are as good, the one that has converged is better.
  bool is_better_than(const Solution& other) const;

  bool has_converged = false;
  std::vector<double> x{};  ///< none if the start failed
  Residuals residuals{};
};

/// Levenberg-Marquardt within bounds. A variable whose bound is active is left out of the step.
Solution solve(const LeastSquares& problem, std::vector<double> start);

struct Uncertainty {
  std::vector<double> standard_errors;  ///< NaN where the variable is not identifiable
  /// Unidentifiable groups: variables whose effects cancel, or a single one that has no effect.
  std::vector<std::vector<std::size_t>> confounded;
};

/// From the linearised covariance s^2 (J^T J)^-1, where s^2 is the variance of the residuals.
Uncertainty uncertainty_of(const Solution& solution);

}  // namespace simrun::study
