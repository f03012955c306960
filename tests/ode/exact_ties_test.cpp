// States that come to lie exactly on the bound of a switch. Each expected value is worked out in closed form.

#include "ode/checks.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::tests {
namespace {

const std::vector<Settings> methods_for_ties{
    {"integrator.rtol=1e-10"}, {"integrator.method=rodas5p", "integrator.rtol=1e-10"}, fixed("rk4", 0.001)};

void expect_on_every_method(const std::string& scenario, const std::string& result, double value) {
  for (const Settings& method : methods_for_ties) {
    const Outcome outcome = solved(scenario, method);
    EXPECT_NEAR(outcome[result], value, 1e-6) << method.front() << '\n' << scenario;
    EXPECT_THAT(outcome.results.warnings, IsEmpty()) << scenario;
  }
}

std::string motion(const std::string& states, const std::string& derivatives, double stop,
                   const std::string& events = "", const std::string& measures = "") {
  return equations(
      fmt::format(R"("states": {{{}}}, "derivatives": {{{}}}, "events": [{}])", states, derivatives, events), stop,
      fmt::format(R"("measure": {{{}}})", measures));
}

TEST(ExactTies, ASetOntoABoundFiresItOnce) {
  expect_on_every_method(motion(R"("x": 0, "v": 0.7)", R"("x": "v")", 1,
                                R"({"name": "floor", "when": "x <= -0.5", "set": {"v": -1}},
                                   {"name": "drop", "when": "t > 0.25", "set": {"x": -0.5}})"),
                         "floor.count", 1);
}

TEST(ExactTies, ASideIsNotJudgedBetweenTwoEvents) {
  expect_on_every_method(motion(R"("x": 1, "v": -2)", R"("x": "v")", 1,
                                R"({"name": "bounce", "when": "x < 0", "set": {"v": "-v"}},
                                   {"name": "push", "when": "v >= 1", "set": {"v": -1}})"),
                         "final.x", -0.5);
}

TEST(ExactTies, ABodyPushedOffABoundArrivesWithASpeed) {
  expect_on_every_method(motion(R"("x": 1, "v": 0)", R"j("x": "v", "v": "floor(if(x < 1, v, -2))")j", 0.5), "final.v",
                         -0.5);
}

TEST(ExactTies, ASlideEndsWhenADelayedValueLandsOnItsSurface) {
  // From t = 2.25 the maximum is 0 below the surface too, so the rate is -1.
  expect_on_every_method(motion(R"("x": -1)", R"("x": "mod(max(delay(x, 1), x), 1) - 1")", 3,
                                R"({"name": "lift", "at": 1.25, "set": {"x": 0}})"),
                         "final.x", -0.75);
}

TEST(ExactTies, ABranchThatIsNeverTakenPushesNothing) {
  expect_on_every_method(motion(R"("x": 0, "z": 0)", R"j("x": "sign(z)", "z": "min(z, t)")j", 3), "final.x", 0);
}

TEST(ExactTies, ALimitThatIsReachedAtRestStillLimits) {
  expect_on_every_method(
      motion(R"("x": 1)", R"("x": "t >= 1")", 2, R"j({"name": "e", "when": "(t >= 1) < min(1, x)"})j"), "e.count", 0);
}

TEST(ExactTies, CoincidentSwitchesAreReopenedTogether) {
  expect_on_every_method(
      motion(R"("x": 0, "y": 0, "z": 0)", R"j("x": "y > 0", "y": "if(t > z, 0, -1)", "z": "mod(y, 0.5)")j", 2),
      "final.z", 0);
}

TEST(ExactTies, ASurfaceThatTurnsToRepelLetsGo) {
  expect_on_every_method(motion(R"("x": -0.5, "y": -2)", R"("x": "y*x >= 0", "y": 1)", 3), "final.x", 1);
}

TEST(ExactTies, AScaledStateStopsExactlyOnItsBound) {
  // A rounding past 0 would grow by e^39.
  for (const char* slope : {"if(3*x < 0, 1.5, x)", "if(x/0.7 < 0, 1.5, x)", "if(x*y < 0, 1.5, x)"})
    expect_on_every_method(motion(R"("x": -1, "y": 3)", fmt::format(R"("x": "{}", "y": 0.1)", slope), 40), "final.x",
                           0);
}

TEST(ExactTies, SlidingOnAProductIsNotTakenForAThreeWayTie) {
  expect_on_every_method(motion(R"("x": 1.5, "y": 1)", R"j("x": "sign(x*y) - x", "y": -2)j", 3), "final.x", 0);
}

TEST(ExactTies, BackwardEulerSlidesAlongANestedSwitch) {
  const std::string scenario = motion(R"("x": 0.5)", R"j("x": "if(min(x, 1) >= 0, -2, 1) - x")j", 3);
  EXPECT_NEAR(solved(scenario, fixed("backward_euler", 0.0002))["final.x"], 0, 1e-15);
}

TEST(ExactTies, BdfStartsAStateAsACubeOfTheTime) {
  if (!has_bdf()) GTEST_SKIP();
  const std::string scenario = motion(R"("x": -2, "y": 0, "z": -2)", R"j("x": 1, "y": "x*min(0, x*z)", "z": 0)j", 3);
  EXPECT_NEAR(solved(scenario, {"integrator.method=bdf", "integrator.rtol=1e-10"})["final.y"], -2.0 / 3, 1e-8);
}

TEST(ExactTies, TwoEmptyCellsBeginToFillAtOnce) {
  constexpr std::size_t n = 30;
  constexpr int steps = 50'000;
  std::vector<double> u(n);
  u[5] = 1;
  for (int step = 0; step < steps; ++step) {
    const std::vector<double> old = u;
    for (std::size_t j = 0; j < n; ++j)
      u[j] = std::max(0.0, old[j] + (20 * (old[(j + 1) % n] - 2 * old[j] + old[(j + n - 1) % n]) - 0.1) * 0.3 / steps);
  }
  const std::string ring = equations(R"j("states": {"u[j=0..29]": "if(j == 5, 1, 0)"}, "nonnegative": ["u"],
      "derivatives": {"u[j=0..29]": "20*(u[mod(j+1,30)] - 2*u[j] + u[mod(j-1,30)]) - 0.1"})j",
                                     0.3);
  for (const char* method : {"auto", "dopri5", "rodas5p"})
    EXPECT_NEAR(solved(ring, {setting("integrator.method", method)})["final.u[12]"], u[12], 1e-6) << method;
}

