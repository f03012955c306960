// What is small beside the run: short pulses, fast transients that come late, and states that decay to nothing.

#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

const std::vector<std::string> methods_with_tolerances{"auto", "dopri5", "dop853", "rodas5p", "radau5"};

TEST(Pulses, AreFoundInEverySpelling) {
  const double root_pi = std::sqrt(half_turn);
  const std::vector<std::pair<std::string, double>> areas{
      {"exp(-z^2)", root_pi},
      {"1/exp(z^2)", root_pi},
      {"exp(1)^(-z*z)", root_pi},
      {"exp(90)*exp(-90 - z^2)", root_pi},
      {"2^(-z^2)", root_pi / std::sqrt(std::numbers::ln2)},
      {"1/cosh(z)^2", 2},
      {"1 - tanh(z)^2", 2},
      {"tanh(z + 1) - tanh(z - 1)", 4},
      {"1/(1 + exp(-z - 1)) - 1/(1 + exp(1 - z))", 2},
      {"1/(1 + z^2)^4", 5 * half_turn / 16},
      {"(1 + z^2)^-4", 5 * half_turn / 16},
      {"1/(1 + z^8)", half_turn / 4 / std::sin(half_turn / 8)},
      {"cos(z/1e4)^2e8", root_pi * (1 - 1.25e-9)},
  };
  for (const auto& [pulse, area] : areas) {
    for (const std::string clock : {"t", "s"}) {
      const std::string scenario = equations(
          fmt::format(R"j("states": {{"s": 0, "x": 1}}, "define": {{"z": "({} - 57.3)/0.01", "p": "100*({})"}},
                         "derivatives": {{"s": 1, "x": "p"}})j",
                      clock, pulse),
          100, R"("measure": {"area": {"integral": "p"}})");
      for (const std::string& method : methods_with_tolerances) {
        SCOPED_TRACE(fmt::format("{} in {} by {}", pulse, clock, method));
        const Outcome outcome = run_without_tables(scenario, {setting("integrator.method", method)});
        EXPECT_NEAR(outcome["final.x"], 1 + area, 1e-5) << outcome.results.error;
        EXPECT_NEAR(outcome["area"], area, 1e-5);
        EXPECT_THAT(outcome.warning_codes(), IsEmpty());
      }
    }
  }
}

TEST(Pulses, OneThatAStateEntersTwiceInAStepIsFoundTwice) {
  // y = 10t - t^2 passes 16 at t = 2 and 8, at a speed of 6.
  const Outcome outcome = solved(equations(
      R"j("states": {"y": 0, "v": 10, "x": 1}, "derivatives": {"y": "v", "v": -2, "x": "1e3*exp(-((y - 16)/1e-3)^2)"})j",
      10));
  EXPECT_NEAR(outcome["final.x"], 1 + (std::sqrt(half_turn) / 3), 1e-6);
}

std::string late_dose(const std::string& more_events = "") {
  return equations(R"("states": {"a": 0, "b": 0}, "derivatives": {"a": "-k*a", "b": "k*a"},
      "events": [{"name": "dose", "at": "T", "set": {"a": 1}})" +
                       more_events + "]",
                   4e7,
                   R"("parameters": {"k": 1e7, "T": 31536000}, "measure": {"area": {"integral": "k*a", "from": "T"},
      "soon": {"value": "a", "at": "T + 2^-23"}})");
}

TEST(Pulses, ATermThatPassesThroughZeroIsNone) {
  // With x = -t, the integral of 1/(2 + sin x) over a period is 2 pi/sqrt(3).
  const Outcome outcome = solved(
      equations(R"j("states": {"x": 0, "y": 0}, "derivatives": {"x": -1, "y": "1/(2 + sin(x))"})j", 2 * half_turn));
  EXPECT_NEAR(outcome["final.y"], 2 * half_turn / std::numbers::sqrt3, 1e-7);
  EXPECT_LT(outcome.stats.rejected, 20U);
}

TEST(Periods, NoneIsSteppedOverAsTheSolutionGrows) {
  // Each period adds 2 pi/sqrt(3). The tolerances of all the steps add up to about 0.25, and one step across a period
  // is out by 0.4.
  constexpr double stop = 1600 * 2 * half_turn;
  const std::string integral = equations(R"j("states": {"y": 0}, "derivatives": {"y": "1/(2 + sin(t))"})j", stop);
  EXPECT_NEAR(run_without_tables(integral)["final.y"], stop / std::numbers::sqrt3, 0.25);
}

