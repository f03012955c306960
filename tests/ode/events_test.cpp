#include <filesystem>
#include <fstream>

#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

/// x grows at a rate of 1 from 0; a and b hold their values.
std::string ramp_with(const std::string& events, double stop = 3) {
  return equations(
      R"("states": {"x": 0, "a": 1, "b": 2}, "derivatives": {"x": 1, "a": 0, "b": 0}, "events": [)" + events + "]",
      stop);
}

std::vector<double> firing_times(const std::string& event, double stop = 3, const Settings& settings = {}) {
  return solved(ramp_with(R"({"name": "e", )" + event + "}", stop), settings).events.column("t");
}

TEST(Triggers, WhenFiresOnlyAsItTurnsTrue) {
  EXPECT_THAT(firing_times(R"("when": "x > 1 and x < 2")"), all_near({1}, 1e-14));
  EXPECT_THAT(firing_times(R"("when": "x < 1 or x > 2")"), all_near({2}, 1e-14));
  EXPECT_THAT(firing_times(R"("when": "x >= 0")"), IsEmpty());
}

TEST(Triggers, CrossesFiresBothWaysButNotAtTheStart) {
  EXPECT_THAT(firing_times(R"j("crosses": "x*(x - 1)*(x - 1.000001)")j"), all_near({1, 1.000001}, 1e-14));
}

TEST(Triggers, AtFiresInOrderAtTheTimesThatTheRunReaches) {
  EXPECT_THAT(firing_times(R"("at": [3, -1, 0.7, 0, 4])"), ElementsAre(0, 0.7, 3));
  EXPECT_THAT(firing_times(R"("at": [-2, 1, -1])", -3), ElementsAre(-1, -2));
}

TEST(Triggers, EveryKeepsToTheDecimalClock) {
  EXPECT_THAT(firing_times(R"("every": 0.1)", 0.4), ElementsAre(0, 0.1, 0.2, 0.3, 0.4));
  EXPECT_THAT(firing_times(R"("every": 0.1, "offset": 0.2, "count": 3)"), ElementsAre(0.2, 0.3, 0.4));
  EXPECT_THAT(firing_times(R"("every": 0.1, "until": 0.3)"), ElementsAre(0, 0.1, 0.2, 0.3));
  EXPECT_THAT(firing_times(R"("every": 0.1)", 0.9, {"time.start=0.7"}), ElementsAre(0.7, 0.8, 0.9));
  EXPECT_THAT(firing_times(R"("every": 0.1)", -0.3), ElementsAre(0, -0.1, -0.2, -0.3));
}

TEST(Triggers, UnlocatedEventFiresAfterTheStep) {
  EXPECT_THAT(firing_times(R"("when": "x > 1.1")", 3,
                           {"integrator.method=euler", "integrator.step=0.25", "integrator.locate_events=false"}),
              ElementsAre(1.25));
}

TEST(Instant, PeriodsThatMeetRunInListOrder) {
  const std::string events = R"j({"name": "fast", "every": 0.1, "set": {"a": "t"}},
      {"name": "slow", "every": 0.3, "set": {"b": "b + if(a == t, 1, 0)"}})j";
  const Outcome outcome = solved(ramp_with(events, 30));
  EXPECT_EQ(outcome["fast.count"], 301);
  EXPECT_EQ(outcome["final.b"], 2 + 101);
}

