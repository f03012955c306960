#include "study/search/fit/uncertainty.hpp"

#include <algorithm>
#include <cmath>

#include "core/constants.hpp"
#include "core/statistics/running_moments.hpp"

namespace simrun::study {

Uncertainty::Uncertainty(std::span<const double> x, const Residuals& residuals)
    : norms_(column_norms(residuals)), roots_(x.size()) {
  const Svd svd = normalized_svd(residuals, norms_);
  const std::size_t rank = svd.rank(residuals.rank_tolerance);
  const auto freedom = static_cast<double>(residuals.values.size() - rank);
  deviation_ = freedom > 0 ? std::sqrt(sum_of_squares(residuals.values) / freedom) : not_a_number;
  student_ = freedom > 0 ? student_margin(freedom) : not_a_number;

  for (std::size_t e = 0; e < svd.values.size(); ++e) {
    std::vector<std::size_t> involved;
    bool swamps_a_value = false;
    for (std::size_t j = 0; j < x.size(); ++j) {
      const double part = svd.right(e)[j];
      const double lost = std::abs(part) > 1e-3 ? not_a_number : 0;
      roots_[j].push_back(e < rank ? part / svd.values[e] : lost);
      if (std::abs(part) > 0.1) involved.push_back(j);
      swamps_a_value = swamps_a_value || deviation_ * std::abs(roots_[j].back()) > std::abs(x[j]) * norms_[j];
    }
    // A squared singular value of 1e-3 is a correlation of 0.999.
    const bool is_confounded = e >= rank || (svd.values[e] * svd.values[e] < 1e-3 && swamps_a_value);
    if (is_confounded && !involved.empty() && std::ranges::count(confounded, involved) == 0)
      confounded.push_back(involved);
  }
}

double Uncertainty::standard_error(std::size_t j) const {
  return deviation_ * std::sqrt(sum_of_squares(roots_[j])) / norms_[j];
}

double Uncertainty::correlation(std::size_t j, std::size_t k) const {
  const double product = inner_product(roots_[j], roots_[k]);
  return std::clamp(product / std::sqrt(sum_of_squares(roots_[j]) * sum_of_squares(roots_[k])), -1.0, 1.0);
}

}  // namespace simrun::study
