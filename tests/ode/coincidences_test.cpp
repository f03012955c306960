// Things that happen at one time, but that rounding sets apart; and bounds that are left from rest. Each expected value
// is worked out in closed form.

#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

const std::vector<Settings> methods_for_coincidences{{},
                                                     {"integrator.method=dopri5", "integrator.rtol=1e-9"},
                                                     {"integrator.method=dop853", "integrator.rtol=1e-9"},
                                                     {"integrator.method=rodas5p", "integrator.rtol=1e-9"},
                                                     {"integrator.method=radau5", "integrator.rtol=1e-9"}};

struct Problem {
  std::string model;
  double start = 0;
  double stop = 0;
  std::string measures{};
};

void expect_result(const Problem& problem, const std::string& result, double value,
                   const std::vector<Settings>& methods = methods_for_coincidences) {
  const std::string scenario = equations(problem.model, problem.stop, R"("measure": {)" + problem.measures + "}");
  for (Settings settings : methods) {
    settings.push_back(setting("time.start", problem.start));
    const Outcome outcome = solved(scenario, settings);
    EXPECT_NEAR(outcome[result], value, 1e-5) << settings.front() << '\n' << scenario;
    EXPECT_THAT(outcome.results.warnings, IsEmpty()) << settings.front() << '\n' << scenario;
  }
}

TEST(Coincidences, AnEventFiresOnceThoughAnotherCrossingFollowsAtOnce) {
  expect_result({R"j("states": {"y": 2, "z": 0.25}, "derivatives": {"y": -1, "z": 0.5},
                     "events": [{"name": "e", "when": "mod(t - 7, 0.5) <= 0", "set": {"y": 0.5}},
                                {"name": "other", "when": "z < y"}])j",
                 7, 9.625},
                "e.count", 5);
  expect_result({R"j("states": {"x": 0}, "derivatives": {"x": "mod(t, 1)"},
                     "inputs": {"u": {"points": [[100, 0], [100.5, 1], [101.25, 0]], "interpolate": "linear"}},
                     "events": [{"name": "e", "when": "u >= 1"}, {"name": "other", "when": "x + x >= 0.25"}])j",
                 100, 102},
                "e.count", 1);
  expect_result({R"j("states": {"x": 0}, "derivatives": {"x": "min(x*sign(u), 0)"},
                     "inputs": {"u": {"points": [[1, -1], [2, 1]], "interpolate": "linear"}},
                     "events": [{"name": "other", "when": "0 >= floor(x)"},
                                {"name": "e", "crosses": "sin(5*u)", "set": {"x": -1}}])j",
                 0.5, 3},
                "e.count", 3);
}

TEST(Coincidences, AConditionThatHasJustTurnedFalseDoesNotFire) {
  expect_result({R"j("states": {"x": 1.1}, "derivatives": {"x": "max(t, 1.5) < 1.5"},
                     "events": [{"name": "e", "when": "t <= clamp(x, 1.5, 2.5)"}])j",
                 0, 2.375},
                "e.count", 0);
}

TEST(Coincidences, AnOuterSwitchIsOnItsBoundAtAnInstantOfSeveralCrossings) {
  expect_result({R"j("states": {"x": 1}, "derivatives": {"x": "mod(t, 0.5) - mod(ceil(x), 0.75)"},
                     "events": [{"name": "e", "when": "t <= floor(t)"}])j",
                 0, 2.375},
                "e.count", 2);
}

TEST(Coincidences, ADelayedValueCrossesAsABreakpointArrives) {
  // delay(y, 0.25) is a multiple of 0.75 at t = 5/12 + k/4, which is one lag after the last firing.
  expect_result({R"j("states": {"x": 3, "y": -0.5}, "derivatives": {"x": 1.5, "y": 3},
                     "events": [{"name": "e", "when": "mod(delay(y, 0.25), 0.75) > 0", "set": {"x": 0}}])j",
                 0, 2.375},
                "e.count", 8);
}

TEST(Coincidences, AConditionOnTheTimeFiresExactlyThen) {
  for (const std::string condition : {"t >= 0", "t + 1 >= 1"}) {
    expect_result({R"("states": {"x": 1, "y": -1}, "derivatives": {"y": 0.25},
                      "events": [{"name": "e", "set": {"x": 1.3}, "when": ")" +
                       condition + R"("}])",
                   -1, 1.375, R"("m": {"value": "x", "at": 0})"},
                  "m", 1.3);
  }
}

