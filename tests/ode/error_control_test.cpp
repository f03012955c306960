#include "ode/checks.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::tests {
namespace {

std::vector<std::string> methods_with_error_control() {
  std::vector<std::string> names{"auto", "dopri5", "dop853", "rodas5p", "radau5"};
  if (has_bdf()) names.emplace_back("bdf");
  return names;
}

class ErrorControl : public testing::TestWithParam<std::string> {
 protected:
  static Outcome solve(const std::string& scenario, Settings settings = {}) {
    settings.insert(settings.begin(), {setting("integrator.method", GetParam()), "integrator.max_steps=1e5"});
    return solved(scenario, settings);
  }

  /// The model's states are in units of `S`, and its rates in units of `w`. `x` must end at `exact`, in all units.
  static void expect_in_any_units(const std::string& model, double stop, double exact, std::uint64_t max_steps = 4000) {
    const std::string scenario = equations(model, stop, R"("parameters": {"S": 1, "w": 1})");
    for (const auto& [size, rate] : {std::pair(1.0, 1.0), {1e-15, 1}, {1e12, 1}, {1e-15, 1e12}, {1e-15, 1e-9}}) {
      SCOPED_TRACE(fmt::format("S = {}, w = {}", size, rate));
      const Outcome outcome =
          solve(scenario, {setting("S", size), setting("w", rate), setting("time.stop", stop / rate)});
      EXPECT_NEAR(outcome["final.x"] / size / exact, 1, GetParam() == "bdf" ? 1e-5 : 2e-7);
      EXPECT_LT(outcome.stats.steps, max_steps);
    }
  }
};

const std::string bateman = R"j("derivatives": {"g": "-1.5*w*g", "x": "w*(1.5*g - 0.1*x)"})j";
const double bateman_at_24 = 1.5 / 1.4 * (std::exp(-2.4) - std::exp(-36));

TEST_P(ErrorControl, StateThatStartsAtZero) {
  expect_in_any_units(R"("states": {"g": "S", "x": 0}, )" + bateman, 24, bateman_at_24);
}

TEST_P(ErrorControl, ChainOfNonnegativeStatesThatLeavesZeroLate) {
  const Outcome outcome = solve(equations(R"("states": {"x[i=0..9]": 0}, "nonnegative": ["x"],
      "derivatives": {"x[0]": 1, "x[1]": "x[0] - 0.2", "x[i=2..9]": "x[i-1] - x[i]"})",
                                          2, R"("output": {"at": [2]})"));
  EXPECT_NEAR(outcome["final.x[2]"], 0.82 - std::exp(-1.8), 1e-6);
}

// The first three are Erlang's distribution functions. The others wait for the fourth to overcome its leak.
TEST(NegligibleStates, DoNotStopAChainOfOneWayValvesThatOpenInTurn) {
  std::string states = R"("x0": 0)";
  std::string rates = R"("x0": "1 - x0")";
  std::string names = R"("x0")";
  for (int i = 1; i < 12; ++i) {
    states += fmt::format(R"(, "x{}": 0)", i);
    rates += fmt::format(R"(, "x{0}": "max(x{1} - x{0}, 0) - {2}")", i, i - 1, i == 3 ? 0.2 : 0);
    names += fmt::format(R"(, "x{}")", i);
  }
  const std::string model =
      fmt::format(R"j("states": {{{}, "w": 1}}, "derivatives": {{{}, "w": "-1e5*(w - cos(t))"}}, "nonnegative": [{}])j",
                  states, rates, names);
  EXPECT_NEAR(solved(equations(model, 5, R"("output": {"at": [5]})"))["final.x2"], 1 - 18.5 * std::exp(-5), 1e-7);
}

TEST_P(ErrorControl, StateThatAnEventSetsLater) {
  expect_in_any_units(
      R"("states": {"g": 0, "x": 0}, "events": [{"name": "dose", "at": "1000/w", "set": {"g": "S"}}], )" + bateman,
      1024, bateman_at_24);
}

TEST_P(ErrorControl, StateThatDecaysByFiveOrders) {
  expect_in_any_units(R"("states": {"x": "S"}, "derivatives": {"x": "-w*x"})", 12, std::exp(-12));
}

TEST_P(ErrorControl, StateThatRisesLateAsAHighPowerOrARoot) {
  expect_in_any_units(R"j("states": {"x": 0}, "derivatives": {"x": "S*w*10*max(w*t - 100, 0)^9"})j", 101, 1);
  expect_in_any_units(R"j("states": {"x": 0}, "derivatives": {"x": "S*w*1.5*sqrt(max(w*t - 100, 0))"})j", 101, 1);
}

TEST_P(ErrorControl, FootOfAPulseIsNotFollowedThroughHundredsOfOrders) {
  expect_in_any_units(R"j("states": {"x": 0}, "derivatives": {"x": "S*w*exp(-(w*t - 25)^2)"})j", 50,
                      std::sqrt(half_turn), GetParam() == "dop853" ? 200 : 2000);
}

