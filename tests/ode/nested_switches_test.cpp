#include "ode/checks.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::tests {
namespace {

const std::vector<Settings> every_family{
    {}, {"integrator.method=dopri5"}, {"integrator.method=rodas5p"}, {"integrator.method=radau5"}, fixed("rk4", 0.37)};

/// x is the time less 1, and `mode` stays 0.
std::string ramp(const std::string& slope, double stop, const std::string& events = "", const std::string& rest = "") {
  return equations(fmt::format(R"("states": {{"x": -1, "y": 0, "mode": 0}}, "events": [{}],
                                  "derivatives": {{"x": 1, "y": "{}", "mode": 0}})",
                               events, slope),
                   stop, rest);
}

TEST(NestedSwitches, EverySpellingOfASaturationHasOneIntegral) {
  for (const std::string pattern :
       {"min(1, max(0, {0}))", "max(0, min({0}, 1))", "clamp({0}, 0, 1)", "if({0} < 0, 0, if({0} > 1, 1, {0}))",
        "(abs({0}) - abs({0} - 1) + 1)/2", "min(1, {0}*({0} > 0))", "1 - max(0, 1 - max(0, {0}))",
        "if(clamp({0}, 0, 1) == {0}, {0}, max(0, {0}) != 0)", "if(floor({0}) == 0, mod({0}, 1), {0} >= 1)"}) {
    for (const char* argument : {"x", "(t - 1)"}) {
      const std::string slope = fmt::format(fmt::runtime(pattern), argument);
      for (const Settings& method : every_family)
        EXPECT_NEAR(solved(ramp(slope, 4), method)["final.y"], 2.5, 1e-9) << slope;
    }
  }
}

TEST(NestedSwitches, EventsFireOnTime) {
  for (const auto& [condition, time] : std::vector<std::pair<std::string, double>>{{"max(x, 2*x) > 3", 2.5},
                                                                                   {"x > if(mode == 0, 1.1, 50)", 2.1},
                                                                                   {"if(mode != 1, x, 0) > 5", 6},
                                                                                   {"x > mod(mode + 12, 7)", 6},
                                                                                   {"max(0, x) > 0", 1},
                                                                                   {"floor(abs(x) + 0.5) == 2", 2.5}}) {
    for (const Settings& method : every_family) {
      const Outcome outcome = solved(ramp("0", 10, R"({"name": "e", "when": ")" + condition + "\"}"), method);
      EXPECT_NEAR(outcome["e.first"], time, 1e-10) << condition;
      EXPECT_EQ(outcome["e.count"], 1) << condition;
    }
  }
}

TEST(NestedSwitches, ConditionsThatCannotHoldNeverDo) {
  for (const std::string condition : {"abs(x) < 0", "floor(abs(x*x - 2)) < 0", "3*min(x, 1.1) > 3*1.1",
                                      "mod(-x, 0.5) >= 0.5", "sign(abs(x)) < 0", "max(0, x^3 - 2) < 0"}) {
    const Outcome outcome = solved(ramp("0", 4, R"({"name": "e", "when": ")" + condition + "\"}",
                                        R"("measure": {"ever": {"first_time": ")" + condition + "\"}}"));
    EXPECT_EQ(outcome["e.count"], 0) << condition;
    EXPECT_EQ(outcome.results.at("ever"), std::nullopt) << condition;
  }
}

TEST(NestedSwitches, MeasuresSeeOnlyValuesThatAreTaken) {
  const Outcome outcome = solved(ramp("0", 10, R"({"name": "e", "when": "x > 0.3"})", R"j("measure": {
      "peak": {"max": "min(5, max(0, x))"}, "whole": {"min": "floor(abs(x))"}, "area": {"integral": "max(0, min(x, 2 - x))"},
      "passes": {"max": "x == 0.3"}, "opens": {"min": "t >= 0.7", "from": 0.7}, "closes": {"max": "t >= 0.7", "to": 0.7}})j"));
  EXPECT_THAT((std::vector{outcome["peak"], outcome["whole"], outcome["area"], outcome["passes"], outcome["opens"],
                           outcome["closes"]}),
              all_near({5, 0, 1, 1, 1, 1}, 1e-12));
}

std::string one_state(double first, const std::string& slope, double stop, const std::string& more = "") {
  return equations(fmt::format(R"("states": {{"x": {}}}, "derivatives": {{"x": "{}"}}, {})", first, slope, more), stop);
}

TEST(Rest, StateOnAStepStaysThere) {
  for (const auto& [first, slope] : std::vector<std::pair<double, std::string>>{
           {0, "floor(x)"}, {0, "ceil(x)"}, {2, "floor(x) - 2"}, {1.5, "mod(x, 0.5)"}, {-2, "ceil(x) - x"}}) {
    for (const Settings& method : every_family)
      EXPECT_EQ(solved(one_state(first, slope, 3), method)["final.x"], first) << slope;
  }
}

