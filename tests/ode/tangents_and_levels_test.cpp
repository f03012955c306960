#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

const std::vector<Settings> tight_methods{{"integrator.method=dopri5", "integrator.rtol=1e-9"},
                                          {"integrator.method=dop853", "integrator.rtol=1e-9"},
                                          {"integrator.method=radau5", "integrator.rtol=1e-9"},
                                          {"integrator.method=rodas5p", "integrator.rtol=1e-9"}};

double time_of(const std::string& model, const std::string& measure, const Settings& method) {
  return solved(equations(model, 3.125, R"("measure": {"m": {)" + measure + "}}"), method)["m"];
}

TEST(LevelExtreme, HasItsFirstTime) {
  const std::string rises = R"("states": {"x": 1}, "derivatives": {"x": 1})";
  const std::string sticks = R"j("states": {"x": 0.25}, "derivatives": {"x": "-sign(x)"})j";
  const std::string steps = R"("states": {"x": 1}, "events": [{"name": "e", "at": 1.25, "set": {"x": 2}}])";
  for (const Settings& method : tight_methods) {
    EXPECT_EQ(time_of(rises, R"j("time_of_max": "min(1, delay(x, 0.75))")j", method), 0);
    EXPECT_EQ(time_of(rises, R"j("time_of_max": "min(0, max(0, sin(3*t)))")j", method), 0);
    EXPECT_NEAR(time_of(sticks, R"j("time_of_min": "delay(x, 0.125)")j", method), 0.375, 1e-7);
    EXPECT_NEAR(time_of(steps, R"j("time_of_max": "floor(delay(x, 0.125))")j", method), 1.375, 1e-9);
    EXPECT_NEAR(time_of(sticks, R"j("first_time": "delay(x, 0.25) == 0")j", method), 0.5, 1e-9);
  }
}

TEST(TangentStart, FiresNoEventByTheMethodsOwnError) {
  const std::string cubic =
      R"("states": {"z": 0}, "derivatives": {"z": "t*t - z"}, "events": [{"name": "e", "when": "z == 0"}])";
  const std::string reset = R"j("states": {"x": 0, "z": -2}, "derivatives": {"x": "(t - 10)*z", "z": 1},
      "events": [{"name": "hold", "every": 0.1, "set": {"z": -0.9}}, {"name": "e", "crosses": "x"}])j";
  for (Settings method : tight_methods) {
    EXPECT_EQ(solved(equations(cubic, 2), method)["e.count"], 0);
    method.emplace_back("time.start=10");
    EXPECT_EQ(solved(equations(reset, 12), method)["e.count"], 0);
  }
}

TEST(TangentStart, FloorOfARemainderNeverReadsItsLimit) {
  for (const Settings& method : tight_methods) {
    const std::string falls = R"j("states": {"x": 1}, "derivatives": {"x": "floor(mod(x, 1)) - 1"})j";
    EXPECT_NEAR(solved(equations(falls, 2.5), method)["final.x"], -1.5, 1e-9);
  }
}

TEST(TangentStart, FollowsTheFormulaForTheBoundAfterATimedStop) {
  const std::string stopped = R"j("states": {"x": 0, "v": -2}, "derivatives": {"x": "v", "v": "if(x >= 0, 1, -0.5)"},
                                  "events": [{"name": "stop", "at": 0, "set": {"v": 0}}])j";
  for (const Settings& method : tight_methods) EXPECT_NEAR(solved(equations(stopped, 2), method)["final.x"], 2, 1e-9);
}

TEST(LevelExtreme, ADelayedValueThatComesToRestOnABoundReachesIt) {
  const std::string sticks = R"j("states": {"x": -1, "y": 0},
                                 "derivatives": {"x": "t - 3*sign(x)", "y": "delay(x, 1) < 0"})j";
  for (const Settings& method : tight_methods)
    EXPECT_NEAR(solved(equations(sticks, 2.5), method)["final.y"], std::sqrt(11.0) - 2, 1e-8);
}

TEST(TangentStart, FractionalPowerOfAStateThatLeavesZero) {
  const std::string contact = R"j("states": {"x": -1, "y": 0}, "derivatives": {"x": 1, "y": "max(x, 0)^1.5"})j";
  for (const Settings& method : tight_methods)
    EXPECT_NEAR(solved(equations(contact, 3), method)["final.y"], 0.4 * std::pow(2, 2.5), 1e-7);
}

