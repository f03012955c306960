#include <numeric>

#include "core/random/random.hpp"
#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

/// The sample's mean and variance must each be within five standard errors.
void expect_moments(const std::vector<double>& values, double mean, double variance) {
  const auto n = static_cast<double>(values.size());
  ASSERT_GE(n, 300);
  double second = 0;
  double fourth = 0;
  for (const double value : values) {
    second += std::pow(value - mean, 2) / n;
    fourth += std::pow(value - mean, 4) / n;
  }
  EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0) / n, mean, 5 * std::sqrt(variance / n));
  EXPECT_NEAR(second, variance, 5 * std::sqrt((fourth - second * second) / n));
}

std::vector<double> over_seeds(const std::string& scenario, const std::string& result) {
  std::vector<double> values(400);
  for (std::size_t seed = 0; seed < values.size(); ++seed)
    values[seed] = run_without_tables(scenario, {setting("seed", seed)})[result];
  return values;
}

std::vector<double> increments(std::vector<double> values) {
  std::adjacent_difference(values.begin(), values.end(), values.begin());
  values.erase(values.begin());
  return values;
}

std::string reactions(int count, const std::string& list, double stop) {
  return fmt::format(R"({{"model": {{"type": "reactions", "species": {{"X": {}}}, "reactions": [{}]}},
                         "time": {{"stop": {}}}}})",
                     count, list, stop);
}

TEST(Reactions, LinearBirthAndDeathHasKendallsMoments) {
  const double growth = std::exp(0.5 * 2);
  const std::string list = R"({"change": {"X": 1}, "rate": "X"}, {"change": {"X": -1}, "rate": "0.5*X"})";
  expect_moments(over_seeds(reactions(20, list, 2), "final.X"), 20 * growth, 20 * 3 * growth * (growth - 1));
}

TEST(Reactions, AVaryingRateGivesAPoissonCountOfItsIntegral) {
  for (const auto& [rate, integral] :
       {std::pair("10*(1 + sin(t))", 10 * (6 - std::cos(5.0))), std::pair("if(t > 3 and t < 3.01, 2000, 0)", 20.0),
        std::pair("t^2", 125.0 / 3)}) {
    SCOPED_TRACE(rate);
    const std::string list = fmt::format(R"({{"change": {{"X": 1}}, "rate": "{}"}})", rate);
    expect_moments(over_seeds(reactions(0, list, 5), "final.X"), integral, integral);
  }
}

TEST(Reactions, DeathAtARisingRateLeavesABinomialCount) {
  const double survival = std::exp(-0.5);
  expect_moments(over_seeds(reactions(100, R"({"change": {"X": -1}, "rate": "t*X"})", 1), "final.X"), 100 * survival,
                 100 * survival * (1 - survival));
}

TEST(Reactions, ANegativeRateOrCountNamesTheReaction) {
  for (const char* diagnostic : {R"("change": {"X": -1}, "rate": 1)", R"("change": {"X": 1}, "rate": "5.5 - X")",
                                 R"("change": {"X": 1}, "rate": "1 - t")"}) {
    EXPECT_THAT(failure(reactions(3, fmt::format(R"({{"name": "culprit", {}}})", diagnostic), 1000)),
                AllOf(HasSubstr("culprit"), HasSubstr("negative")));
  }
  EXPECT_THAT(refusal(reactions(3, R"({"change": {"X": 1}, "rate": -1})", 1)),
              AllOf(HasSubstr("reactions[0]"), HasSubstr("negative")));
}

std::string walk(const std::string& keys) {
  return R"({"model": {"type": "random_walk", "steps": 20000, )" + keys + "}}";
}

TEST(RandomWalk, AnEvenWalkTakesUnitStepsAndCountsItsReturns) {
  for (int dimensions = 1; dimensions <= 3; ++dimensions) {
    const Outcome outcome = solved(walk(fmt::format(R"("dimensions": {})", dimensions)));
    const std::vector<std::vector<double>>& rows = outcome.table.rows;
    ASSERT_EQ(rows.size(), 20'001);
    double returns = 0;
    double squared = 0;
    for (std::size_t n = 1; n < rows.size(); ++n) {
      double length = 0;
      squared = 0;
      for (std::size_t i = 1; i < rows[n].size(); ++i) {
        length += std::abs(rows[n][i] - rows[n - 1][i]);
        squared += rows[n][i] * rows[n][i];
      }
      ASSERT_EQ(length, 1);
      returns += squared == 0 ? 1 : 0;
    }
    EXPECT_EQ(outcome["returns"], returns);
    EXPECT_EQ(outcome["squared_distance"], squared);
    if (dimensions > 1) expect_moments(increments(outcome.table.column("y")), 0, 1.0 / dimensions);
  }
}

TEST(RandomWalk, StepsHaveTheGivenDriftAndSpread) {
  const Outcome biased =
      solved(walk(R"("moves": [{"step": 2, "probability": 0.7}, {"step": -1, "probability": 0.3}])"));
  expect_moments(increments(biased.table.column("x")), 1.1, 9 * 0.21);
  const Outcome gaussian = solved(walk(R"("gaussian": {"drift": [0.5, -1], "sd": [2, 0.1]})"));
  expect_moments(increments(gaussian.table.column("x")), 0.5, 4);
  expect_moments(increments(gaussian.table.column("y")), -1, 0.01);
  EXPECT_THAT(refusal(walk(R"("moves": [{"step": 1, "probability": 0.7}])")), HasSubstr("add up to 0.7"));
}

TEST(RandomDraws, AreFreshAtEachStepAndEachPlaceOfARecurrence) {
  const Outcome outcome = solved(R"json({"model": {"type": "recurrence", "steps": 20000,
      "states": {"u": 0, "g": 0, "b": 0, "d": 0},
      "update": {"u": "u + uniform(1, 4)", "g": "g + normal(2, 3)", "b": "b + bernoulli(0.2)",
                 "d": "d + normal(0, 1) - normal(0, 1)"}}})json");
  expect_moments(increments(outcome.table.column("u")), 2.5, 0.75);
  expect_moments(increments(outcome.table.column("g")), 2, 9);
  expect_moments(increments(outcome.table.column("b")), 0.2, 0.16);
  expect_moments(increments(outcome.table.column("d")), 0, 2);
}