TEST(Rest, FrictionThatJustHoldsDoesSoFromAnyStart) {
  for (const double start : {0.0, 1.0, 0.1, -7.3, 1000.0}) {
    for (const std::string push : {"exp(-(t - {}))", "-cos((t - {})/8)", "(0.1 + 0.2)/0.3 - (t - {})/8"}) {
      const std::string slope = fmt::format(fmt::runtime(push), start) + " - sign(x)";
      const Outcome outcome = solved(one_state(0, slope, start + 8), {setting("time.start", start)});
      EXPECT_NEAR(outcome["final.x"], 0, 1e-12) << slope;
    }
  }
}

TEST(Rest, TangentThatLeavesAStepIsNotTakenForACrossing) {
  for (const Settings& method : every_family) {
    EXPECT_NEAR(solved(one_state(0.25, "if(0 <= abs(sin(x^2)), 1, -1)", 3), method)["final.x"], 3.25, 1e-9);
    Settings late = method;
    late.emplace_back("time.start=10");
    EXPECT_EQ(solved(one_state(0, "t - 10", 12, R"("events": [{"name": "e", "crosses": "x"}])"), late)["e.count"], 0);
  }
}

TEST(Rest, BodyThatStartsFromRestHasLeftAtOnce) {
  for (const std::string thrust : {"2 - t", "t*(2 - t)"}) {
    const Outcome outcome =
        solved(equations(R"("states": {"y": 0, "v": 0}, "derivatives": {"y": "v", "v": ")" + thrust +
                             R"("}, "events": [{"name": "down", "when": "y <= 0 and t > 0"}])",
                         9));
    EXPECT_NEAR(outcome["down.first"], thrust == "2 - t" ? 6 : 4, 1e-9);
  }
}

TEST(NestedSwitches, WrapIsACrossingWhereverTheStepsFall) {
  const std::string scenario = equations(R"j("states": {"x": -0.4, "y": 0.3, "z": 1},
      "derivatives": {"x": "0.5 - x", "y": "if(z > x - abs(z), 0.1, 0) - 1", "z": "abs(z)"},
      "events": [{"name": "wrap", "crosses": "mod(x, 0.5)"}, {"name": "flip", "at": 0.5, "set": {"z": -0.4}}])j",
                                         3);
  for (int k = 1; k <= 40; ++k) {
    const Outcome outcome = solved(
        scenario, {setting("integrator.method", has_bdf() ? "bdf" : "auto"), setting("integrator.rtol", k * 1e-11)});
    EXPECT_NEAR(outcome["wrap.first"], std::log(1.8), 1e-7) << k;
  }
}

TEST(NestedSwitches, LimitThatIsNeverTakenHoldsNothingBack) {
  EXPECT_NEAR(solved(one_state(1, "if(1 <= mod(x, 1), 0, -1)", 2.5))["final.x"], -1.5, 1e-12);
  const std::string held =
      R"j("states": {"x": 1, "top": 1}, "derivatives": {"x": "(top <= mod(x, 1)) - 1", "top": 0})j";
  EXPECT_NEAR(solved(equations(held, 2.5))["final.x"], -1.5, 1e-12);
}

TEST(FilippovDynamics, EndsWhenACoincidentSwitchJumpsAway) {
  EXPECT_NEAR(solved(one_state(0.25, "if(sign(0.5 - t) < clamp(x, 1, 3), -0.5, 3)", 2))["final.x"], 0.25, 1e-12);
}

TEST(FilippovDynamics, EndsWhenItsTargetJumps) {
  const Outcome outcome =
      solved(one_state(0, "sign(r - x)", 6, R"("inputs": {"r": {"points": [[0, 1], [2, -1]], "interpolate": "hold"}})"),
             {"output.at=[1.5, 3, 6]"});
  EXPECT_THAT(outcome.table.column("x"), all_near({1, 0, -1}, 1e-12));
}

TEST(FilippovDynamics, FrictionThatIsUsedUpShowsItsFullForce) {
  const Outcome outcome = solved(one_state(-2, "1 - sign(x)", 3), {R"j(measure.impulse={"integral": "sign(x)"})j"});
  EXPECT_NEAR(outcome["impulse"], 1, 1e-12);
}

TEST(FilippovDynamics, BodyThatFrictionHoldsIsTrulyAtRest) {
  const Outcome outcome = solved(one_state(1, "0.5 - sign(x)", 10), {R"j(measure={"forward": {"integral": "x > 0"},
      "backward": {"integral": "x < 0"}, "still": {"integral": "x == 0"}, "force": {"rms": "sign(x)", "from": 3}})j"});
  EXPECT_THAT((std::vector{outcome["forward"], outcome["backward"], outcome["still"], outcome["force"]}),
              all_near({2, 0, 8, 0.5}, 1e-12));
}

TEST(FilippovDynamics, RelayShowsItsDutyCycle) {
  const Outcome outcome = solved(one_state(0, "4*(x < 0) - 1", 10), {R"j(measure.on={"mean": "x <= 0"})j"});
  EXPECT_NEAR(outcome["on"], 0.25, 1e-12);
}

