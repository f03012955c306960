#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

const Settings taylor_at_rounding{"integrator.method=taylor", "integrator.rtol=1e-15", "integrator.atol=1e-15"};
const Settings taylor_by_default{"integrator.method=taylor"};

std::string quadrature(const std::string& slope, double stop) {
  return equations(fmt::format(R"("states": {{"y": 0}}, "derivatives": {{"y": "{}"}})", slope), stop);
}

TEST(Taylor, KeepsAnOrbitToRounding) {
  const Outcome outcome = solved(equations(R"j("states": {"x": 0.5, "y": 0, "u": 0, "v": "sqrt(3)"},
      "derivatives": {"x": "u", "y": "v", "u": "-x*(x^2 + y^2)^-1.5", "v": "-y/sqrt(x^2 + y^2)^3"})j",
                                           40 * half_turn),
                                 taylor_at_rounding);
  EXPECT_NEAR(outcome["final.x"], 0.5, 1e-13);
  EXPECT_NEAR(outcome["final.y"], 0, 2e-12);
  EXPECT_LT(outcome.stats.steps, 20 * 50);
}

TEST(Taylor, DoesNotRunOnThroughTheFoldOfAnInverseCosine) {
  // The slope is |cos(t) - 0.99|, which is turned over for a short time in each period.
  const double half_width = std::acos(0.99);
  EXPECT_NEAR(solved(quadrature("acos(cos(cos(t) - 0.99))", 10), taylor_by_default)["final.y"],
              9.9 - std::sin(10) + 6 * (std::sin(half_width) - 0.99 * half_width), 1e-6);
}

TEST(Taylor, FollowsThreeUnequalBodiesOnLagrangesCircle) {
  // At the corners of a triangle with sides of 1, they turn about their centre of mass at a rate of sqrt(m1 + m2 + m3).
  const Outcome outcome = solved(equations(R"j(
      "states": {"x": [[0, 0], [1, 0], [0.5, "sqrt(0.75)"]], "v": [[0, 0], [0, 2], ["-sqrt(3)", 1]]},
      "derivatives": {"x[i=0..2][k=0..1]": "v[i][k]",
                      "v[i=0..2][k=0..1]": "-sum(j=0..2, if(j == i, 0, m[j]*(x[i][k] - x[j][k])/r[i][j]^3))"},
      "define": {"r[i=0..2][j=0..2]": "sqrt(sum(k=0..1, (x[j][k] - x[i][k])^2))"})j",
                                           1, R"("parameters": {"m": [2.5, 1, 0.5]})"),
                                 taylor_at_rounding);
  EXPECT_NEAR(outcome["final.x[1][0]"] - outcome["final.x[0][0]"], std::cos(2), 1e-13);
  EXPECT_NEAR(outcome["final.x[2][1]"] - outcome["final.x[0][1]"], std::sin(2 + half_turn / 3), 1e-13);
}

constexpr double upper_limit = 0.8;

/// Functions of t, and their integrals from 0 to the upper limit.
std::vector<std::pair<std::string, double>> known_integrals() {
  using std::exp, std::log, std::sqrt;
  const double t = upper_limit;
  return {{"sin(t)*cos(t)", std::sin(t) * std::sin(t) / 2},
          {"tan(t)", -log(std::cos(t))},
          {"asin(t) + 2*acos(t)", half_turn * t - t * std::asin(t) - sqrt(1 - t * t) + 1},
          {"atan(t) + atan2(t, 1)", 2 * t * std::atan(t) - log(1 + t * t)},
          {"sinh(t) + cosh(t) + tanh(t)", exp(t) - 1 + log(std::cosh(t))},
          {"log(1 + t)/(1 + t)", log(1 + t) * log(1 + t) / 2},
          {"(1 + t)^0.3 + (1 + t)^-9", (std::pow(1 + t, 1.3) - 1) / 1.3 + (1 - std::pow(1 + t, -8)) / 8},
          {"(1 + t)^(1 + t)*(1 + log(1 + t))", std::pow(1 + t, 1 + t) - 1},
          {"t/hypot(t, 2)", std::hypot(t, 2) - 2},
          {"erf(t)", t * std::erf(t) + (exp(-t * t) - 1) / sqrt(half_turn)},
          {"abs(t - 0.5) + mod(t, 0.5)", 2 * (0.125 + 0.045)}};
}

TEST(Taylor, IntegratesEachFunctionAsItsClosedFormSays) {
  for (const auto& [slope, area] : known_integrals()) {
    const Outcome outcome = solved(quadrature(slope, upper_limit), taylor_at_rounding);
    EXPECT_NEAR(outcome["final.y"], area, 1e-12) << slope;
    EXPECT_LT(outcome.stats.steps, 50) << slope;
  }
}

TEST(Taylor, DoesSoInEquationsThatAreTooLargeToUnroll) {
  for (const auto& [slope, area] : known_integrals()) {
    const std::string model = fmt::format(R"j("states": {{"y": 0, "z[i=1..40]": "i/40"}},
        "derivatives": {{"y": "{}", "z[i=1..40]": "-z[i]^2*cos(t)"}})j",
                                          slope);
    const Outcome outcome = solved(equations(model, upper_limit), taylor_at_rounding);
    EXPECT_NEAR(outcome["final.y"], area, 1e-12) << slope;
    EXPECT_NEAR(outcome["final.z[20]"], 1 / (2 + std::sin(upper_limit)), 1e-14) << slope;
    EXPECT_LT(outcome.stats.steps, 50) << slope;
  }
}

