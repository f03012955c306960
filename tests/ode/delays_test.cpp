#include "ode/checks.hpp"
#include "ode/delays/history.hpp"

namespace simrun::tests {
namespace {

/// y' = -delay(y, T), with y = 1 before the start.
std::string feedback(double lag, double stop) {
  return equations(fmt::format(R"j("states": {{"y": 1}}, "derivatives": {{"y": "-delay(y, {})"}})j", lag), stop);
}

/// By the method of steps: the sum over k of (-(t - (k - 1) T))^k/k!, for as long as that bracket is positive.
double exact_feedback(double lag, double t) {
  long double sum = 1;
  for (int k = 1; k < 80 && t > (k - 1) * lag; ++k) {
    long double term = 1;
    for (int j = 1; j <= k; ++j) term *= -(t - (k - 1) * static_cast<long double>(lag)) / j;
    sum += term;
  }
  return static_cast<double>(sum);
}

double feedback_error(double lag, double stop, const Settings& settings) {
  return worst_error(solved(feedback(lag, stop), settings), "y", [&](double t) { return exact_feedback(lag, t); });
}

TEST(Delay, AdaptiveMethodsMeetTheirToleranceForAnyLag) {
  Draws draws(5);
  for (const char* method : {"auto", "dopri5", "dop853", "rodas5p", "radau5"}) {
    for (const double scale : {1.0, 0.1, 1e-2, 1e-4, 1e-9, 1e-20}) {
      const double lag = scale * draws.between(0.5, 1.5);
      EXPECT_LT(feedback_error(lag, 6, {setting("integrator", method), "output.every=0.07"}), 5e-8)
          << method << " " << lag;
    }
  }
}

TEST(Delay, BdfCopesWithAnyLag) {
  if (refusal(feedback(1, 1), {"integrator=bdf"}) != "accepted") GTEST_SKIP() << "built without SUNDIALS";
  for (const double lag : {1.0, 0.01, 1e-6, 1e-20}) EXPECT_LT(feedback_error(lag, 6, {"integrator=bdf"}), 1e-6) << lag;
}

TEST(Delay, ShortLagDoesNotShortenTheSteps) { EXPECT_LT(solved(feedback(1e-7, 10)).stats.steps, 100); }

TEST(Delay, FixedStepMethodsKeepTheirOrder) {
  for (const auto& [method, order] : {std::pair{"euler", 1}, {"backward_euler", 1}, {"heun", 2}, {"rk4", 4}}) {
    // The error depends on where in a step the lag falls. A third of the way is as bad as two thirds.
    for (const double lag : {0.72 + 0.04 / 3, 0.0013}) {
      const double gain = feedback_error(lag, 6, fixed(method, 0.04)) / feedback_error(lag, 6, fixed(method, 0.02));
      EXPECT_NEAR(std::log2(gain), order, 0.3) << method << " " << lag;
    }
  }
  for (const double lag : {0.737, 0.0013}) EXPECT_LT(feedback_error(lag, 6, fixed("adams_bashforth", 0.02)), 1e-6);
}

TEST(Delay, EulerEqualsTheTextbookLoop) {
  std::vector<double> y{1};
  for (std::size_t k = 0; k < 50; ++k) y.push_back(y[k] - 0.1 * y[k < 3 ? 0 : k - 3]);
  EXPECT_THAT(solved(feedback(0.3, 5), fixed("euler", 0.1)).table.column("y"), all_near(y, 1e-14));
}

TEST(Delay, StiffSystemFollowsItsDelayedInput) {
  const std::string scenario = equations(R"j("states": {"x": 0, "y": 0},
      "derivatives": {"x": "cos(t)", "y": "1e7*(delay(x, 0.5) - y)"})j",
                                         10);
  const Outcome outcome = solved(scenario);
  EXPECT_NEAR(outcome["final.y"], std::sin(9.5 - 1e-7), 1e-7);
  EXPECT_LT(outcome.stats.steps, 2000);
}

/// u is 1 from 0.1 to 0.1001.
const std::string blip = R"j("states": {"u": 0, "x": 0}, "define": {"late": "delay(u, 0.2)"},
    "derivatives": {"x": "late"}, "events": [{"name": "flip", "at": [0.1, 0.1001], "set": {"u": "1 - u"}},)j";

TEST(Delay, JumpsArriveExactly) {
  const std::string scenario = equations(
      blip + R"({"name": "seen", "when": "late > 0.5"}])", 50,
      R"("output": {"at": [0.2999, 0.3, 0.3001], "columns": ["late"]}, "measure": {"area": {"integral": "late"}})");
  for (const Settings& settings : {Settings{}, Settings{"integrator=rodas5p"}, fixed("rk4", 0.07), fixed("euler", 1)}) {
    const Outcome outcome = solved(scenario, settings);
    EXPECT_THAT(outcome.table.column("late"), ElementsAre(0, 1, 0));
    EXPECT_EQ(outcome["seen.first"], 0.3);
    EXPECT_EQ(outcome["seen.count"], 1);
    EXPECT_NEAR(outcome["final.x"], 1e-4, 1e-15);
    EXPECT_NEAR(outcome["area"], 1e-4, 1e-15);
  }
}

TEST(Delay, JumpGivesTwoRows) {
  for (const Settings& settings : {Settings{}, fixed("rk4", 0.07)}) {
    const Outcome outcome = solved(equations(blip + "]", 1, R"("output": {"columns": ["late"]})"), settings);
    std::vector<double> values;
    for (const std::vector<double>& row : outcome.table.rows) {
      if (row[0] == 0.3) values.push_back(row[1]);
    }
    EXPECT_THAT(values, ElementsAre(0, 1));
  }
}

TEST(Delay, MeasuresFindJumpsInsideSteps) {
  const Outcome outcome = solved(equations(blip + "]", 50, R"j("measure": {"area": {"integral": "delay(u, 7)"},
      "top": {"max": "delay(u, 7)"}, "on": {"first_time": "delay(u, 7) > 0.5"}, "off": {"last_time": "delay(u, 7) > 0.5"}})j"));
  EXPECT_NEAR(outcome["area"], 1e-4, 1e-13);
  EXPECT_EQ(outcome["top"], 1);
  EXPECT_NEAR(outcome["on"], 7.1, 1e-13);
  EXPECT_NEAR(outcome["off"], 7.1001, 1e-13);
}

TEST(Delay, EventReadsAJumpThatArrivesAtItsInstant) {
  EXPECT_EQ(
      solved(equations(blip + R"({"name": "read", "at": 0.3, "set": {"x": "5*late"}, "stop": true}])", 1))["final.x"],
      5);
}

TEST(Delay, HistoryIsTheValueBeforeAnEventAtTheStart) {
  const Outcome outcome = solved(equations(R"j("states": {"u": 1, "x": 0}, "derivatives": {"x": "delay(u, 2)"},
      "events": [{"name": "e", "at": 10, "set": {"u": 5}}])j",
                                           13),
                                 {"time.start=10"});
  EXPECT_NEAR(outcome["final.x"], 7, 1e-13);
}

