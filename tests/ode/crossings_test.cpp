#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

/// x = amplitude*sin(frequency*t + phase), watched at `share` of its amplitude.
struct Wave {
  double amplitude;
  double frequency;
  double phase;
  double share;
  double stop;

  /// Every other threshold is within 1e-2 to 1e-7 of a peak, on either side of it.
  static Wave random(Draws& draws, int index) {
    Wave wave{.amplitude = std::pow(10, draws.between(-2, 2)),
              .frequency = std::pow(10, draws.between(-1, 2)),
              .phase = draws.between(0, 2 * half_turn),
              .share = draws.between(-1, 1),
              .stop = 0};
    wave.stop = draws.between(5, 30) / wave.frequency;
    const double gap = std::pow(10, draws.between(-7, -2));
    if (index % 2 == 1) wave.share = std::copysign(index % 8 == 1 ? 1 + gap : 1 - gap, wave.share);
    return wave;
  }

  std::vector<double> crossings(bool rising_only) const {
    std::vector<double> times;
    if (std::abs(share) > 1) return times;
    for (int k = 0; k < 16; ++k) {
      const bool rising = k % 2 == 0;
      const double time = ((k * half_turn) + (rising ? std::asin(share) : -std::asin(share)) - phase) / frequency;
      if (time > 0 && time < stop && (rising || !rising_only)) times.push_back(time);
    }
    return times;
  }

  std::string scenario(const std::string& model) const {
    return equations(model, stop,
                     fmt::format(R"("parameters": {{"A": {}, "w": {}, "p": {}, "level": {}}}, "output": {{"at": [0]}})",
                                 amplitude, frequency, phase, share * amplitude));
  }
};

const std::string oscillator = R"j("states": {"x": "A*sin(p)", "v": "A*w*cos(p)"},
                                   "derivatives": {"x": "v", "v": "-w^2*x"},)j";

void expect_every_crossing_once(const std::string& system, const Settings& settings, int count) {
  Draws draws(2024);
  for (int index = 0; index < count; ++index) {
    const Wave wave = Wave::random(draws, index);
    const bool rising_only = index % 3 == 0;
    const std::string trigger = rising_only ? R"("when": "x > level")" : R"("crosses": "x - level")";
    const std::string scenario = wave.scenario(fmt::format(R"({} "events": [{{"name": "e", {}}}])", system, trigger));
    // An error in x moves a crossing by that error over the slope there.
    const double slope = wave.frequency * std::sqrt(std::abs(1 - (wave.share * wave.share)));
    ASSERT_THAT(solved(scenario, settings).events.column("t"), all_near(wave.crossings(rising_only), 1e-8 / slope))
        << scenario;
  }
}

TEST(RandomCrossings, OfAnOscillatorFireOnceEach) {
  for (const char* method : {"dop853", "dopri5", "rodas5p", "radau5"}) {
    SCOPED_TRACE(method);
    expect_every_crossing_once(
        oscillator, {setting("integrator.method", method), "integrator.rtol=1e-11", "integrator.atol=1e-14"}, 40);
  }
}

// The two large ramps are monotone, and cancel; so only the guard's own polynomial shows where it turns.
TEST(RandomCrossings, OfASumOfStatesAndTheTimeFireOnceEach) {
  Draws draws(7);
  for (int index = 0; index < 40; ++index) {
    const Wave wave = Wave::random(draws, 2 * index);
    const std::string scenario = wave.scenario(R"j(
        "states": {"a": "A*sin(p)/2", "b": 0, "v": "A*w*cos(p)"},
        "derivatives": {"a": "v/2 + 8*A*w", "b": "6*A*w", "v": "-w^2*(2*a - 16*A*w*t)"},
        "events": [{"name": "e", "crosses": "2*a - b - 10*A*w*t - level"}])j");
    const double slope = wave.frequency * std::sqrt(1 - (wave.share * wave.share));
    ASSERT_THAT(solved(scenario, {"integrator.rtol=1e-12"}).events.column("t"),
                all_near(wave.crossings(false), 1e-7 / slope))
        << scenario;
  }
}