TEST(RandomDraws, AreFreshAtEachFiringOfAnEvent) {
  const std::string scenario = equations(R"json("states": {"x": 0, "y": 0}, "derivatives": {"y": 1},
      "events": [{"name": "kick", "every": 1, "set": {"x": "x + uniform(0, 6) + normal(1, 2)"}}])json",
                                         3000, R"("output": {"every": 1})");
  const std::vector<double> path = solved(scenario).table.column("x");
  expect_moments(increments(path), 4, 7);
  EXPECT_EQ(solved(scenario).table.column("x"), path);
  EXPECT_NE(solved(scenario, {"seed=1"}).table.column("x"), path);
}

/// The mean error at t = 1 of geometric Brownian motion, against the exact solution on the same Wiener path.
double strong_error(const std::string& method, int steps) {
  constexpr std::uint64_t paths = 300;
  const double h = 1.0 / steps;
  const std::string scenario =
      equations(R"("states": {"x": 1}, "derivatives": {"x": "0.2*x"}, "noise": {"x": "0.5*x"})", 1,
                fmt::format(R"("integrator": {{"method": "{}", "step": {}}})", method, h));
  double total = 0;
  for (std::uint64_t seed = 0; seed < paths; ++seed) {
    RandomStream stream({seed, 0}, "noise.x");
    double wiener = 0;
    for (int i = 0; i < steps; ++i) wiener += std::sqrt(h) * stream.normal();
    total +=
        std::abs(run_without_tables(scenario, {setting("seed", seed)})["final.x"] - std::exp(0.075 + 0.5 * wiener));
  }
  return total / paths;
}

TEST(Noise, MethodsHaveTheirStrongOrders) {
  // A path's error varies by about 1.2 times its mean, so an order over six halvings has a standard error of 0.024.
  for (const auto& [method, order] : {std::pair("euler_maruyama", 0.5), std::pair("milstein", 1.0)})
    EXPECT_NEAR(std::log2(strong_error(method, 16) / strong_error(method, 1024)) / 6, order, 0.1) << method;
}

class NonnegativeNoise : public testing::TestWithParam<const char*> {
 protected:
  /// The mean of x at the end must be within four standard errors.
  static void expect_mean(const std::string& model, double stop, double step, double mean) {
    constexpr int runs = 20'000;
    Settings settings = fixed(GetParam(), step);
    settings.push_back(setting("study.replications", runs));
    const Outcome found = solved(equations(model + R"(, "nonnegative": ["x"])", stop), settings);
    EXPECT_NEAR(found["final.x.mean"], mean, 4 * found["final.x.sd"] / std::sqrt(runs)) << model;
    EXPECT_GE(std::ranges::min(found.table.column("final.x")), 0);
  }
};

TEST_P(NonnegativeNoise, SquareRootProcessKeepsItsMean) {
  for (const char* noise : {"0.6*sqrt(x)", "0.6*sqrt(x + 1e-12)"}) {
    expect_mean(
        fmt::format(R"j("states": {{"x": 0.04}}, "derivatives": {{"x": "0.5*(0.04 - x)"}}, "noise": {{"x": "{}"}})j",
                    noise),
        2, 0.005, 0.04);
  }
}

TEST_P(NonnegativeNoise, AdditiveNoiseIsReflected) {
  // The first is |W|. The second settles to an exponential distribution with the mean g^2/(2|f|).
  expect_mean(R"("states": {"x": 0}, "noise": {"x": 1})", 1, 0.1, std::sqrt(2 / half_turn));
  expect_mean(R"("states": {"x": 1}, "derivatives": {"x": -1}, "noise": {"x": 1})", 15, 0.1, 0.5);
}

TEST_P(NonnegativeNoise, RisesAsSoonAsItsDriftTurns) {
  expect_mean(R"j("states": {"x": 0.3}, "derivatives": {"x": "if(t < 2, -1, 0.01)"}, "noise": {"x": "0.01*sqrt(x)"})j",
              3, 0.125, 0.01);
}

TEST_P(NonnegativeNoise, LeavesAPathFarFromZeroAlone) {
  const std::string scenario = equations(R"("states": {"x": 50}, "noise": {"x": 1})", 1);
  Settings settings = fixed(GetParam(), 0.01);
  const Outcome unbounded = solved(scenario, settings);
  settings.emplace_back(R"(model.nonnegative=["x"])");
  EXPECT_EQ(solved(scenario, settings).table.rows, unbounded.table.rows);
}

INSTANTIATE_TEST_SUITE_P(Methods, NonnegativeNoise, testing::Values("euler_maruyama", "milstein"));

}  // namespace
}  // namespace simrun::tests