TEST(FilippovDynamics, FrictionThatIsZeroAtRestStillHoldsAndLetsGo) {
  EXPECT_NEAR(solved(one_state(0, "t - if(x == 0, 0, 2*sign(x))", 5))["final.x"], 4.5, 1e-9);
}

TEST(FilippovDynamics, HoldsAnIntegratorAtItsLimitInEverySpelling) {
  // e = 1 - t/4 and u = e + i. From u = 1 the integrator rises only as fast as e falls, until e = 1/4 at t = 3.
  for (const std::string integrates :
       {"sat == u", "not (u > 1 and e > 0)", "abs(u) < 1", "abs(u - sat) <= 0", "2*u <= 2*sat"}) {
    const Outcome outcome = solved(equations(R"j("states": {"i": -0.2, "y": 0},
        "define": {"e": "1 - t/4", "u": "e + i", "sat": "clamp(u, -1, 1)"},
        "derivatives": {"y": "sat", "i": "if()j" +
                                                 integrates + R"j(, e, 0)"})j",
                                             4, R"("output": {"at": [2, 4]})"));
    EXPECT_THAT(outcome.table.column("i"), all_near({0.5, 0.875}, 1e-8)) << integrates;
  }
}

TEST(Instant, SetThatLandsOnABoundFiresIt) {
  for (const std::string trigger : {R"("when": "x >= 1")", R"("when": "x == 1")", R"("crosses": "x - 1")",
                                    R"("when": "floor(x) > 0")", R"("when": "min(x, 2) >= 1")"}) {
    const Outcome outcome = solved(one_state(
        0, "-x", 2, R"("events": [{"name": "fill", "at": 1, "set": {"x": 1}}, {"name": "full", )" + trigger + "}]"));
    EXPECT_EQ(outcome["full.count"], 1) << trigger;
    EXPECT_EQ(outcome["full.first"], 1) << trigger;
  }
}

TEST(Instant, FiniteCascadeIsNoPileUp) {
  const Outcome outcome = solved(equations(R"("states": {"stock": 0, "busy": 0}, "events": [
      {"name": "deliver", "every": 1, "set": {"stock": 40}},
      {"name": "ship", "when": "stock > 0 and busy == 0", "set": {"stock": "stock - 1", "busy": 1}},
      {"name": "ready", "when": "busy == 1", "set": {"busy": 0}}])",
                                           5.5));
  EXPECT_EQ(outcome.results.stop_reason, "stop_time");
  EXPECT_EQ(outcome["ship.count"], 240);
}

TEST(Instant, EventsThatRearmEachOtherAreALoop) {
  EXPECT_THAT(failure(one_state(0, "1", 10, R"("events": [{"name": "down", "when": "x > 2", "set": {"x": 1}},
                                                         {"name": "up", "when": "x > 2", "set": {"x": 6}}])")),
              HasSubstr("loop"));
}

TEST(Instant, MapsThatUndoEachOtherFireNothing) {
  const Outcome outcome = solved(equations(R"("states": {"level": 1, "n": 0},
      "events": [{"name": "e", "when": "t > level", "set": [{"level": 5}, {"level": 1, "n": "n + 1"}]}])",
                                           2));
  EXPECT_EQ(outcome["final.n"], 1);
}

TEST(Instant, EventAtTheStartComesBeforeTheMotionThatItPrevents) {
  const Outcome outcome = solved(one_state(0, "-1", 20, R"("events": [{"name": "empty", "when": "x < 0", "stop": true},
                                                                     {"name": "fill", "at": 0, "set": {"x": 10}}])"));
  EXPECT_NEAR(outcome["final.t"], 10, 1e-12);
}

TEST(Instant, ModeThatTurnsTheMotionIsOneCrossing) {
  const Outcome outcome =
      solved(equations(R"j("states": {"x": 0, "mode": 0}, "derivatives": {"x": "if(mode == 0, 1, -1)"},
      "events": [{"name": "turn", "crosses": "x - 1", "set": {"mode": 1}}])j",
                       3));
  EXPECT_EQ(outcome["turn.count"], 1);
}

TEST(Instant, StopThatDisarmsItselfIsNoPileUp) {
  const Outcome outcome = solved(equations(R"("states": {"x": 0, "v": 0, "mode": 0}, "derivatives": {"x": "v", "v": 2},
      "events": [{"name": "halt", "when": "x >= 1 and mode == 0", "set": {"v": 0, "mode": 1}}])",
                                           3));
  EXPECT_NEAR(outcome["final.x"], 5, 1e-9);
}

TEST(Instant, MeasuresSeeTheStatesBetweenEventsButNotInsideOne) {
  const Outcome outcome = solved(equations(R"("states": {"a": 0}, "events": [
      {"name": "up", "at": 1, "set": [{"a": 9}, {"a": 5}]}, {"name": "down", "at": 1, "set": {"a": 1}}])",
                                           2, R"("measure": {"peak": {"max": "a"}})"));
  EXPECT_EQ(outcome["peak"], 5);
}

}  // namespace
}  // namespace simrun::tests
