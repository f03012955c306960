#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "study/search/fit/linearization.hpp"

namespace simrun::study {

/// The linearised covariance s^2 (J^T J)^-1 of fitted values, where s^2 is the variance of the residuals.
/// All that concerns a variable which is not identifiable is NaN.
class Uncertainty {
 public:
  Uncertainty(std::span<const double> x, const Residuals& residuals);

  double standard_error(std::size_t j) const;
  /// Half the width of the 95% confidence interval, by Student's t.
  double margin(std::size_t j) const { return student_ * standard_error(j); }
  double correlation(std::size_t j, std::size_t k) const;

  /// Unidentifiable groups: variables whose effects cancel, or a single one that has no effect.
  std::vector<std::vector<std::size_t>> confounded;

 private:
  std::vector<double> norms_;
  /// The rows of V diag(values)^-1, whose inner products are (J^T J)^-1 for columns of length 1.
  std::vector<std::vector<double>> roots_;
  double deviation_;  ///< s
  double student_;
};

}  // namespace simrun::study
