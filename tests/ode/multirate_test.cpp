// Large systems whose steps are corrected for crossings and for delayed corners, and not cut at each.

#include <functional>

#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

using Vector = std::vector<double>;

/// An array x of n states, from 0.
std::string array_of(int n, const std::string& initial, const std::string& rate, double stop,
                     const std::string& more = "", const std::string& rest = "") {
  return equations(fmt::format(R"("states": {{"x[i=0..{0}]": "{1}"}}, "derivatives": {{"x[i=0..{0}]": "{2}"}}, {3})",
                               n - 1, initial, rate, more),
                   stop, R"("output": {"every": 0.125}, )" + rest);
}

/// Over all the rows and elements.
double worst_of_array(const Outcome& outcome, const std::function<double(double i, double t)>& exact) {
  double worst = outcome.table.rows.empty() ? infinity : 0;
  for (const Vector& row : outcome.table.rows) {
    for (std::size_t k = 1; k < row.size(); ++k) {
      const double error = std::abs(row[k] - exact(static_cast<double>(k - 1), row[0]));
      worst = error <= worst ? worst : error;
    }
  }
  return worst;
}

/// x' = -1 - |x|/2, from above 0.
double through_corner(double start, double t) {
  const double crossing = 2 * std::log1p(start / 2);
  return t < crossing ? 2 * std::expm1((crossing - t) / 2) : -2 * std::expm1((t - crossing) / 2);
}

/// x' = -x(t - lag), from 1, by the method of steps.
double delayed_decay(double lag, double t) {
  double sum = 1;
  for (int k = 1; t > (k - 1) * lag; ++k) sum += std::pow((k - 1) * lag - t, k) / std::tgamma(k + 1);
  return sum;
}

TEST(Multirate, CornersOfAnArrayTakeFewSteps) {
  const std::string text = array_of(200, "(i + 1)/201", "-1 - abs(x[i])/2", 1);
  for (const char* method : {"auto", "dopri5", "rodas5p", "radau5", "taylor"}) {
    const Outcome outcome = solved(text, {setting("integrator", method)});
    EXPECT_LT(worst_of_array(outcome, [](double i, double t) { return through_corner((i + 1) / 201, t); }), 2e-8)
        << method;
    EXPECT_LT(outcome.stats.steps, 200 / 3) << method;
  }
}

TEST(Multirate, RunsBackward) {
  const Outcome outcome = solved(array_of(100, "(i + 1)/101", "1 + abs(x[i])/2", -1));
  EXPECT_LT(worst_of_array(outcome, [](double i, double t) { return through_corner((i + 1) / 101, -t); }), 1e-9);
  EXPECT_LT(outcome.stats.steps, 25);
}

TEST(Multirate, MeasuresAndEventsSeeTheCorrectedSolution) {
  const Outcome outcome = solved(array_of(100, "(i + 1)/101", "if(x[i] > 0, -1, -3)", 1,
                                          R"("events": [{"name": "low", "when": "x[40] < -0.01"},
                                                        {"name": "zero", "when": "x[60] < 0"}])",
                                          R"("measure": {"area": {"integral": "x[20]"}})"));
  EXPECT_NEAR(outcome["low.first"], 41.0 / 101 + 0.01 / 3, 1e-12);
  EXPECT_NEAR(outcome["zero.first"], 61.0 / 101, 1e-12);
  EXPECT_NEAR(outcome["area"], (std::pow(21.0 / 101, 2) - 3 * std::pow(80.0 / 101, 2)) / 2, 1e-12);
  EXPECT_LT(outcome.stats.steps, 40);
}

TEST(Multirate, ElementsThatStickAreLeftToSliding) {
  const Outcome outcome = solved(array_of(60, "(i + 1)/61", "if(x[i] > 0, -1, if(mod(i, 20) == 19, 1, -2))", 1));
  const auto exact = [](double i, double t) {
    const double left = (i + 1) / 61 - t;
    return left > 0 ? left : left * (std::fmod(i, 20) == 19 ? 0 : 2);
  };
  EXPECT_LT(worst_of_array(outcome, exact), 1e-12);
}