TEST(Instant, EventsOfAnyTriggerRunInListOrder) {
  const Outcome outcome = solved(ramp_with(R"({"name": "one", "when": "t >= 1", "set": {"a": "10*a + 1"}},
      {"name": "two", "at": 1, "set": {"a": "10*a + 2"}}, {"name": "three", "crosses": "t - 1", "set": {"a": "10*a + 3"}})"));
  EXPECT_EQ(outcome["final.a"], 1123);
}

TEST(Instant, OneSetReadsTheOldStateAndAListIsAppliedInOrder) {
  EXPECT_THAT(solved(ramp_with(R"({"name": "e", "at": 1, "set": {"a": "b", "b": "a"}})")).table.rows.back(),
              all_near({3, 3, 2, 1}, 1e-14));
  EXPECT_THAT(solved(ramp_with(R"({"name": "e", "at": 1, "set": [{"a": "b"}, {"b": "a"}]})")).table.rows.back(),
              all_near({3, 3, 2, 2}, 1e-14));
}

TEST(Instant, OneEventTriggersAnother) {
  const Outcome outcome = solved(ramp_with(R"({"name": "last", "when": "b > 5", "stop": true},
      {"name": "middle", "crosses": "a - 5", "set": {"b": 9}}, {"name": "first", "at": 1.5, "set": {"a": 9}})"));
  EXPECT_THAT(outcome.events.column("event"), ElementsAre(2, 1, 0));
  EXPECT_EQ(outcome.results.stop_reason, "last");
  EXPECT_EQ(outcome["final.t"], 1.5);
}

TEST(Instant, LoopIsAnErrorThatNamesItsEvents) {
  const std::string error = failure(ramp_with(R"({"name": "kick", "at": 1, "set": {"a": 9}},
      {"name": "down", "when": "a > 5", "set": {"a": -9}}, {"name": "up", "when": "a < -5", "set": {"a": 9}})"));
  EXPECT_THAT(error, AllOf(HasSubstr("loop"), HasSubstr("'down'"), HasSubstr("'up'"), testing::Not(HasSubstr("kick"))));
}

TEST(Instant, SettingAStateToNoNumberNamesTheEvent) {
  EXPECT_THAT(failure(ramp_with(R"j({"name": "spoil", "at": 1, "set": {"a": "sqrt(-x)"}})j")), HasSubstr("spoil"));
}

TEST(EventResults, CountFirstAndLastAreReported) {
  const Outcome outcome =
      solved(ramp_with(R"({"name": "wrap", "when": "x > 0.7", "set": {"x": 0}}, {"name": "never", "when": "x > 1"})"));
  EXPECT_THAT((std::vector{outcome["wrap.count"], outcome["wrap.first"], outcome["wrap.last"], outcome["never.count"]}),
              all_near({4, 0.7, 2.8, 0}, 1e-13));
  EXPECT_EQ(outcome.results.at("never.first"), std::nullopt);
}

TEST(EventResults, LogHasTheValuesBeforeAndAfter) {
  const Outcome outcome = solved(ramp_with(R"({"name": "e", "at": [1, 2], "set": {"a": "3*a"}})"));
  EXPECT_THAT(outcome.events.column("a.before"), ElementsAre(1, 3));
  EXPECT_THAT(outcome.events.column("a.after"), ElementsAre(3, 9));
}

TEST(EventResults, ThermostatSwitchesAtTheClosedFormTimes) {
  const Outcome outcome = solved(equations(R"("states": {"T": 18, "on": 1}, "derivatives": {"T": "30*on - T"},
      "events": [{"name": "hot", "when": "T > 22", "set": {"on": 0}}, {"name": "cold", "when": "T < 18", "set": {"on": 1}}])",
                                           1.3));
  const double heating = std::log(12.0 / 8);
  const double cycle = heating + std::log(22.0 / 18);
  EXPECT_THAT(outcome.events.column("t"), all_near({heating, cycle, cycle + heating, 2 * cycle}, 1e-7));
}

TEST(EventResults, RepeatedDosesSumToAGeometricSeries) {
  const Outcome outcome = solved(equations(R"("states": {"c": 0}, "derivatives": {"c": "-c"},
      "events": [{"name": "dose", "every": 0.5, "set": {"c": "c + 1"}}])",
                                           5));
  EXPECT_NEAR(outcome["final.c"], std::expm1(-5.5) / std::expm1(-0.5), 1e-8);
}

TEST(EventResults, StopEventMakesTheStopTimeOptional) {
  const Outcome outcome = solved(R"({"model": {"type": "equations", "states": {"x": 1}, "derivatives": {"x": "-x"},
      "events": [{"name": "halved", "when": "x < 0.5", "stop": true}]}})");
  EXPECT_NEAR(outcome["final.t"], std::numbers::ln2, 1e-8);
}

TEST(EventResults, BadEventsAreRefused) {
  EXPECT_THAT(refusal(ramp_with(R"({"name": "e", "at": 1}, {"name": "e", "at": 2})")), HasSubstr("already"));
  EXPECT_THAT(refusal(ramp_with(R"({"name": "e", "at": 1, "set": {"ghost": 1}})")), HasSubstr("ghost"));
  EXPECT_THAT(refusal(ramp_with(R"({"name": "e", "crosses": "x > 1"})")), HasSubstr("'when'"));
  EXPECT_THAT(refusal(ramp_with(R"({"name": "e", "at": 1, "every": 1})")), HasSubstr("every"));
}

Outcome driven_by(const std::string& input) {
  return solved(equations(R"("states": {"x": 0}, "derivatives": {"x": "u"}, "inputs": {"u": {)" + input + "}}", 5,
                          R"("output": {"at": [0, 1.5, 2, 3, 5], "columns": ["u"]})"));
}

TEST(Inputs, AreLinearByDefaultAndHoldTheirEnds) {
  const Outcome outcome = driven_by(R"("points": [[1, 2], [2, 4], [4, 1]])");
  EXPECT_THAT(outcome.table.column("u"), all_near({2, 3, 4, 2.5, 1}, 1e-14));
  EXPECT_NEAR(outcome["final.x"], 11, 1e-12);
}

TEST(Inputs, HeldValueChangesAtItsPoint) {
  const Outcome outcome = driven_by(R"("points": [[1, 2], [2, 4], [4, 1]], "interpolate": "hold")");
  EXPECT_THAT(outcome.table.column("u"), ElementsAre(2, 2, 4, 4, 1));
  EXPECT_NEAR(outcome["final.x"], 13, 1e-12);
}

TEST(Inputs, CubicPassesThroughItsPointsAndKeepsALineStraight) {
  const Outcome curve = driven_by(R"("points": [[0, 1], [1.5, 5], [2, -1], [3, 0], [4, 7]], "interpolate": "cubic")");
  EXPECT_THAT(curve.table.column("u"), all_near({1, 5, -1, 0, 7}, 1e-13));
  const Outcome line = driven_by(R"("points": [[0, 0], [1, 2], [3.5, 7], [5, 10]], "interpolate": "cubic")");
  EXPECT_THAT(line.table.column("u"), all_near({0, 3, 4, 6, 10}, 1e-13));
}

TEST(Inputs, NarrowSpikeIsNotSteppedOver) {
  EXPECT_NEAR(driven_by(R"("points": [[2.5, 0], [2.500001, 1e6], [2.500002, 0]])")["final.x"], 1, 1e-8);
}

TEST(Inputs, ComeFromAFileWithUnitsInItsHeader) {
  const std::string path = fmt::format("{}input_{}.csv", testing::TempDir(), std::random_device()());
  std::ofstream(path) << "Time [ms], Level\n1000,2\n2000,4\n4000,1\n";
  const Outcome outcome = driven_by(fmt::format(R"("file": "{}", "time": "time", "column": "level")", path));
  std::filesystem::remove(path);
  EXPECT_NEAR(outcome["final.x"], 11, 1e-12);
}

}  // namespace
}  // namespace simrun::tests
