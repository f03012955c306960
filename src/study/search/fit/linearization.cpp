#include "study/search/fit/linearization.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace simrun::study {

double inner_product(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.data(), a.data() + a.size(), b.data(), 0.0);
}

std::vector<double> column_norms(const Residuals& residuals) {
  const std::vector<double>& jacobian = residuals.jacobian;
  const std::size_t n = jacobian.size() / residuals.values.size();
  // Dividing by the largest entry keeps the squares from overflowing, and from vanishing.
  std::vector<double> norms(n);
  std::vector<double> sums(n);
  for (std::size_t e = 0; e < jacobian.size(); ++e) norms[e % n] = std::max(norms[e % n], std::abs(jacobian[e]));
  for (std::size_t e = 0; e < jacobian.size(); ++e) {
    const double fraction = jacobian[e] != 0 ? jacobian[e] / norms[e % n] : 0;
    sums[e % n] += fraction * fraction;
  }
  for (std::size_t j = 0; j < n; ++j) norms[j] *= std::sqrt(sums[j]);
  return norms;
}

Svd normalized_svd(const Residuals& residuals, std::span<const double> norms) {
  std::vector<double> matrix = residuals.jacobian;
  for (std::size_t e = 0; e < matrix.size(); ++e) {
    const double norm = norms[e % norms.size()];
    matrix[e] = norm > 0 ? matrix[e] / norm : 0;
  }
  return {matrix, norms.size()};
}

Linearization::Linearization(const Residuals& residuals, std::span<const double> norms, std::vector<double> scales)
    : scales_(std::move(scales)),
      normalized_(normalized_svd(residuals, norms)),
      rank_(normalized_.rank(residuals.rank_tolerance)) {
  const std::size_t n = norms.size();
  std::vector<double> matrix(rank_ * n);
  for (std::size_t j = 0; j < n; ++j) {
    if (norms[j] == 0) scales_[j] = 0;
    for (std::size_t e = 0; e < rank_ && norms[j] > 0; ++e)
      matrix[e * n + j] = normalized_.values[e] * normalized_.right(e)[j] * (norms[j] / scales_[j]);
  }
  if (rank_ > 0) scaled_.emplace(matrix, n);
  projected_ = project(residuals.values);
  promise_ = sum_of_squares(projected_);
}

std::vector<double> Linearization::project(std::span<const double> residuals) const {
  std::vector<double> first(rank_);
  std::vector<double> second(rank_);
  for (std::size_t e = 0; e < rank_; ++e) first[e] = inner_product(normalized_.left(e), residuals);
  for (std::size_t e = 0; scaled_ && e < rank_; ++e) second[e] = inner_product(scaled_->left(e), first);
  return second;
}

/// Newton's method on 1/|D v| - 1/radius, which is concave in the damping, so that it rises to the root (Hebden).
double Linearization::damping_for(double radius) const {
  constexpr double min = 1e-100;  // so that a singular value near 0 cannot overflow the sums
  double damping = min;
  for (int iteration = 0; scaled_ && iteration < 100; ++iteration) {
    double squares = 0;
    double slope = 0;
    for (std::size_t e = 0; e < rank_; ++e) {
      const double value = scaled_->values[e];
      const double part = value * (projected_[e] / radius) / (value * value + damping);
      squares += part * part;
      slope += part * part / (value * value + damping);
    }
    if (!(squares > 1.02)) break;
    damping += (std::sqrt(squares) - 1) * (squares / slope);
  }
  return damping;
}

std::vector<double> Linearization::step(std::span<const double> residuals, double damping) const {
  const std::vector<double> projected = project(residuals);
  std::vector<double> change(scales_.size());
  for (std::size_t e = 0; scaled_ && e < rank_; ++e) {
    const double value = scaled_->values[e];
    const double part = value * projected[e] / (value * value + damping);
    for (std::size_t j = 0; j < change.size(); ++j) change[j] -= part * scaled_->right(e)[j];
  }
  for (std::size_t j = 0; j < change.size(); ++j) change[j] = scales_[j] > 0 ? change[j] / scales_[j] : 0;
  return change;
}

}  // namespace simrun::study
