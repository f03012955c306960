#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <random>

#include "support/scenarios.hpp"

namespace simrun::tests {
namespace {

using std::numbers::pi;
using testing::ElementsAre;
using testing::HasSubstr;

/// `model` is the keys of an `equations` model, and `rest` further keys of the scenario.
std::string at_rest(const std::string& model, const std::string& rest = R"("title": "")") {
  return fmt::format(R"({{"analysis": "steady", "model": {{"type": "equations", {}}}, {}}})", model, rest);
}

std::string one_state(const std::string& rate, double start) {
  return at_rest(fmt::format(R"("states": {{"x": {}}}, "derivatives": {{"x": "{}"}})", start, rate));
}

/// From the parameter u to the column y.
std::string response_of(const std::string& model) {
  return fmt::format(R"({{"parameters": {{"u": 0}}, "model": {{"type": "equations", {}}},
    "analysis": {{"frequency_response": {{"input": "u", "output": "y", "from": 0.1, "to": 100, "count": 4}}}}}})",
                     model);
}

TEST(Steady, IsFoundWherePlainNewtonFails) {
  EXPECT_NEAR(run(one_state("-atan(x - 3)", 30))["final.x"], 3, 1e-14);
  EXPECT_NEAR(run(one_state("-x^3 + 2*x - 2", 0))["final.x"], -1.7692923542386314, 1e-14);
  EXPECT_NEAR(run(one_state("x^3 - 2*x + 2", 0))["final.x"], -1.7692923542386314, 1e-14);
  EXPECT_NEAR(run(one_state("4 - x^2", 0))["final.x"], 2, 1e-14);
  EXPECT_NEAR(run(one_state("2 - sqrt(x)", 0))["final.x"], 4, 1e-14);
  EXPECT_NEAR(run(one_state("2 - exp(x)", 900))["final.x"], std::numbers::ln2, 1e-14);
  EXPECT_EQ(run(one_state("-x^3", 1))["final.x"], 0);
  EXPECT_EQ(run(one_state("-(x - 1)^2", 2))["stable"], 0);
}

TEST(Steady, NoNonRootIsCalledSteady) {
  for (const char* rate : {"1 + x^2", "1", "exp(-x)", "1 - tanh(x)", "1/(1 + x^2)", "1e-9 + x^2", "if(x < 2, 1, -1)",
                           "1/(2 - x)", "exp(-x^2)"})
    EXPECT_THAT(run(one_state(rate, 0.01)).results.error, HasSubstr("no steady state")) << rate;
}

