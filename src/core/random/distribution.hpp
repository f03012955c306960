#pragma once

#include <cstdint>
#include <vector>

#include "core/constants.hpp"
#include "core/random/random.hpp"

namespace simrun::core {

/// Picks positions in proportion to their weights.
class WeightedChoice {
 public:
  WeightedChoice() = default;
  /// The weights are not negative, and not all zero.
  explicit WeightedChoice(const std::vector<double>& weights);

  std::size_t operator()(RandomStream& stream) const { return at(stream.uniform()); }
  /// The index at which the cumulative weight reaches the given fraction of the total.
  std::size_t at(double probability) const;

 private:
  std::vector<double> cumulative_;
};

class Distribution {
 public:
  static Distribution constant(double value) { return {Family::constant, value}; }
  static Distribution exponential(double mean) { return {Family::exponential, mean}; }
  static Distribution uniform(double low, double high);
  static Distribution normal(double mean, double sd);
  /// The mean and the standard deviation are those of the variable, not of its logarithm.
  static Distribution lognormal(double mean, double sd);
  static Distribution gamma(double shape, double scale) { return {Family::gamma, shape, scale}; }
  static Distribution weibull(double shape, double scale) { return {Family::weibull, shape, scale}; }
  static Distribution triangular(double low, double mode, double high);
  static Distribution empirical(std::vector<double> values, std::vector<double> weights);

  /// The chance of a value from `low` to `high`.
  double chance_between(double low, double high) const;
  /// Leaves out what is below `low` or above `high`. The chance between them must be above 0.
  void truncate(double low, double high);

  double sample(RandomStream& stream) const {
    return family_ == Family::exponential && !is_truncated_ ? a_ * stream.exponential() : sample_any(stream);
  }
  /// The inverse distribution function. `probability` is above 0 and below 1.
  double quantile(double probability) const;
  double mean() const;
  bool is_constant() const { return family_ == Family::constant; }

 private:
  enum class Family : std::uint8_t {
    constant,
    exponential,
    uniform,
    normal,
    lognormal,
    gamma,
    weibull,
    triangular,
    empirical
  };

  Distribution(Family family, double a, double b = 0, double c = 0) : family_(family), a_(a), b_(b), c_(c) {}

  double sample_any(RandomStream& stream) const;
  double sample_whole(RandomStream& stream) const;
  /// Calls `visit` with Boost's form of a continuous distribution.
  template <class Visit>
  double with_formulas(const Visit& visit) const;
  double whole_chance_between(double low, double high) const;

  Family family_;
  double a_;
  double b_;
  double c_;
  std::vector<double> values_;
  std::vector<double> weights_;
  WeightedChoice choice_;
  bool is_truncated_ = false;
  double low_ = -infinity;
  double high_ = infinity;
  double kept_ = 1;
};

}  // namespace simrun::core