TEST(Delay, SmoothPulseIsNotSteppedOver) {
  const Outcome outcome = solved(equations(R"j("states": {"p": 0, "x": 0},
      "derivatives": {"p": "-2e4*(t - 5)*exp(-1e4*(t - 5)^2)", "x": "delay(p, 100)"})j",
                                           300));
  EXPECT_NEAR(outcome["final.x"], std::sqrt(half_turn) / 100, 1e-6);
}

TEST(Delay, ConditionsAndMeasuresFollowThePast) {
  const Outcome outcome = solved(
      equations(R"j("states": {"x": 0}, "derivatives": {"x": "if(t < 2*pi, 10*cos(10*t), 0)"},
      "events": [{"name": "crest", "when": "delay(x, 50) > 0.9999"}])j",
                100, R"j("measure": {"top": {"max": "delay(x, 20)"}, "power": {"integral": "delay(x, 20)^2"}})j"));
  EXPECT_EQ(outcome["crest.count"], 10);
  EXPECT_NEAR(outcome["crest.first"], 50 + std::asin(0.9999) / 10, 1e-6);
  EXPECT_NEAR(outcome["top"], 1, 1e-7);
  EXPECT_NEAR(outcome["power"], half_turn, 1e-6);
}

TEST(Delay, RelayMakesATriangleWave) {
  const Outcome outcome =
      solved(equations(R"j("states": {"x": 0.5}, "derivatives": {"x": "-sign(delay(x, 1))"})j", 40));
  const auto wave = [](double t) { return std::abs(std::fmod(t + 0.5, 4) - 2) - 1; };
  EXPECT_LT(worst_error(outcome, "x", wave), 1e-10);
}