TEST(RandomCrossings, OfAFormulaInTimeFireOnceEach) {
  expect_every_crossing_once(R"j("define": {"x": "A*sin(w*t + p)"},)j", {}, 100);
}

TEST(RandomCrossings, FireOnceEachWhenOneStepHoldsThemAll) {
  expect_every_crossing_once(R"j("states": {"s": 0}, "derivatives": {"s": 1}, "define": {"x": "A*sin(w*s + p)"},)j",
                             {"integrator.method=euler", "integrator.step=1000"}, 100);
}

TEST(RandomCrossings, FireOnceEachWhenEveryFiringRestartsTheMethod) {
  Draws draws(7);
  for (int index = 0; index < 100; ++index) {
    const Wave wave = Wave::random(draws, index);
    const std::string scenario =
        wave.scenario(oscillator + R"("events": [{"name": "e", "crosses": "x - level", "set": {"k": "k + 1"}}])");
    const Outcome outcome = solved(scenario, {"states.k=0", "integrator.rtol=1e-11", "integrator.atol=1e-14"});
    ASSERT_EQ(outcome["final.k"], wave.crossings(false).size()) << scenario;
  }
}

double integral_of(const std::string& slope, double stop, const Settings& settings = {}) {
  return solved(equations(R"("states": {"x": 0, "s": 0}, "derivatives": {"s": 1, "x": ")" + slope + "\"}", stop),
                settings)["final.x"];
}

TEST(Switches, EachPiecewiseFunctionIsIntegratedExactlyOverALongStep) {
  const std::vector<std::pair<std::string, double>> integrals{
      {"if({0} < 1.3, 1, 2)", 4.7}, {"sign({0} - 1.3)", 0.4},       {"abs({0} - 1.3)", 2.29}, {"min({0}, 1.3)", 3.055},
      {"max({0}, 1.3)", 5.345},     {"clamp({0}, 0.5, 1.3)", 3.18}, {"floor({0})", 3},        {"ceil({0})", 6},
      {"mod({0}, 0.7)", 1},
  };
  for (const auto& [pattern, exact] : integrals) {
    for (const char* clock : {"t", "s"}) {
      const std::string slope = fmt::format(fmt::runtime(pattern), clock);
      EXPECT_NEAR(integral_of(slope, 3), exact, 1e-12) << slope;
      EXPECT_NEAR(integral_of(slope, 3, {"integrator.method=rk4", "integrator.step=3"}), exact, 1e-12) << slope;
    }
  }
}

TEST(Switches, ShortPulseIsNotSteppedOver) {
  EXPECT_NEAR(integral_of("if(t > 500 and t < 500.001, 1000, 0)", 1000), 1, 1e-9);
  EXPECT_NEAR(integral_of("if(abs(s - 500) < 0.0005, 1000, 0)", 1000), 1, 1e-9);
  EXPECT_NEAR(integral_of("if(mod(t, 10) < 0.001, 10, 0)", 1000), 1, 1e-9);
  EXPECT_NEAR(integral_of("exp(-((t - 500)/0.01)^2)/0.01", 1000), std::sqrt(half_turn), 1e-6);
}

std::string block(const std::string& force, double stop) {
  return equations(R"("states": {"x": 0, "v": 0}, "derivatives": {"x": "v", "v": ")" + force + "\"}", stop);
}

TEST(FilippovDynamics, BlockStopsUnderDryFrictionAndStays) {
  const Outcome outcome = solved(block("-2*sign(v)", 100), {"states.v=3"});
  EXPECT_NEAR(outcome["final.x"], 2.25, 1e-12);
  EXPECT_NEAR(outcome["final.v"], 0, 1e-14);
  EXPECT_LT(outcome.stats.steps, 100);
}

TEST(FilippovDynamics, BlockLeavesWhenThePushExceedsFriction) {
  for (const double way : {1, -1}) {
    const Outcome outcome = solved(block(fmt::format("{}*t - 2*sign(v)", way), 5), {"output.every=0.1"});
    EXPECT_LT(worst_error(outcome, "x", [&](double t) { return way * std::pow(std::max(t - 2, 0.0), 3) / 6; }), 1e-9);
  }
}

