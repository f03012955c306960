#include "core/statistics/statistics.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <numeric>

#include "core/random/boost_policy.hpp"
#include "core/statistics/running_moments.hpp"

namespace simrun::core {
namespace {

double total(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

/// The sum of products of each value with the one `lag` later.
double lagged_products(const std::vector<double>& values, std::ptrdiff_t lag) {
  return std::inner_product(values.begin() + lag, values.end(), values.begin(), 0.0);
}

}  // namespace

double student_margin(double degrees_of_freedom) {
  return quantile(boost::math::students_t_distribution<double, BoostPolicy>(degrees_of_freedom), 0.975);
}

std::vector<double> LogHistogram::values_and_counts() const {
  std::vector<double> pairs{0, static_cast<double>(count_)};
  for (const std::vector<Bucket>& octave : octaves_) {
    for (const Bucket& bucket : octave) {
      if (bucket.count > 0) pairs.insert(pairs.end(), {bucket.sum / bucket.count, bucket.count});
      pairs[1] -= bucket.count;
    }
  }
  return pairs;
}

double LogHistogram::at(double probability) const {
  if (count_ == 0) return not_a_number;
  const auto count = static_cast<double>(count_);
  double may_exceed = count - std::max(1.0, std::ceil(probability * count * (1 - 2 * epsilon)));
  for (std::size_t octave = octaves_.size(); octave-- > 0;) {
    for (std::size_t k = octaves_[octave].size(); k-- > 0;) {
      const Bucket& bucket = octaves_[octave][k];
      may_exceed -= bucket.count;
      if (may_exceed < 0) return bucket.sum / bucket.count;
    }
  }
  return 0;
}

ConfidenceInterval ratio_by_batch_means(std::vector<double> numerators, std::vector<double> denominators) {
  constexpr std::size_t fewest_batches = 4;
  const double denominator = total(denominators);
  if (!(denominator > 0)) return {};
  const double ratio = total(numerators) / denominator;
  if (std::ranges::count_if(denominators, [](double d) { return d > 0; }) < 8) return {ratio};

  std::vector<double>& residuals = numerators;
  for (std::size_t i = 0; i < residuals.size(); ++i) residuals[i] -= ratio * denominators[i];
  // The correlation is judged once, while there are enough batches to judge it. Each merge roughly squares it.
  double correlation = lagged_products(residuals, 1) / lagged_products(residuals, 0);
  for (; residuals.size() > fewest_batches && correlation > 0.03; correlation *= correlation) {
    for (std::size_t i = 0; i < residuals.size() / 2; ++i) residuals[i] = residuals[2 * i] + residuals[2 * i + 1];
    residuals.resize(residuals.size() / 2);
  }
  const auto n = static_cast<double>(residuals.size());
  const double t = student_margin(n - 1);
  const double margin = t * std::sqrt(lagged_products(residuals, 0) * n / (n - 1)) / denominator;
  return {ratio, ratio - margin, ratio + margin};
}

std::size_t transient_length(const std::vector<double>& series) {
  constexpr std::size_t group = 5;
  const std::size_t groups = series.size() / group;
  double mean = 0;
  double squares = 0;
  double min = infinity;
  std::size_t best = 0;
  for (std::size_t dropped = groups; dropped-- > 0;) {
    const auto first = series.begin() + static_cast<std::ptrdiff_t>(dropped * group);
    const double value = std::accumulate(first, first + group, 0.0) / group;
    const auto kept = static_cast<double>(groups - dropped);
    const double deviation = value - mean;
    mean += deviation / kept;
    squares += deviation * (value - mean);
    if (dropped <= groups / 2 && squares / (kept * kept) <= min) {
      min = squares / (kept * kept);
      best = dropped;
    }
  }
  return best * group;
}

}  // namespace simrun::core