TEST(LateTransient, IsResolvedAsAnEarlyOneIs) {
  for (const std::string method : {"auto", "rodas5p", "radau5"}) {
    for (const double k : {1e5, 1e6, 1e7, 1e12}) {
      SCOPED_TRACE(fmt::format("{} at {}", method, k));
      const Outcome outcome = solved(late_dose(), {setting("integrator.method", method), setting("k", k)});
      EXPECT_NEAR(outcome["final.b"], 1, 1e-8);
      EXPECT_NEAR(outcome["area"], 1, 1e-6);
      // A time that is asked for is met to half a rounding, which is 2^-29 here.
      EXPECT_NEAR(outcome["soon"], std::exp(-k * 0x1p-23), 1e-6 + (k * 0x1p-29 * std::exp(-k * 0x1p-23)));
    }
  }
}

TEST(LateTransient, EventInsideItSeesTheRightState) {
  for (const double k : {1e6, 1e7, 1e12}) {
    const Outcome outcome =
        solved(late_dose(R"(, {"name": "half", "when": "2*b > 1", "stop": true})"), {setting("k", k)});
    EXPECT_NEAR(outcome["final.a"], 0.5, 1e-8) << k;
  }
}

TEST(LateTransient, IgnitionNeedsNoEventToStartIt) {
  // The flame equation, which ignites at about 1/x(0).
  const Outcome outcome = solved(equations(R"("states": {"x": 1e-15}, "derivatives": {"x": "x^2 - x^3"})", 2e15));
  EXPECT_NEAR(outcome["final.x"], 1, 1e-8);
}

TEST(LateTransient, PoleIsNotCreptThrough) {
  for (const std::string slope : {"1/(t^2 - 2)", "1/(s^2 - 2)^2", "tan(t)", "x^2"}) {
    EXPECT_THAT(failure(equations(R"("states": {"s": 0, "x": 1}, "derivatives": {"s": 1, "x": ")" + slope + "\"}", 2)),
                HasSubstr("at t = "))
        << slope;
  }
}

TEST(DecayedState, HasFractionalPowersEverywhere) {
  for (const std::string& method : methods_with_tolerances) {
    SCOPED_TRACE(method);
    const Outcome outcome = solved(equations(R"j("states": {"c": 1, "T": 310, "late": 0, "kept": 1},
        "define": {"effect": "c^1.3", "flux": "(T - 300)^1.25"},
        "derivatives": {"c": "-50*c", "T": "-50*(T - 300)", "late": "delay(c, 1)^1.5"},
        "events": [{"name": "sample", "every": 0.7, "set": {"kept": "sqrt(c)"}}, {"name": "low", "when": "effect < 0.1"}])j",
                                             100, R"("output": {"every": 0.01, "columns": ["effect", "flux"]},
        "measure": {"area": {"integral": "effect"}, "heat": {"integral": "flux"}})"),
                                   {setting("integrator.method", method)});
    EXPECT_THAT(outcome.warning_codes(), testing::Each("stiff"));
    EXPECT_LT(worst_error(outcome, "effect", [](double t) { return std::exp(-65 * t); }), 1e-6);
    EXPECT_NEAR(outcome["area"], 1 / 65.0, 1e-8);
    EXPECT_NEAR(outcome["heat"], std::pow(10, 1.25) / 62.5, 1e-5);
    EXPECT_NEAR(outcome["final.late"], 1 + (1 / 75.0), 1e-7);
    EXPECT_EQ(outcome["low.count"], 1);
  }
}

TEST(DecayedState, DoesNotCoarsenTheRowsOfTheOthers) {
  const Outcome outcome =
      solved(equations(R"j("states": {"x": 0, "fast": 3}, "derivatives": {"x": "5*cos(5*t)", "fast": "-200*fast"})j", 3,
                       R"("output": {"every": 0.003})"));
  EXPECT_LT(worst_error(outcome, "x", [](double t) { return std::sin(5 * t); }), 1e-6);
}

TEST(DecayedState, TankThatRunsDryStaysEmpty) {
  const Outcome outcome = solved(equations(R"j("states": {"x": 1}, "derivatives": {"x": "-sqrt(x)"})j", 10,
                                           R"j("measure": {"late": {"integral": "delay(x, 1)"}})j"));
  EXPECT_NEAR(outcome["late"], 5 / 3.0, 1e-7);
}

TEST(DecayedState, OneThatIsTrulyNegativeHasNone) {
  const std::string falls = R"j("states": {"c": 1, "y": 0}, "derivatives": {"c": -1, "y": "{}"})j";
  const auto with_slope = [&](const std::string& slope) {
    return std::string(falls).replace(falls.find("{}"), 2, slope);
  };
  EXPECT_THAT(failure(equations(with_slope("c^1.5"), 2)), HasSubstr("not a number"));
  EXPECT_THAT(failure(equations(with_slope("delay(c, 0.5)^1.5"), 2)), HasSubstr("not a number"));
  const Outcome outcome = solved(equations(with_slope("0"), 2, R"("measure": {"area": {"integral": "c^1.5"}})"));
  EXPECT_THAT(outcome.warning_codes(), ElementsAre("not_finite"));
}

}  // namespace
}  // namespace simrun::tests