TEST(FilippovDynamics, RelayFollowsItsTargetUntilItIsTooFast) {
  const Outcome outcome = solved(equations(R"j("states": {"x": 0.625}, "derivatives": {"x": "if(x < t^2/2, 1, -1)"})j",
                                           3, R"("output": {"every": 0.05})"));
  const auto exact = [](double t) { return t < 1 ? std::max(0.625 - t, t * t / 2) : t - 0.5; };
  EXPECT_LT(worst_error(outcome, "x", exact), 1e-9);
}

TEST(FilippovDynamics, BlockRidesABeltUntilTheSpringPullsItOff) {
  const Outcome outcome = solved(block("-x - 2*sign(v - 0.5)", 30), {"states.v=0.5", "output.every=0.1"});
  EXPECT_LT(worst_error(outcome, "x", [](double t) { return t < 4 ? t / 2 : 2 + (std::sin(t - 4) / 2); }), 1e-6);
}

TEST(FilippovDynamics, FollowsACurvedSurface) {
  const Outcome outcome = solved(equations(R"j("states": {"x": 2, "y": 0}, "define": {"u": "sign(x^2 + y^2 - 1)"},
      "derivatives": {"x": "-y - u*x", "y": "x - u*y"})j",
                                           20));
  EXPECT_NEAR(outcome["final.x"], std::cos(20), 1e-6);
  EXPECT_NEAR(outcome["final.y"], std::sin(20), 1e-6);
}

TEST(FilippovDynamics, TwoBlocksStickAtOnceAndLeaveInTurn) {
  const Outcome outcome = solved(
      equations(R"j("states": {"a": 0, "b": 0}, "derivatives": {"a": "t - sign(a)", "b": "t - 2*sign(b)"})j", 4));
  EXPECT_NEAR(outcome["final.a"], 4.5, 1e-9);
  EXPECT_NEAR(outcome["final.b"], 2, 1e-9);
}

TEST(FilippovDynamics, StackedBlocksJoinAndThenStopTogether) {
  // They reach a common speed of 0.75 at t = 1.5, and the floor then slows both at 0.25.
  const Outcome outcome = solved(equations(R"j("states": {"top": 2.25, "low": 0},
      "derivatives": {"top": "-sign(top - low)", "low": "sign(top - low) - 0.5*sign(low)"})j",
                                           6, R"("output": {"at": [1, 1.5, 3.5, 6]})"));
  EXPECT_THAT(outcome.table.column("top"), all_near({1.25, 0.75, 0.25, 0}, 1e-9));
  EXPECT_THAT(outcome.table.column("low"), all_near({0.5, 0.75, 0.25, 0}, 1e-9));
}

TEST(FilippovDynamics, ColumnShowsTheForceThatHolds) {
  const Outcome outcome = solved(
      equations(R"j("states": {"v": 0}, "define": {"friction": "-2*sign(v)"}, "derivatives": {"v": "t + friction"})j",
                4, R"("output": {"at": [0.5, 1.5, 3], "columns": ["friction"]})"));
  EXPECT_THAT(outcome.table.column("friction"), all_near({-0.5, -1.5, -2}, 1e-9));
}

const std::string ball = equations(R"("states": {"y": 1, "v": 0, "g": 2}, "derivatives": {"y": "v", "v": "-g", "g": 0},
    "events": [{"name": "bounce", "when": "y < 0", "set": {"v": "-e*v"}}])",
                                   500, R"("parameters": {"e": 0.5}, "measure": {"lowest": {"min": "y"}})");

TEST(ZenoDetector, EndsTheRunAtItsLimit) {
  for (const char* method : {"auto", "dopri5", "rodas5p", "radau5"}) {
    for (const double e : {0.0, 0.1, 0.5, 0.9, 0.99}) {
      SCOPED_TRACE(fmt::format("{}, restitution {}", method, e));
      const Outcome outcome = solved(ball, {setting("integrator.method", method), setting("e", e)});
      EXPECT_EQ(outcome.results.stop_reason, "zeno");
      EXPECT_THAT(outcome.warning_codes(), ElementsAre("zeno"));
      EXPECT_NEAR(outcome["final.t"] * (1 - e) / (1 + e), 1, 1e-7);
      EXPECT_GT(outcome["lowest"], -1e-10);
    }
  }
}