TEST(Coincidences, AWindowOpensAfterAnEventThatIsLocatedARoundingLate) {
  expect_result({R"j("states": {"x": -2, "z": -0.4}, "derivatives": {"x": 4.5, "z": "t"},
                     "events": [{"name": "e", "when": "mod(x, 0.5) < 0 or max(0, t) >= 1", "set": {"x": 0.5}}])j",
                 0, 2.625, R"("m": {"max": "x", "from": 1, "to": 1.25})"},
                "m", 1.625);
}

TEST(DeparturesFromRest, AnEventThatDoesNotReadABoundCannotPileUpThere) {
  expect_result({R"("states": {"x": 1, "v": 0.25}, "derivatives": {"x": "v", "v": "-x"},
                    "events": [{"name": "bounce", "when": "x <= 0", "set": {"v": "-0.8*v"}},
                               {"name": "place", "at": 2.5, "set": {"v": 0, "x": -0.5}},
                               {"name": "e", "when": "x >= -0.5"}])",
                 0.5, 2.875},
                "e.count", 0);
}

TEST(DeparturesFromRest, AStateThatOnlyRisesDoesNotDipBelowItsBound) {
  expect_result({R"j("states": {"dose": 0}, "derivatives": {"dose": "exp(-((t - 1.9)/0.003)^2)"},
                     "events": [{"name": "e", "when": "dose >= 1"},
                                {"name": "fill", "every": 1, "until": 2, "set": {"dose": 1}}])j",
                 0, 3.125},
                "e.count", 1);
}

TEST(DeparturesFromRest, TheFirstFixedStepMayDipTheWrongWay) {
  // z - t = -1.5*t^3 + ..., which the dense output of a second-order method does not follow.
  expect_result(
      {R"j("states": {"z": 0}, "derivatives": {"z": "cos(3*t)"}, "events": [{"name": "e", "when": "z >= t"}])j", 0,
       0.1},
      "e.count", 0, {fixed("midpoint", 0.0005), fixed("heun", 0.01), fixed("rk4", 0.01)});
}

TEST(DeparturesFromRest, ATrueReturnWithinTheFirstStepIsFound) {
  // x = t^2*(t - 0.1)*(t - 0.2)
  expect_result({R"j("states": {"x": 0}, "derivatives": {"x": "4*t^3 - 0.9*t^2 + 0.04*t"},
                     "events": [{"name": "e", "when": "x < 0"}])j",
                 0, 1},
                "e.first", 0.1, {{"integrator.method=dop853", "integrator.rtol=1e-9"}, {"integrator.method=taylor"}});
}

TEST(DeparturesFromRest, TheSideIsChosenUnderTheBranchesThatTheOthersTake) {
  // z = 1 + t^2/4, and mod(z, -1) = z - 2 until t = 2.
  expect_result(
      {R"j("states": {"x": 0, "y": 0, "z": 1}, "derivatives": {"x": "mod(z, -1)", "y": -0.5, "z": "abs(y)"})j", 0, 1.5},
      "final.x", 1.5 * 1.5 * 1.5 / 12 - 1.5);
  expect_result({R"j("states": {"x": 0, "y": 0}, "define": {"a": "sign(x)"},
                     "derivatives": {"x": "min(0, y)", "y": "max(sign(x), 0.7)"})j",
                 1, 4},
                "final.y", 2.1);
}

TEST(CoincidentSurfaces, AStateIsHeldWhereOneOfThemDegenerates) {
  expect_result({R"j("states": {"y": -0.4}, "derivatives": {"y": "(y >= (t - 100)*y) - 2*sign(y)"})j", 100, 101.5},
                "final.y", 0, {fixed("backward_euler", 0.0002)});
}

TEST(BoundedConditions, SeveralSlidesAlongDelayedValues) {
  expect_result({R"j("states": {"x[i=0..1]": 0}, "ranges": "unrolled",
                     "derivatives": {"x[i=0..1]": "if(delay(x[i], 0.75) >= x[i], 0.25, x[i])"})j",
                 0, 1},
                "final.x[1]", 0, {fixed("rk4", 0.1)});
}

TEST(BoundedConditions, AFunctionOfARootPastTheCornerInsideIt) {
  for (const auto& [condition, bound] :
       std::vector<std::pair<std::string, double>>{{"tanh(sqrt(abs(x))) > 0.5", std::pow(std::atanh(0.5), 2)},
                                                   {"exp(-abs(x)^0.25) < 0.5", std::pow(std::numbers::ln2, 4)},
                                                   {"1/(1 + sqrt(max(-x, 0))) + x > 1.5", 0.5}}) {
    expect_result(
        {R"("states": {"x": -1}, "derivatives": {"x": 1}, "events": [{"name": "e", "when": ")" + condition + R"("}])",
         0, 2},
        "e.first", 1 + bound);
  }
}

}  // namespace
}  // namespace simrun::tests