TEST(Taylor, IsNotFooledByTermsThatVanish) {
  EXPECT_NEAR(solved(quadrature("31*t^30", 1), taylor_by_default)["final.y"], 1, 1e-7);
  // Wallis: the mean of sin^40 is C(40, 20)/2^40.
  EXPECT_NEAR(solved(quadrature("1 + sin(pi*t)^40", 1), taylor_by_default)["final.y"], 1 + 137846528820 / 0x1p40, 1e-7);
  EXPECT_NEAR(solved(quadrature("1.5*sqrt(t)", 4), taylor_by_default)["final.y"], 8, 1e-7);
}

TEST(Taylor, ItsPolynomialServesRowsEventsAndMeasures) {
  const Outcome outcome = solved(equations(R"("states": {"x": 0, "v": 1}, "derivatives": {"x": "v", "v": "-x"},
                          "events": [{"name": "e", "when": "x > 0.5"}])",
                                           6, R"("output": {"every": 0.01}, "measure": {"top": {"time_of_max": "x"}})"),
                                 taylor_at_rounding);
  EXPECT_LT(worst_error(outcome, "x", [](double t) { return std::sin(t); }), 1e-13);
  EXPECT_NEAR(outcome["e.first"], half_turn / 6, 1e-13);
  EXPECT_NEAR(outcome["top"], half_turn / 2, 1e-7);
}

TEST(Taylor, TankRunsDryOnTime) {
  const std::string tank = R"j("states": {"h": 1}, "derivatives": {"h": "-sqrt(h)"})j";
  const Outcome stopped = solved(
      equations(tank + R"(, "events": [{"name": "dry", "when": "h <= 0", "stop": true}])", 4), taylor_by_default);
  EXPECT_NEAR(stopped["dry.first"], 2, 1e-6);
  const Outcome left = solved(equations(tank, 4), taylor_by_default);
  EXPECT_NEAR(left["final.h"], 0, 1e-11);
  EXPECT_LT(left.stats.steps, 1000);
}

TEST(Taylor, SpeedPassesThroughZero) {
  const std::string thrown = R"j("states": {"u": 0, "v": 1}, "derivatives": {"u": 0, "v": "-1 - v*sqrt(u^2 + v^2)"})j";
  EXPECT_NEAR(solved(equations(thrown, 2), taylor_by_default)["final.v"], -std::tanh(2 - half_turn / 4), 1e-7);
}

TEST(Taylor, SuitsAnyScaleOfTime) {
  for (const double rate : {1e-18, 1e18}) {
    const std::string decay = fmt::format(R"("states": {{"y": 1}}, "derivatives": {{"y": "-{}*y^2"}})", rate);
    EXPECT_NEAR(solved(equations(decay, 3 / rate), taylor_at_rounding)["final.y"], 0.25, 1e-12) << rate;
  }
}

TEST(Taylor, SaysWhatItCannotTake) {
  EXPECT_THAT(refusal(quadrature("delay(y, 1)", 1), taylor_by_default), AllOf(HasSubstr("delay"), HasSubstr("dop853")));
}

/// x = cos t, for long enough that `auto` tries Taylor's method. y follows x^2 at the given rate.
Outcome long_oscillation(const std::string& rate, const Settings& settings, double stop = 30'000) {
  const std::string model = fmt::format(
      R"j("states": {{"x": 1, "v": 0, "y": 1}}, "derivatives": {{"x": "v", "v": "-x", "y": "2*x*v - ({})*(y - x^2)"}})j",
      rate);
  Outcome outcome = solved(equations(model, stop, R"("output": {"every": 1000})"), settings);
  EXPECT_LT(worst_error(outcome, "y", [](double t) { return std::cos(t) * std::cos(t); }), 1e-3) << rate;
  return outcome;
}

const Settings tight{"integrator.rtol=1e-13", "integrator.atol=1e-13"};

TEST(AutoAndTaylor, ALongTightRunChangesOver) {
  Outcome outcome = long_oscillation("0.1", tight);
  EXPECT_NEAR(outcome["final.x"], std::cos(30'000), 1e-8);
  EXPECT_GT(outcome.stats.steps_by_method["taylor"], 5000);
  // Members of a study stay in their lanes for 2^17 steps.
  EXPECT_GT(outcome.stats.steps_by_method["dop853"], 1U << 17U);
  EXPECT_LT(outcome.stats.steps_by_method["dop853"], 135'000);
}

TEST(AutoAndTaylor, ALooseRunDoesNot) {
  Outcome outcome = long_oscillation("0.1", {"integrator.rtol=1e-9"}, 70'000);
  EXPECT_GT(outcome.stats.steps, 180'000);
  EXPECT_EQ(outcome.stats.steps_by_method["taylor"], 0);
}

TEST(AutoAndTaylor, StiffnessThatComesLaterIsFound) {
  Outcome outcome = long_oscillation("exp((t - 29980)*0.8)", tight);
  EXPECT_NEAR(outcome["final.y"], std::pow(std::cos(30'000), 2), 1e-8);
  EXPECT_GT(outcome.stats.steps_by_method["taylor"], 5000);
  EXPECT_GT(outcome.stats.steps_by_method["rodas5p"], 100);
  // An explicit method would need about two million.
  EXPECT_LT(outcome.stats.steps, 300'000);
}

}  // namespace
}  // namespace simrun::tests