TEST(ExactTies, AMeasureSeesATangentComeToRest) {
  for (const double start : {-0.9, -0.75, -0.5, -0.3})
    expect_on_every_method(
        motion(fmt::format(R"("x": {})", start), R"("x": 1)", 2, "", R"j("m": {"integral": "ceil(x*min(x, 0))"})j"),
        "m", -start);
}

TEST(ExactTies, AMeasureSeesAnEqualityAtADelayedKink) {
  // At t = 1.25, the kink of |t - 0.5| arrives, and both sides are 1.25.
  expect_on_every_method(motion(R"("x": 1.5, "y": 0)", R"j("x": "-2*t", "y": "abs(t - 0.5)")j", 2, "",
                                R"j("m": {"first_time": "t == delay(x, 0.75)"})j"),
                         "m", 1.25);
}

TEST(ExactTies, ASlideEndsWhenBothSidesComeToPointTheSameWay) {
  const std::string model = R"j("states": {"x": 0.5}, "derivatives": {"x": "sign(if(x > 0.5, 0, 1) + t)"})j";
  EXPECT_NEAR(solved(equations(model, 2))["final.x"], 2.5, 1e-9);
}

TEST(ExactTies, ATankThatBeginsToFillIsNotEmptiedAgain) {
  const std::string model = R"j("states": {"y": 0.3}, "nonnegative": ["y"], "derivatives": {"y": "sin(5*t) - y"},
      "events": [{"name": "empty", "when": "y <= 0"}, {"name": "wet", "when": "y > 0"}])j";
  for (const char* method : {"rodas5p", "radau5", "dopri5", "dop853"}) {
    const Outcome outcome =
        solved(equations(model, 2), {setting("integrator.method", method), setting("integrator.rtol", 1e-9)});
    EXPECT_EQ(outcome["empty.count"], 1) << method;
    EXPECT_EQ(outcome["wet.count"], 1) << method;
    // It rises along a tangent, as 2.5*(t - t0)^2, so the tolerance bounds the level at the firing and not its time.
    EXPECT_LT(2.5 * std::pow(outcome["wet.last"] - 0.4 * std::numbers::pi, 2), 10 * default_atol) << method;
  }
}

}  // namespace
}  // namespace simrun::tests