TEST_P(ErrorControl, ChainThatFillsFromALateInput) {
  double exact = 1;  // the Erlang distribution function
  for (int k = 0; k <= 30; ++k) exact -= std::exp(k * std::log(30) - 30 - std::lgamma(k + 1));
  expect_in_any_units(R"j("states": {"c[i=0..29]": 0, "x": 0}, "derivatives": {
      "c[0]": "w*(if(w*t > 50, S, 0) - c[0])", "c[i=1..29]": "w*(c[i-1] - c[i])", "x": "w*(c[29] - x)"})j",
                      80, exact);
}

TEST_P(ErrorControl, StatesThatAreOnlyRoundingNoise) {
  expect_in_any_units(R"j("states": {"x": "S", "v": 0, "a": 0, "b": 0}, "derivatives": {
      "x": "w*v", "v": "-w*x", "a": "w*(0.3*(x + v) - 0.3*x - 0.3*v)", "b": "w*a"})j",
                      19, std::cos(19), 1000);
}

TEST_P(ErrorControl, OnlyStatesLeftOutOfAtolAreScaled) {
  const std::string scenario = equations(R"("states": {"x": 1e-15, "y": 1}, "derivatives": {"x": "-x", "y": "0"})", 5);
  const Outcome scaled = solve(scenario, {R"(integrator.atol={"y": 1e-3})"});
  EXPECT_NEAR(scaled["final.x"] / 1e-15 / std::exp(-5), 1, 1e-5);
  EXPECT_LT(solve(scenario, {R"(integrator.atol={"x": 1e-12})"}).stats.steps, scaled.stats.steps);
  EXPECT_GT(solve(scenario, {"integrator.tighten=1"}).stats.steps, scaled.stats.steps);
}

TEST_P(ErrorControl, PoleIsNotTakenForNoise) {
  for (const char* size : {"S=1", "S=1e-15"}) {
    const std::string pole =
        equations(R"j("states": {"x": 0}, "derivatives": {"x": "S/(1 - t)^2"})j", 2, R"("parameters": {"S": 1})");
    EXPECT_NE(failure(pole, {size, setting("integrator.method", GetParam()), "integrator.max_steps=1e5"}),
              "it completed");
  }
}

// The references are SciPy's LSODA at rtol 1e-10, with steps of at most 10 us.
TEST_P(ErrorControl, RectifiersAtEveryTolerance) {
  const auto rectifier = [](const std::string& exponent) {
    return equations(
        R"j("states": {"v": 0}, "derivatives": {"v": "1e3*(1e-12*(exp()j" + exponent + R"j() - 1) - v/100)"})j", 0.2);
  };
  for (const double rtol : {1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8}) {
    if (GetParam() == "bdf" && rtol > 1e-3) continue;  // CVODE gives up
    const Settings settings{setting("integrator.rtol", rtol)};
    // CVODE takes many more steps, and their errors add up to as much as 12 tolerances.
    const double allowed = (14 * (GetParam() == "bdf" ? 20 : 5) * rtol) + 1e-5;
    EXPECT_NEAR(solve(rectifier("(abs(17*sin(100*pi*t)) - v)/0.052"), settings)["final.v"], 14.9169874, allowed)
        << rtol;
    EXPECT_NEAR(solve(rectifier("(17*sin(100*pi*t) - v)/0.026"), settings)["final.v"], 14.0761859, allowed) << rtol;
  }
}

INSTANTIATE_TEST_SUITE_P(Methods, ErrorControl, testing::ValuesIn(methods_with_error_control()),
                         [](const auto& method) { return method.param; });

TEST(Rosenbrock, SeesADiodeTurnOffAtALooseTolerance) {
  const std::string clipper = equations(
      R"j("states": {"v": 0}, "derivatives": {"v": "((17*sin(100*pi*t) - v)/1e3 - 2e-12*sinh(v/0.026))/1e-7"})j", 1);
  EXPECT_NEAR(solved(clipper, {"integrator.method=rodas5p", "integrator.rtol=1e-2"})["final.v"], -0.3056, 0.01);
}

TEST(DefaultAtol, ParticlesOfAnySize) {
  for (const double size : {1.0, 1e-15}) {
    // Two unit masses circle each other at a distance of `size`, with a period of 2 pi.
    const Outcome outcome = solved(fmt::format(R"({{"model": {{"type": "particles", "bodies": [
        {{"position": [-{0}, 0], "velocity": [0, -{0}]}}, {{"position": [{0}, 0], "velocity": [0, {0}]}}],
        "forces": [{{"type": "gravity", "constant": {1}}}]}}, "time": {{"stop": 20}}}})",
                                               size / 2, size * size * size / 2));
    EXPECT_NEAR(outcome["energy_drift"], 0, 1e-6) << size;
  }
}

}  // namespace
}  // namespace simrun::tests