TEST(Delay, SlidingEndsWhenItsSurfaceJumps) {
  const Outcome outcome =
      solved(equations(R"j("states": {"belt": 1, "v": 0}, "derivatives": {"v": "sign(delay(belt, 1) - v)"},
      "events": [{"name": "faster", "at": 2, "set": {"belt": 3}}])j",
                       6, R"("output": {"at": [2.5, 4, 6]})"));
  EXPECT_THAT(outcome.table.column("v"), all_near({1, 2, 3}, 1e-12));
}

TEST(Delay, TakesAnyExpression) {
  const Outcome outcome = solved(equations(R"j("states": {"x[i=0..2]": 1}, "derivatives": {"x[i=0..2]": "i"},
      "inputs": {"u": {"points": [[0, 0], [10, 20]]}},
      "define": {"each[i=0..2]": "delay(x[i], i)", "mixed": "delay(u + x[1]^2, 1)", "twice": "delay(each[2], 0.5)",
                 "early": "delay(t + x[2], 7)"})j",
                                           4));
  EXPECT_NEAR(outcome["final.each[1]"], 4, 1e-13);
  EXPECT_NEAR(outcome["final.mixed"], 22, 1e-12);
  EXPECT_NEAR(outcome["final.twice"], 4, 1e-13);
  EXPECT_EQ(outcome["final.early"], 1);
}

TEST(Delay, NoisyPathIsReadAsItWasDrawn) {
  const Outcome outcome =
      solved(equations(R"j("states": {"x": 0}, "noise": {"x": 1}, "define": {"late": "delay(x, 0.5)"})j", 2,
                       R"("output": {"columns": ["x", "late"]})"),
             fixed("em", 0.1));
  const std::vector<double> x = outcome.table.column("x");
  const std::vector<double> late = outcome.table.column("late");
  EXPECT_THAT(std::vector(late.begin() + 5, late.end()), all_near({x.begin(), x.end() - 5}, 1e-14));
}

TEST(Delay, OutputDoesNotChangeTheSolution) {
  const std::string scenario = feedback(0.03, 5);
  EXPECT_EQ(run_without_tables(scenario)["final.y"],
            solved(scenario, {"measure.m.max=delay(y, 0.0123)", "output.every=0.01"})["final.y"]);
}

TEST(Delay, StudiesVaryTheLag) {
  const Outcome outcome = solved(
      equations(R"j("states": {"y": 1}, "derivatives": {"y": "-k*delay(y, T)"})j", 1.5,
                R"("parameters": {"k": 1, "T": 1}, "study": {"sensitivity": {"of": ["final.y"], "to": ["k", "T"]}})"));
  // y = 1 - k t + k^2 (t - T)^2/2.
  EXPECT_NEAR(outcome["d(final.y)/d(k)"], -1.25, 1e-6);
  EXPECT_NEAR(outcome["d(final.y)/d(T)"], -0.5, 1e-6);
}

TEST(Delay, PastKeepsLittleMoreThanIsAskedFor) {
  History past({0});
  const double state = 1;
  past.begin(0, &state);
  for (int k = 0; k < 10'000; ++k) {
    past.record({1.0 * k, k + 1.0, 1, &state, &state});
    past.forget_before(k - 100);
    const double oldest = past.piece(past.find(-infinity, 0)).from;
    ASSERT_LE(oldest, k - 100);
    ASSERT_TRUE(k < 300 || oldest > k - 220) << k;
  }
}

TEST(Delay, WhatCannotWorkIsRefused) {
  const auto diagnostic = [](const std::string& rate, double stop = 1) {
    return refusal(equations(R"("states": {"y": 1}, "derivatives": {"y": ")" + rate + R"("})", stop));
  };
  EXPECT_THAT(diagnostic("delay(y, y)"), HasSubstr("must be fixed"));
  EXPECT_THAT(diagnostic("delay(y, -1)"), HasSubstr("not negative"));
  EXPECT_THAT(diagnostic("delay(y, 1[m])"), HasSubstr("must be a time"));
  EXPECT_THAT(diagnostic("delay(y)"), HasSubstr("2 arguments"));
  EXPECT_THAT(diagnostic("delay(y, 1)", -1), HasSubstr("backward"));
  EXPECT_THAT(
      refusal(R"j({"model": {"type": "recurrence", "steps": 1, "states": {"x": 1}, "update": {"x": "delay(x, 1)"}}})j"),
      HasSubstr("x[n-1]"));
}

}  // namespace
}  // namespace simrun::tests
