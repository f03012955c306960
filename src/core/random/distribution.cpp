#include "core/random/distribution.hpp"

#include <algorithm>
#include <boost/math/distributions/exponential.hpp>
#include <boost/math/distributions/gamma.hpp>
#include <boost/math/distributions/lognormal.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/triangular.hpp>
#include <boost/math/distributions/uniform.hpp>
#include <boost/math/distributions/weibull.hpp>
#include <numeric>

#include "core/math/elementary.hpp"
#include "core/random/boost_policy.hpp"

namespace simrun::core {
namespace {

/// Marsaglia and Tsang's method, for a scale of 1.
double sample_gamma(double shape, RandomStream& stream) {
  const Elementary& f = elementary();
  if (shape < 1) {
    const double shrinking = f.exp(-stream.exponential() / shape);
    return shrinking * sample_gamma(shape + 1, stream);
  }
  const double d = shape - 1.0 / 3;
  while (true) {
    const double x = stream.normal();
    const double root = 1 + x / std::sqrt(9 * d);
    const double v = root * root * root;
    if (v > 0 && -stream.exponential() < x * x / 2 + d - d * v + d * f.log(v)) return d * v;
  }
}

double sample_triangular(double low, double mode, double high, double u) {
  const double width = high - low;
  return u * width < mode - low ? low + std::sqrt(u * width * (mode - low))
                                : high - std::sqrt((1 - u) * width * (high - mode));
}

/// The chances below and above x. Each keeps its digits in its own tail.
template <class Formulas>
std::pair<double, double> tails_at(const Formulas& formulas, double x) {
  const auto [min, max] = support(formulas);
  if (x <= min || x >= max) return x <= min ? std::pair(0.0, 1.0) : std::pair(1.0, 0.0);
  return {cdf(formulas, x), cdf(complement(formulas, x))};
}

}  // namespace

WeightedChoice::WeightedChoice(const std::vector<double>& weights) : cumulative_(weights.size()) {
  std::partial_sum(weights.begin(), weights.end(), cumulative_.begin());
}

std::size_t WeightedChoice::at(double probability) const {
  return static_cast<std::size_t>(std::ranges::lower_bound(cumulative_, probability * cumulative_.back()) -
                                  cumulative_.begin());
}

Distribution Distribution::uniform(double low, double high) {
  return low == high ? constant(low) : Distribution(Family::uniform, low, high);
}

Distribution Distribution::normal(double mean, double sd) {
  return sd == 0 ? constant(mean) : Distribution(Family::normal, mean, sd);
}

Distribution Distribution::lognormal(double mean, double sd) {
  const double variance = elementary().log(1 + (sd / mean) * (sd / mean));
  return variance == 0 ? constant(mean)
                       : Distribution(Family::lognormal, elementary().log(mean) - variance / 2, std::sqrt(variance));
}

Distribution Distribution::triangular(double low, double mode, double high) {
  return low == high ? constant(low) : Distribution(Family::triangular, low, mode, high);
}

Distribution Distribution::empirical(std::vector<double> values, std::vector<double> weights) {
  Distribution distribution(Family::empirical, 0);
  distribution.choice_ = WeightedChoice(weights);
  distribution.values_ = std::move(values);
  distribution.weights_ = std::move(weights);
  return distribution;
}

template <class Visit>
double Distribution::with_formulas(const Visit& visit) const {
  switch (family_) {
    case Family::exponential: return visit(boost::math::exponential_distribution<double, BoostPolicy>(1 / a_));
    case Family::uniform: return visit(boost::math::uniform_distribution<double, BoostPolicy>(a_, b_));
    case Family::normal: return visit(boost::math::normal_distribution<double, BoostPolicy>(a_, b_));
    case Family::lognormal: return visit(boost::math::lognormal_distribution<double, BoostPolicy>(a_, b_));
    case Family::gamma: return visit(boost::math::gamma_distribution<double, BoostPolicy>(a_, b_));
    case Family::weibull: return visit(boost::math::weibull_distribution<double, BoostPolicy>(a_, b_));
    default: return visit(boost::math::triangular_distribution<double, BoostPolicy>(a_, b_, c_));
  }
}

double Distribution::whole_chance_between(double low, double high) const {
  if (low > high) return 0;
  if (family_ == Family::constant) return low <= a_ && a_ <= high ? 1 : 0;
  if (family_ == Family::empirical) {
    double inside = 0;
    for (std::size_t i = 0; i < values_.size(); ++i)
      inside += low <= values_[i] && values_[i] <= high ? weights_[i] : 0;
    return inside / std::accumulate(weights_.begin(), weights_.end(), 0.0);
  }
  return with_formulas([&](const auto& formulas) {
    const auto [below_low, above_low] = tails_at(formulas, low);
    const auto [below_high, above_high] = tails_at(formulas, high);
    return below_low < 0.5 ? below_high - below_low : above_low - above_high;
  });
}

double Distribution::chance_between(double low, double high) const {
  return whole_chance_between(std::max(low, low_), std::min(high, high_)) / kept_;
}

void Distribution::truncate(double low, double high) {
  if (family_ == Family::constant || chance_between(low, high) == 1) return;
  if (family_ == Family::empirical) {
    for (std::size_t i = 0; i < values_.size(); ++i)
      weights_[i] = low <= values_[i] && values_[i] <= high ? weights_[i] : 0;
    choice_ = WeightedChoice(weights_);
    return;
  }
  is_truncated_ = true;
  low_ = std::max(low, low_);
  high_ = std::min(high, high_);
  kept_ = whole_chance_between(low_, high_);
}

double Distribution::quantile(double probability) const {
  if (family_ == Family::constant) return a_;
  if (family_ == Family::empirical) return values_[choice_.at(probability)];
  const double value = with_formulas([&](const auto& formulas) {
    const double below = tails_at(formulas, low_).first + probability * kept_;
    const double above = tails_at(formulas, high_).second + (1 - probability) * kept_;
    return below < 0.5 ? boost::math::quantile(formulas, below) : boost::math::quantile(complement(formulas, above));
  });
  return std::clamp(value, low_, high_);
}

double Distribution::sample_any(RandomStream& stream) const {
  // Drawing again is much quicker than a quantile, unless most draws would be lost.
  if (kept_ < 0.1) return quantile(stream.uniform());
  while (true) {
    const double value = sample_whole(stream);
    if (!(value < low_ || value > high_)) return value;
  }
}

double Distribution::sample_whole(RandomStream& stream) const {
  switch (family_) {
    case Family::constant: return a_;
    case Family::exponential: return a_ * stream.exponential();
    case Family::uniform: return a_ + (b_ - a_) * stream.uniform();
    case Family::normal: return a_ + b_ * stream.normal();
    case Family::lognormal: return elementary().exp(a_ + b_ * stream.normal());
    case Family::gamma: return b_ * sample_gamma(a_, stream);
    case Family::weibull: return b_ * elementary().pow(stream.exponential(), 1 / a_);
    case Family::triangular: return sample_triangular(a_, b_, c_, stream.uniform());
    default: return values_[choice_(stream)];
  }
}

double Distribution::mean() const {
  if (family_ == Family::constant) return a_;
  if (family_ == Family::empirical) {
    return std::inner_product(values_.begin(), values_.end(), weights_.begin(), 0.0) /
           std::accumulate(weights_.begin(), weights_.end(), 0.0);
  }
  if (!is_truncated_) return with_formulas([](const auto& formulas) { return boost::math::mean(formulas); });
  // The integral of the quantile, with the points crowded towards the ends, where it is steep.
  constexpr int points = 400;
  double sum = 0;
  double weights = 0;
  for (int i = 0; i < points; ++i) {
    const double u = (i + 0.5) / points;
    sum += u * (1 - u) * quantile(u * u * (3 - 2 * u));
    weights += u * (1 - u);
  }
  return sum / weights;
}

}  // namespace simrun::core