TEST(Multirate, APulseOnTheNewBranchIsNotPassedOver) {
  // y gains the area of a narrow pulse, which x passes at a speed of 1 once it is below 0.
  const Outcome outcome = solved(equations(R"j("states": {"x[i=0..29]": "(i + 1)/100", "y[i=0..29]": 0},
      "derivatives": {"x[i=0..29]": -1, "y[i=0..29]": "if(x[i] < 0, exp(-((x[i] + 0.4)/1e-4)^2)/1e-4, 0)"})j",
                                           1, R"("output": {"at": [1]})"));
  for (int i = 0; i < 30; ++i) EXPECT_NEAR(outcome[fmt::format("final.y[{}]", i)], std::sqrt(half_turn), 1e-6) << i;
}

/// The midpoint rule, whose error at a corner is as small as elsewhere.
Vector by_short_steps(Vector x, double stop, const std::function<double(double, double, double)>& rate) {
  constexpr int steps = 4000;
  const std::size_t n = x.size();
  Vector middle(n);
  for (int step = 0; step < steps; ++step) {
    for (std::size_t i = 0; i < n; ++i)
      middle[i] = x[i] + stop / steps / 2 * rate(x[(i + n - 1) % n], x[i], x[(i + 1) % n]);
    for (std::size_t i = 0; i < n; ++i)
      x[i] += stop / steps * rate(middle[(i + n - 1) % n], middle[i], middle[(i + 1) % n]);
  }
  return x;
}

TEST(Multirate, CorrectionsSpreadThroughACoupledRing) {
  constexpr int n = 200;
  Draws draws(20);
  for (int trial = 0; trial < 3; ++trial) {
    const double coupling = draws.between(0, 1);
    const double gain = draws.between(-1, 1);
    const double wave = draws.between(0.2, 1);
    const std::string rate = fmt::format(
        "{}*(x[mod(i - 1, {n})] - 2*x[i] + x[mod(i + 1, {n})]) - 1 + "
        "{}*clamp(x[mod(i + 1, {n})], -0.2, 0.1)",
        coupling, gain, fmt::arg("n", n));
    const Outcome outcome = solved(array_of(n, fmt::format("0.5 + 0.3*sin({}*i)", wave), rate, 1));
    Vector start(n);
    for (std::size_t i = 0; i < start.size(); ++i) start[i] = 0.5 + 0.3 * std::sin(wave * static_cast<double>(i));
    const Vector expected = by_short_steps(start, 1, [&](double left, double x, double right) {
      return coupling * (left - 2 * x + right) - 1 + gain * std::clamp(right, -0.2, 0.1);
    });
    EXPECT_THAT(Vector(outcome.table.rows.back().begin() + 1, outcome.table.rows.back().end()),
                all_near(expected, 5e-8));
    EXPECT_LT(outcome.stats.steps, n / 2) << trial;
  }
}

TEST(Multirate, DistinctDelaysTakeFewSteps) {
  for (const int n : {20, 200}) {
    const Outcome outcome = solved(array_of(n, "1", fmt::format("-delay(x[i], 1 + sqrt(i/{}))", n), 5));
    EXPECT_LT(worst_of_array(outcome, [&](double i, double t) { return delayed_decay(1 + std::sqrt(i / n), t); }),
              1e-8);
    EXPECT_LT(outcome.stats.steps, 70) << n;
  }
}

TEST(Multirate, AJumpComesBackOnlyThroughItsOwnDelay) {
  for (const int n : {10, 100}) {
    const std::string text = array_of(n, "1", fmt::format("-delay(x[i], 1 + sqrt(i/{}))", n), 5,
                                      R"("events": [{"name": "kick", "at": 0.3, "set": {"x[3]": "x[3] + 2"}}])");
    const auto exact = [&](double i, double t) {
      const double lag = 1 + std::sqrt(i / n);
      // The kick is a unit history that has been 0 until then, so it begins to decay one lag late.
      return delayed_decay(lag, t) + (i == 3 && t > 0.3 ? 2 * delayed_decay(lag, t - 0.3 - lag) : 0);
    };
    const Outcome outcome = solved(text);
    EXPECT_LT(worst_of_array(outcome, exact), 1e-10) << n;
    EXPECT_LT(outcome.stats.steps, 50) << n;
    EXPECT_LT(worst_of_array(solved(text, fixed("rk4", 0.05)), exact), 1e-5) << n;
  }
}

}  // namespace
}  // namespace simrun::tests
