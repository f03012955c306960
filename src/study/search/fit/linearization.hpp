#pragma once

#include <optional>
#include <span>
#include <vector>

#include "study/search/fit/svd.hpp"

namespace simrun::study {

/// The `rank_tolerance` of a Jacobian whose only error is rounding.
constexpr double min_rank_tolerance = 1e-13;

struct Residuals {
  std::vector<double> values{};    ///< none if the trial failed
  std::vector<double> jacobian{};  ///< d values / d x, row-major, if it was asked for
  /// These two come with the Jacobian. `noise` is how large the values may be from the model's own error, as a norm.
  double noise = 0;
  /// Below this fraction of the largest, a singular value is lost in the Jacobian's error.
  double rank_tolerance = 0;
};

double inner_product(std::span<const double> a, std::span<const double> b);
inline double sum_of_squares(std::span<const double> values) { return inner_product(values, values); }

/// The length of each of the Jacobian's columns.
std::vector<double> column_norms(const Residuals& residuals);
/// Of the Jacobian with each column divided by its norm. A norm of 0 leaves a column of zeros.
Svd normalized_svd(const Residuals& residuals, std::span<const double> norms);

/// The damped linear problem of one Jacobian J: for residuals r and a damping λ, the step v that minimises
///
///     |r + J v|^2 + λ |D v|^2,    where D is a diagonal of scales.
///
/// The rank is decided with J's columns at length 1, so that it depends on neither the variables' units nor D.
class Linearization {
 public:
  /// A variable whose norm is given as 0 does not move. The others have scales above 0.
  Linearization(const Residuals& residuals, std::span<const double> norms, std::vector<double> scales);

  /// By how much the undamped step would lower the sum of squares. It is 0 just where the sum is stationary.
  double promise() const { return promise_; }
  /// The least damping whose step has |D v| no more than about `radius`.
  double damping_for(double radius) const;
  std::vector<double> step(std::span<const double> residuals, double damping) const;

 private:
  /// In the left singular vectors of J D^-1.
  std::vector<double> project(std::span<const double> residuals) const;

  std::vector<double> scales_;  ///< 0 for a variable that does not move
  Svd normalized_;
  std::size_t rank_;
  std::optional<Svd> scaled_;  ///< of U^T J D^-1, for the first `rank_` columns of U; none if there are none
  std::vector<double> projected_;
  double promise_ = 0;
};

}  // namespace simrun::study