TEST(ZenoDetector, IsFoundWithAFixedStep) {
  const Outcome outcome = solved(ball, {"integrator.method=rk4", "integrator.step=0.07"});
  EXPECT_EQ(outcome.results.stop_reason, "zeno");
  EXPECT_NEAR(outcome["final.t"], 3, 1e-7);
}

TEST(ZenoDetector, OnZenoIsAppliedAtTheLimitAndTheRunGoesOn) {
  const Outcome outcome = solved(ball, {R"(events[0].on_zeno={"y": 0, "v": 0, "g": 0})"});
  EXPECT_EQ(outcome.results.stop_reason, "stop_time");
  EXPECT_THAT(outcome.warning_codes(), IsEmpty());
  EXPECT_THAT(outcome.table.rows.back(), ElementsAre(500, 0, 0, 0));
  EXPECT_NEAR(outcome.events.column("t").back(), 3, 1e-8);
}

TEST(ZenoDetector, OnZenoThatCuresNothingIsAnError) {
  EXPECT_THAT(failure(ball, {R"(events[0].on_zeno={"v": 0})"}), AllOf(HasSubstr("bounce"), HasSubstr("on_zeno")));
}

TEST(ZenoDetector, KeepsABallThatStartsAtRestOnTheFloor) {
  const Outcome outcome = run(ball, {"states.y=0", "states.v=0"});
  EXPECT_EQ(outcome.results.stop_reason, "zeno");
  EXPECT_EQ(outcome["final.y"], 0);
}

TEST(ZenoDetector, KeepsTheBallAboveTheFloorUnderMethodsTooCoarseForItsLastFlights) {
  for (const std::string method : {"backward_euler", "semi_implicit_euler"}) {
    for (const double restitution : {0.0, 0.3, 0.5, 0.7, 0.8, 0.9}) {
      const Outcome outcome = run(ball, {"integrator.method=" + method, "integrator.step=0.001",
                                         "events[0].when=y <= 0", "time.stop=30", "e=" + std::to_string(restitution)});
      EXPECT_EQ(outcome.results.stop_reason, "zeno") << method << " " << restitution;
      EXPECT_EQ(outcome["final.y"], 0);
    }
  }
}

TEST(ZenoDetector, EndsAtADeadBounceEvenUnderForwardEuler) {
  const Outcome outcome =
      run(ball, {"integrator.method=euler", "integrator.step=0.01", "events[0].when=y <= 0", "e=0"});
  EXPECT_EQ(outcome.results.stop_reason, "zeno");
  EXPECT_EQ(outcome["final.y"], 0);
}

TEST(ZenoDetector, IsNotSeenInAnElasticBall) {
  const Outcome outcome = solved(ball, {"e=1"});
  EXPECT_EQ(outcome["bounce.count"], 250);
  EXPECT_NEAR(outcome["bounce.last"], 499, 1e-8);
}

TEST(ZenoDetector, OfTwoEventsThatAlternateIsFound) {
  // Two tanks lose 2 in all and one hose gives 1.5, so the 2 that they hold last for 4.
  const Outcome outcome = solved(equations(R"j("states": {"a": 1, "b": 1, "hose": 0},
      "derivatives": {"a": "1.5*hose - 1", "b": "1.5*(1 - hose) - 1"},
      "events": [{"name": "to_a", "when": "a < 0", "set": {"hose": 1}},
                 {"name": "to_b", "when": "b < 0", "set": {"hose": 0}}])j",
                                           10));
  EXPECT_EQ(outcome.results.stop_reason, "zeno");
  EXPECT_NEAR(outcome["final.t"], 4, 1e-8);
}

}  // namespace
}  // namespace simrun::tests
