#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "study/search/fit/linearization.hpp"

namespace simrun::study {

struct LeastSquares {
  std::vector<double> lower{};
  std::vector<double> upper{};
  std::size_t max_trials = 0;
  std::function<Residuals(std::span<const double> x, bool with_jacobian)> evaluate{};
  /// Called when the point last evaluated is a new one, and not one that only lacked its Jacobian.
  std::function<void()> on_trial = [] {};
  /// Called when the point last evaluated is the best so far.
  std::function<void()> on_better = [] {};
};

struct Solution {
  /// The sum of squares. Infinite if the start failed.
  double cost() const;
  /// Between two that are as good, the one that has converged is better.
  bool is_better_than(const Solution& other) const;

  bool has_converged = false;  ///< only at a stationary point
  bool is_out_of_trials = false;
  std::vector<double> x{};  ///< none if the start failed
  Residuals residuals{};
};

/// Minimises |r(x)|^2 within bounds, by Levenberg-Marquardt with a trust region (Moré) and geodesic acceleration.
///
/// With D the longest that each column of the Jacobian J has been, the step v minimises |r + J v| over |D v| <= radius.
/// What the linear model missed, e = r(x + v) - r - J v, is half the second derivative along v. Solving the same damped
/// problem for e gives a correction c, and x + v + c follows a curved valley where x + v would leave it. A step whose
/// |D c| is not small beside |D v| is refused even if it gains, since that is how a variable is lost on a plateau.
Solution solve(const LeastSquares& problem, std::vector<double> start);

}  // namespace simrun::study