TEST(TangentStart, ABodyThatBreaksLooseDoesNotHaltAgainAtOnce) {
  const std::string block = R"j("states": {"v": 0}, "derivatives": {"v": "2*sin(t) - sign(v)"},
                               "events": [{"name": "halt", "when": "v <= 0"}])j";
  const double release = std::asin(0.5);
  for (const Settings& method : tight_methods) {
    const Outcome outcome = solved(equations(block, 2), method);
    EXPECT_EQ(outcome["halt.count"], 0);
    EXPECT_NEAR(outcome["final.v"], 2 * (std::cos(release) - std::cos(2)) - (2 - release), 1e-7);
  }
}

TEST(CloseApproach, IsFoundWhereverItFallsInAStep) {
  for (const std::string distance : {"hypot(x - c, 1)", "sqrt((x - c)^2 + 1)", "((x - c)^2 + 1)^0.5"}) {
    const std::string scenario = R"j({"parameters": {"c": 0}, "time": {"stop": 6},
        "model": {"type": "equations", "states": {"x": 0}, "derivatives": {"x": 1000}, "define": {"d": ")j" +
                                 distance +
                                 R"j("}, "events": [{"name": "hit", "when": "d < 2"}]},
        "measure": {"closest": {"min": "d"}, "when": {"time_of_min": "d"}}})j";
    for (int centre = 3500; centre < 3800; centre += 5) {
      const Outcome outcome = run_without_tables(scenario, {"c=" + std::to_string(centre)});
      EXPECT_NEAR(outcome["hit.first"], (centre - std::sqrt(3)) / 1000, 1e-12) << distance << centre;
      EXPECT_NEAR(outcome["closest"], 1, 1e-9) << distance << centre;
      EXPECT_NEAR(outcome["when"], centre / 1000.0, 1e-7) << distance << centre;
    }
  }
}

TEST(ManySurfaces, ThreeWayTieIsWarnedOf) {
  for (const std::string rates :
       {R"j("a": "a <= min(b, c)", "b": "b < min(a, c)", "c": "c < min(a, b)")j",
        R"j("a": "a < min(b, c)", "b": "b < min(a, c)", "c": "1 - (a < min(b, c)) - (b < min(a, c))")j"}) {
    const Outcome outcome =
        run(equations(R"("states": {"a": 0, "b": 1.00003, "c": 2.00007}, "derivatives": {)" + rates + "}", 6));
    EXPECT_THAT(outcome.warning_codes(), ElementsAre("unresolved")) << rates;
  }
}

TEST(TangentStart, AnArgumentThatTouchesItsBoundAsAnInnerSwitchChangesStaysThere) {
  const std::string falls = R"j("states": {"x": 0.25}, "derivatives": {"x": "floor(1/(1 + max(x, 0)^2)) - 2"})j";
  for (const Settings& method : tight_methods)
    EXPECT_NEAR(solved(equations(falls, 2.375), method)["final.x"], -2.25, 1e-7);
}

TEST(SteepPulse, IsFoundFromItsFootAfterEachReset) {
  const std::string passes =
      R"j("states": {"x": 0.5, "y": 0}, "derivatives": {"x": 1, "y": "(1 + ((x - 0.55)/0.01)^2)^-3"},
                                 "events": [{"name": "back", "when": "x > 1", "set": {"x": 0.5}}])j";
  const Outcome outcome = solved(equations(passes, 2.4), {"integrator.method=dopri5", "integrator.rtol=1e-6"});
  EXPECT_NEAR(outcome["final.y"], 5 * 0.01 * 3 * half_turn / 8, 1e-5);
}

TEST(ManySurfaces, AStateThatNoSwitchSteersIsNeverHeld) {
  for (const Settings& method : tight_methods) {
    const Outcome outcome =
        solved(equations(R"j("states": {"x": 0, "y": 0.4}, "derivatives": {"x": 2, "y": "sign(0.5 - max(y, x))"})j", 1),
               method);
    EXPECT_NEAR(outcome["final.x"], 2, 1e-9);
    EXPECT_NEAR(outcome["final.y"], -0.25, 1e-9);
  }
}

TEST(ManySurfaces, EachBlockSticksWhenItsTimeComes) {
  const Outcome outcome = solved(equations(
      R"j("states": {"x[i=1..60]": "i/60", "y": 0}, "derivatives": {"x[i=1..60]": "-sign(x[i])", "y": "x[60] + x[30]"})j",
      2));
  for (int i = 1; i <= 60; ++i) EXPECT_EQ(outcome[fmt::format("final.x[{}]", i)], 0);
  EXPECT_NEAR(outcome["final.y"], 0.5 + 0.125, 1e-10);
}

}  // namespace
}  // namespace simrun::tests