TEST(Steady, KeepsTotalsAndTheirDerivatives) {
  // A + B <-> C, in which c = 1 for a total of 2 of A and 3 of B.
  const Outcome bound = run(at_rest(R"("states": {"a": 2, "b": 3, "c": 0},
    "derivatives": {"a": "2*c - a*b", "b": "2*c - b*a", "c": "a*b - 2*c"})"));
  EXPECT_NEAR(bound["final.c"], 1, 1e-14);
  EXPECT_EQ(bound["stable"], 1);
  EXPECT_EQ(bound["eigenvalue[1].real"], 0);
  EXPECT_NEAR(bound["eigenvalue[2].real"], -5, 1e-13);
  // Two tanks level out at 4 v/(v + 1).
  const Outcome tanks =
      run(at_rest(R"j("states": {"a": 4, "b": 0}, "derivatives": {"a": "(b - a)/v", "b": "a - b"})j",
                  R"("parameters": {"v": 3}, "study": {"sensitivity": {"of": "final.b", "to": ["v"]}})"));
  EXPECT_NEAR(tanks["d(final.b)/d(v)"], 0.25, 1e-9);
  EXPECT_THAT(tanks.results.notes, ElementsAre(HasSubstr("exact")));
  const Outcome robertson = run(at_rest(R"("states": {"a": 1, "b": 0, "c": 0},
    "derivatives": {"a": "-0.04*a + 1e4*b*c", "b": "0.04*a - 1e4*b*c - 3e7*b^2", "c": "3e7*b^2"})"));
  EXPECT_NEAR(robertson["final.c"], 1, 1e-14);
  EXPECT_THAT(robertson.warning_codes(), testing::IsEmpty());
}

TEST(Steady, WarnsOfAContinuum) {
  const Outcome epidemic =
      run(at_rest(R"("states": {"s": 0.9, "i": 0.1}, "derivatives": {"s": "-3*s*i", "i": "3*s*i - i"})"));
  EXPECT_THAT(epidemic.warning_codes(), ElementsAre("not_isolated"));
}

TEST(Steady, AConstrainedPendulumHasTwoEigenvalues) {
  const std::string pendulum = at_rest(R"("states": {"x": 0.6, "y": -0.8, "u": 0, "v": 0}, "unknowns": {"f": 1},
    "derivatives": {"x": "u", "y": "v", "u": "-f*x", "v": "-f*y - 9"}, "constraints": ["x^2 + y^2 = 1"])");
  const Outcome down = run(pendulum);
  EXPECT_NEAR(down["final.f"], 9, 1e-13);
  EXPECT_NEAR(down["eigenvalue[0].imag"], 3, 1e-13);
  EXPECT_EQ(down["stable"], 0);
  const Outcome up = run(pendulum, {"model.states.y=0.8", "model.unknowns.f=-5"});
  EXPECT_NEAR(up["eigenvalue[1].real"], -3, 1e-13);
}

TEST(Steady, ADelayDestabilisesAtAQuarterTurn) {
  const Outcome edge = run(one_state("-pi/2*delay(x, 1)", 1));
  EXPECT_NEAR(edge["eigenvalue[0].real"], 0, 1e-10);
  EXPECT_NEAR(edge["eigenvalue[0].imag"], pi / 2, 1e-10);
  EXPECT_EQ(run(one_state("-1.55*delay(x, 1)", 1))["stable"], 1);
  EXPECT_EQ(run(one_state("-1.6*delay(x, 1)", 1))["stable"], 0);
}

TEST(Steady, ALargeSystemGivesItsRightmostEigenvalues) {
  const Outcome rod = run(at_rest(R"j("states": {"T[1..409]": 0, "w": 1}, "derivatives": {"w": "0.9*(w - 2)",
    "T[i=1..409]": "if(i > 1, T[i-1], 1) - 2*T[i] + if(i < 409, T[i+1], 0)"})j"));
  EXPECT_NEAR(rod["final.T[205]"], 0.5, 1e-11);
  EXPECT_NEAR(rod["eigenvalue[0].real"], 0.9, 1e-8);
  for (const int k : {1, 9})
    EXPECT_NEAR(rod[fmt::format("eigenvalue[{}].real", k)], 2 * std::cos(k * pi / 410) - 2, 1e-11);
}

TEST(FrequencyResponse, RandomLagsMatchTheirTransferFunctions) {
  std::mt19937 random(3);  // its bits are the same everywhere
  const auto draw = [&] { return static_cast<double>(1 + random() % 40) / 10; };
  for (int trial = 0; trial < 5; ++trial) {
    const double a = draw();
    const double b = draw();
    const double k = 1.5 + draw();
    const Outcome loop = run(response_of(fmt::format(R"j("states": {{"p": 0, "q": 0, "y": 0}},
      "derivatives": {{"p": "{}*u - p", "q": "(p - q)/{}", "y": "(q - y)/{}"}})j",
                                                     k, a, b)));
    const auto gain = [&](double w) { return k / std::sqrt((1 + w * w) * (1 + a * a * w * w) * (1 + b * b * w * w)); };
    const auto phase = [&](double w) { return -std::atan(w) - std::atan(a * w) - std::atan(b * w); };
    EXPECT_NEAR(loop.table.column("phase").back(), phase(100), 1e-12);
    EXPECT_NEAR(loop["dc_gain"], k, 1e-13);
    EXPECT_NEAR(gain(loop["bandwidth"]), k / std::numbers::sqrt2, 1e-12);
    EXPECT_NEAR(loop["gain_margin"] * gain(std::sqrt((1 + a + b) / (a * b))), 1, 1e-12);
    EXPECT_NEAR(gain(loop["gain_crossover"]), 1, 1e-12);
    EXPECT_NEAR(loop["phase_margin"], pi + phase(loop["gain_crossover"]), 1e-12);
  }
}

TEST(FrequencyResponse, ADelayedIntegratorIsUnwrappedBetweenRows) {
  const Outcome loop = run(response_of(R"j("states": {"y": 0}, "derivatives": {"y": "delay(u, 0.5)"})j"));
  EXPECT_NEAR(loop.table.column("phase").back(), -pi / 2 - 50, 1e-11);
  EXPECT_NEAR(loop["phase_margin"], pi / 2 - 0.5, 1e-12);
  EXPECT_NEAR(loop["gain_margin"], pi, 1e-12);
  EXPECT_TRUE(std::isnan(loop["dc_gain"]));
}

TEST(FrequencyResponse, TakesTheDerivativeOfAnInputInHertz) {
  const std::string high_pass = response_of(R"j("unknowns": {"y": 0}, "constraints": ["der(u - y) = y"])j");
  const Outcome filter = run(high_pass, {"analysis.frequency_response.from=1 Hz", "parameters.u=2*pi"});
  EXPECT_NEAR(filter.table.column("omega").front(), 2 * pi, 1e-14);
  EXPECT_NEAR(filter.table.column("phase").front(), std::atan(0.5 / pi), 1e-13);
  EXPECT_EQ(filter["dc_gain"], 0);
  EXPECT_THAT(refusal(high_pass, {"analysis.frequency_response.input=y"}), HasSubstr("name a parameter or an input"));
}

TEST(FrequencyResponse, FindsANarrowPeak) {
  const Outcome bell =
      run(response_of(R"("states": {"y": 0, "v": 0}, "derivatives": {"y": "v", "v": "9*u - 9*y - 6e-5*v"})"));
  EXPECT_NEAR(bell["peak_gain"], 5e4 / std::sqrt(1 - 1e-10), 1e-5);
  EXPECT_NEAR(bell["peak_omega"], 3 * std::sqrt(1 - 2e-10), 1e-11);
  EXPECT_TRUE(std::isnan(bell["gain_margin"]));
}

TEST(Root, TheGlobalizedMethodEscapesACycle) {
  const std::string cubic = R"({"model": {"type": "root", "unknowns": {"x": 0}, "define": {"cube": "x^3"},
    "equations": ["cube - 2*x + 2"]}})";
  EXPECT_THAT(run(cubic).results.error, HasSubstr("cycle"));
  const Outcome found = run(cubic, {"model.method=globalized"});
  EXPECT_NEAR(found["final.x"], -1.7692923542386314, 1e-14);
  EXPECT_NEAR(found["final.cube"], 2 * found["final.x"] - 2, 1e-14);
  EXPECT_THAT(found.table.header(), ElementsAre("n", "x", "residual"));
  EXPECT_THAT(refusal(cubic, {"analysis=steady"}), HasSubstr("would ignore it"));
}

TEST(Root, AThousandUnknownsAreSolvedSparsely) {
  std::string unknowns;
  std::string equations;
  for (int i = 1; i <= 1000; ++i) {
    unknowns += fmt::format(R"({}"x{}": 30)", i > 1 ? "," : "", i);
    equations += fmt::format(R"({}"x{}^2 - {}")", i > 1 ? "," : "", 1001 - i, 1001 - i);
  }
  const Outcome roots = run(
      fmt::format(R"({{"model": {{"type": "root", "unknowns": {{{}}}, "equations": [{}]}}}})", unknowns, equations));
  EXPECT_NEAR(roots["final.x2"], std::numbers::sqrt2, 1e-15);
  EXPECT_NEAR(roots["final.x900"], 30, 1e-14);
}

}  // namespace
}  // namespace simrun::tests
