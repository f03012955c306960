#include "core/random/random.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "core/random/distribution.hpp"
#include "core/statistics/statistics.hpp"
#include "support/namespaces.hpp"

namespace simrun::tests {
namespace {

using Cdf = std::function<double(double)>;

/// Kolmogorov's statistic exceeds this with a chance of 2*exp(-2*2.5^2), or 7e-6.
constexpr double kolmogorov_limit = 2.5;

double kolmogorov(std::vector<double> values, const Cdf& cdf) {
  std::ranges::sort(values);
  const auto n = static_cast<double>(values.size());
  double worst = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double gap = std::abs(cdf(values[i]) - (static_cast<double>(i) + 0.5) / n) + 0.5 / n;
    worst = std::isnan(gap) ? infinity : std::max(worst, gap);
  }
  return worst * std::sqrt(n);
}

double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double exponential_cdf(double x) { return -std::expm1(-x); }

std::vector<double> draws(const Distribution& distribution, std::size_t count, std::string_view purpose) {
  RandomStream stream({1, 0}, purpose);
  std::vector<double> values(count);
  for (double& value : values) value = distribution.sample(stream);
  return values;
}

struct Family {
  const char* name;
  Distribution distribution;
  Cdf cdf;
  double mean;
  double tail;  ///< less than a tenth lies above it
};

std::vector<Family> families() {
  const double spread = std::sqrt(std::log(1.25));
  return {
      {"exponential", Distribution::exponential(2), [](double x) { return exponential_cdf(x / 2); }, 2, 9},
      {"uniform", Distribution::uniform(-1, 5), [](double x) { return (x + 1) / 6; }, 2, 4.7},
      {"normal", Distribution::normal(2, 3), [](double x) { return normal_cdf((x - 2) / 3); }, 2, 17},
      {"lognormal", Distribution::lognormal(2, 1),
       [=](double x) { return normal_cdf(std::log(x / 2) / spread + spread / 2); }, 2, 6},
      {"gamma 1/2", Distribution::gamma(0.5, 4), [](double x) { return std::erf(std::sqrt(x / 4)); }, 2, 10},
      {"gamma 1", Distribution::gamma(1, 2), [](double x) { return exponential_cdf(x / 2); }, 2, 9},
      {"gamma 3", Distribution::gamma(3, 0.5), [](double x) { return 1 - std::exp(-2 * x) * (1 + 2 * x + 2 * x * x); },
       1.5, 4},
      {"weibull", Distribution::weibull(1.5, 2), [](double x) { return exponential_cdf(std::pow(x / 2, 1.5)); },
       2 * std::tgamma(5.0 / 3), 5},
      {"triangular", Distribution::triangular(0, 1, 5),
       [](double x) { return x < 1 ? x * x / 5 : 1 - (5 - x) * (5 - x) / 20; }, 2, 4.5},
  };
}

TEST(Distributions, FollowTheirCdfs) {
  for (const Family& family : families()) {
    SCOPED_TRACE(family.name);
    EXPECT_LT(kolmogorov(draws(family.distribution, 50'000, family.name), family.cdf), kolmogorov_limit);
    EXPECT_NEAR(family.distribution.mean(), family.mean, 1e-12);
  }
}

TEST(Distributions, FollowTheirCdfsWhenTruncatedWidelyNarrowlyOrToATail) {
  for (const Family& family : families()) {
    for (const auto& ends : {std::pair(0.5, 3.0), std::pair(0.2, 0.3), std::pair(family.tail, infinity)}) {
      SCOPED_TRACE(testing::Message() << family.name << " from " << ends.first);
      const double below = family.cdf(ends.first);
      const double kept = (std::isinf(ends.second) ? 1 : family.cdf(ends.second)) - below;
      Distribution cut = family.distribution;
      EXPECT_NEAR(cut.chance_between(ends.first, ends.second), kept, 1e-12);
      cut.truncate(ends.first, ends.second);
      const std::vector<double> values = draws(cut, 5000, family.name);
      EXPECT_GE(std::ranges::min(values), ends.first);
      EXPECT_LE(std::ranges::max(values), ends.second);
      EXPECT_LT(kolmogorov(values, [&](double x) { return (family.cdf(x) - below) / kept; }), kolmogorov_limit);
      const double mean = std::accumulate(values.begin(), values.end(), 0.0) / 5000;
      double squares = 0;
      for (const double value : values) squares += (value - mean) * (value - mean);
      EXPECT_NEAR(cut.mean(), mean, 5 * std::sqrt(squares) / 5000);
    }
  }
}

TEST(Distributions, EmpiricalValuesComeByTheirWeights) {
  Distribution distribution = Distribution::empirical({0, 1, 2, 3, 9}, {0, 1, 0, 3, 4});
  EXPECT_DOUBLE_EQ(distribution.mean(), 46.0 / 8);
  distribution.truncate(0, 3);
  EXPECT_DOUBLE_EQ(distribution.mean(), 2.5);
  const std::vector<double> values = draws(distribution, 40'000, "empirical");
  const auto ones = std::ranges::count(values, 1.0);
  EXPECT_EQ(ones + std::ranges::count(values, 3.0), 40'000);
  EXPECT_NEAR(static_cast<double>(ones), 10'000, 5 * std::sqrt(40'000 * 3.0 / 16));
}

TEST(RandomStream, ZigguratTailsHaveTheRightWeightAndShape) {
  constexpr int count = 4'000'000;
  const auto check = [](const std::vector<double>& tail, double start, const Cdf& cdf) {
    const double beyond = 1 - cdf(start);
    EXPECT_NEAR(static_cast<double>(tail.size()), count * beyond, 5 * std::sqrt(count * beyond));
    EXPECT_LT(kolmogorov(tail, [&](double x) { return 1 - (1 - cdf(x)) / beyond; }), kolmogorov_limit);
  };
  RandomStream stream({2, 0}, "tails");
  std::vector<double> upper;
  std::vector<double> lower;
  std::vector<double> exponential;
  for (int i = 0; i < count; ++i) {
    if (const double x = stream.normal(); std::abs(x) > 3.5) (x > 0 ? upper : lower).push_back(std::abs(x));
    if (const double x = stream.exponential(); x > 7.5) exponential.push_back(x);
  }
  check(upper, 3.5, normal_cdf);
  check(lower, 3.5, normal_cdf);
  check(exponential, 7.5, exponential_cdf);
}

TEST(RandomStream, RepeatsForOneKeyAndIsIndependentOfAnyOther) {
  std::vector<RandomStream> streams{{{0, 0}, "a"}, {{1, 0}, "a"}, {{0, 1}, "a"}, {{1, 1}, "a"}, {{0, 0}, "b"}};
  RandomStream same({0, 0}, "a");
  RandomStream first = streams.front();
  for (int i = 0; i < 100; ++i) ASSERT_EQ(same.bits(), first.bits());
  std::vector<std::uint64_t> words;
  words.reserve(1000 * streams.size());
  for (std::size_t i = 0; i < streams.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      RandomStream a = streams[i];
      RandomStream b = streams[j];
      std::vector<double> products(10'000);
      for (double& product : products) product = a.uniform() * b.uniform();
      EXPECT_LT(kolmogorov(products, [](double x) { return x - x * std::log(x); }), kolmogorov_limit);
    }
    RandomStream copy = streams[i];
    for (int k = 0; k < 1000; ++k) words.push_back(copy.bits());
  }
  std::ranges::sort(words);
  EXPECT_EQ(std::ranges::adjacent_find(words), words.end()) << "one stream overlaps another";
}

TEST(LogHistogram, KeepTheirStatedError) {
  std::vector<double> values = draws(Distribution::weibull(0.2, 1), 20'000, "percentiles");
  LogHistogram percentiles;
  for (const double value : values) percentiles.add(value);
  std::ranges::sort(values);
  for (std::size_t rank = 20; rank <= values.size(); rank += 20) {
    const double exact = values[rank - 1];
    ASSERT_NEAR(percentiles.at(static_cast<double>(rank) / 20'000), exact, std::max(0.004 * exact, 1e-12)) << rank;
  }
}

TEST(LogHistogram, GiveBackZerosAndRepeatedValues) {
  LogHistogram percentiles;
  EXPECT_TRUE(std::isnan(percentiles.at(0.5)));
  for (int i = 0; i < 100; ++i) percentiles.add(i < 90 ? 0 : 300);
  EXPECT_EQ(percentiles.at(0.9), 0);
  EXPECT_EQ(percentiles.at(0.91), 300);
}

TEST(TransientLength, IsTheMinimumOfTheMser5Statistic) {
  for (const double decay : {1.0, 20.0, 60.0, 2000.0}) {
    std::vector<double> series = draws(Distribution::normal(0, 1), 1000, "mser");
    std::vector<double> groups(200);
    for (std::size_t i = 0; i < series.size(); ++i) {
      series[i] += 30 * std::exp(-static_cast<double>(i) / decay);
      groups[i / 5] += series[i] / 5;
    }
    std::vector<double> statistic(101);
    for (std::size_t dropped = 0; dropped < statistic.size(); ++dropped) {
      const auto kept = static_cast<double>(200 - dropped);
      double mean = 0;
      for (std::size_t k = dropped; k < 200; ++k) mean += groups[k] / kept;
      for (std::size_t k = dropped; k < 200; ++k) statistic[dropped] += std::pow((groups[k] - mean) / kept, 2);
    }
    EXPECT_EQ(transient_length(series), 5 * (std::ranges::min_element(statistic) - statistic.begin())) << decay;
  }
  EXPECT_EQ(transient_length(std::vector<double>(100, 3)), 0);
  EXPECT_EQ(transient_length({}), 0);
}

}  // namespace
}  // namespace simrun::tests
