#include "ode/checks.hpp"
#include "support/temp_folder.hpp"

namespace simrun::tests {
namespace {

/// x grows at a rate of 1 from 0; a and b hold their values.
std::string clock_with(const std::string& events, double stop = 3, const std::string& rest = "") {
  return equations(
      R"("states": {"x": 0, "a": 0, "b": 0}, "derivatives": {"x": 1, "a": 0, "b": 0}, "events": [)" + events + "]",
      stop, rest);
}

std::string births_with(const std::string& events, double stop, const std::string& rest = "") {
  return fmt::format(R"({{"model": {{"type": "reactions", "species": {{"X": 0, "on": 1}},
      "reactions": [{{"name": "birth", "change": {{"X": 1}}, "rate": "5*on"}}], "events": [{}]}}, "time": {{"stop": {}}}, {}}})",
                     events, stop, rest);
}

/// By both exact methods.
void expect_exact_slope(const std::string& scenario, const std::string& of, const std::string& to, double slope) {
  for (const char* method : {"forward", "adjoint"}) {
    const Outcome found =
        run(scenario,
            {fmt::format(R"(study={{"sensitivity": {{"of": "{}", "to": ["{}"], "method": "{}"}}}})", of, to, method)});
    EXPECT_NEAR(found[fmt::format("d({})/d({})", of, to)], slope, 1e-6 * std::abs(slope) + 1e-9) << of << " by " << to;
    EXPECT_THAT(found.results.notes, ElementsAre(HasSubstr("exact"))) << of << " by " << to;
  }
}

TEST(TimedEvents, ManyPeriodsFireInOrderOfTimeAndThenOfTheList) {
  std::string events;
  std::vector<std::pair<int, int>> expected;  // the time in hundredths, and the event
  for (int e = 0; e < 40; ++e) {
    const int period = 7 + e * 37 % 53;
    events += fmt::format(R"({{"name": "e{}", "every": {}, "offset": {}}},)", e, period / 100.0, e % 5 / 100.0);
    for (int time = e % 5; time <= 300; time += period) expected.emplace_back(time, e);
  }
  std::ranges::sort(expected);
  const Outcome outcome = solved(clock_with(events));
  const std::vector<double> times = outcome.events.column("t");
  const std::vector<double> names = outcome.events.column("event");
  std::vector<std::pair<int, int>> found(times.size());
  for (std::size_t k = 0; k < times.size(); ++k)
    found[k] = {static_cast<int>(std::lround(100 * times[k])), static_cast<int>(names[k])};
  EXPECT_EQ(found, expected);
}

TEST(DelayedActions, SeveralArePendingAndEachReadsTheStateAsItActs) {
  for (const Settings& method : {Settings{}, fixed("rk4", 0.07), Settings{"integrator.method=rosenbrock"}}) {
    const Outcome outcome =
        solved(clock_with(R"j({"name": "e", "when": "sin(2*pi*x) < -0.5", "after": 2.5, "set": {"a": "a + x"}})j", 5.5),
               method);
    const double first = 7.0 / 12 + 2.5;
    EXPECT_THAT(outcome.events.column("t"), all_near({first, first + 1, first + 2}, 1e-9));
    EXPECT_NEAR(outcome["final.a"], 3 * first + 3, 1e-9);
  }
}

TEST(DelayedActions, TheDelayIsReadAtTheTriggerSoActionsCanOvertake) {
  const Outcome outcome = solved(clock_with(
      R"({"name": "e", "at": [0, 1], "after": "2.5 - 2*x", "values_from": "trigger", "set": [{"b": "x + 1"}, {"a": "10*a + b"}]})"));
  EXPECT_THAT(outcome.events.column("t"), all_near({1.5, 2.5}, 1e-12));
  EXPECT_THAT(outcome.events.column("a.after"), all_near({2, 1}, 1e-12));
}

TEST(DelayedActions, KeepToTheDecimalClockAndRunBackward) {
  EXPECT_THAT(solved(clock_with(R"({"name": "e", "every": 0.1, "after": "200 ms"})", 0.4)).events.column("t"),
              ElementsAre(0.2, 0.3, 0.4));
  EXPECT_EQ(solved(clock_with(R"({"name": "e", "at": -1, "after": 0.5})", -3))["e.first"], -1.5);
}

TEST(DelayedActions, AreCancelledOnlyIfNotPersistent) {
  const std::string pulses = R"j("when": "(x > 0.1 and x < 0.3) or (x > 1 and x < 2)", "after": 0.5)j";
  const Outcome outcome = solved(
      clock_with(R"({"name": "kept", )" + pulses + R"(}, {"name": "debounced", "persistent": false, )" + pulses + "}"));
  EXPECT_EQ(outcome["kept.count"], 2);
  EXPECT_EQ(outcome["debounced.count"], 1);
  EXPECT_NEAR(outcome["debounced.first"], 1.5, 1e-12);
}

TEST(DelayedActions, RefuseANegativeDelay) {
  EXPECT_THAT(refusal(clock_with(R"({"name": "e", "at": 1, "after": -1})")), HasSubstr("at least 0"));
  EXPECT_THAT(failure(clock_with(R"({"name": "e", "at": 2, "after": "1 - x"})")),
              HasSubstr("the delay of the event 'e' is -1"));
}

TEST(DelayedActions, HaveExactDerivatives) {
  // x reaches 1 at 1/v, and stops at 1 + v*(lag + c).
  const std::string brake = equations(
      R"("states": {"x": 0, "u": "v"}, "derivatives": {"x": "u"},
         "events": [{"name": "brake", "when": "x > 1", "after": "lag + c*x*u/v", "set": {"u": 0}}])",
      3, R"("parameters": {"v": 2, "lag": 0.3, "c": 0.1})");
  expect_exact_slope(brake, "final.x", "v", 0.4);
  expect_exact_slope(brake, "final.x", "c", 2);
  expect_exact_slope(brake, "brake.first", "v", -0.25);
  const std::string doses = equations(
      R"("states": {"y": 0}, "derivatives": {"y": "-y"},
         "events": [{"name": "dose", "every": "gap", "after": "lag", "set": {"y": "y + 1"}}])",
      2.9, R"("parameters": {"gap": 1, "lag": 1.2})");
  expect_exact_slope(doses, "final.y", "lag", std::exp(-1.7) + std::exp(-0.7));
  expect_exact_slope(doses, "final.y", "gap", std::exp(-0.7));
}

TEST(DelayedActions, HeldValuesAreDifferentiatedByDifferences) {
  const Outcome found =
      run(clock_with(R"({"name": "e", "at": "T", "after": 1, "values_from": "trigger", "set": {"a": "x^2"}})", 3,
                     R"("parameters": {"T": 1.5}, "study": {"sensitivity": {"of": "final.a", "to": ["T"]}})"));
  EXPECT_NEAR(found["d(final.a)/d(T)"], 3, 1e-5);
  EXPECT_THAT(found.results.notes, ElementsAre(HasSubstr("from the time of its trigger")));
}

TEST(EventOrder, PrioritiesAreReadAfreshBeforeEachFiring) {
  const Outcome outcome = solved(clock_with(R"(
      {"name": "none", "at": 1, "set": {"a": "10*a + 4"}},
      {"name": "low", "at": 1, "priority": 1, "set": {"a": "10*a + 3"}},
      {"name": "rising", "at": 1, "priority": "2*a", "set": {"a": "10*a + 2"}},
      {"name": "high", "at": 1, "priority": 5, "set": {"a": "10*a + 1"}})"));
  EXPECT_EQ(outcome["final.a"], 1234);
}

TEST(EventOrder, TiesOfPriorityAreDrawnFairly) {
  const Outcome outcome = solved(clock_with(R"(
      {"name": "tick", "every": 1, "set": {"b": 1}},
      {"name": "p", "when": "b > 0.5", "priority": 1, "persistent": false, "set": {"b": 0}},
      {"name": "q", "when": "b > 0.5", "priority": 1, "persistent": false, "set": {"b": 0}})",
                                            399));
  EXPECT_EQ(outcome["p.count"] + outcome["q.count"], 400);
  EXPECT_NEAR(outcome["p.count"], 200, 40);
}

TEST(EventOrder, AtStartFiresAConditionThatIsAlreadyTrue) {
  EXPECT_THAT(solved(clock_with(R"({"name": "e", "when": "x < 1 or x > 2", "at_start": true})")).events.column("t"),
              all_near({0, 2}, 1e-12));
}

TEST(EventTimes, ComeFromAListParameterOrARowOfAMatrix) {
  const std::string parameters =
      R"("parameters": {"times": ["2 s", "500 ms"], "M": [[1, 2], [0.5, 2.5]], "far": ["1 m"]})";
  EXPECT_THAT(solved(clock_with(R"({"name": "e", "at": ["times", 1]})", 3, parameters)).events.column("t"),
              ElementsAre(0.5, 1, 2));
  EXPECT_EQ(solved(clock_with(R"({"name": "e[j=0..1]", "at": "M[j]"})", 3, parameters))["e[1].last"], 2.5);
  EXPECT_THAT(refusal(clock_with(R"({"name": "e", "at": "far"})", 3, parameters)), HasSubstr("each time must be"));
}

class EventFiles : public testing::Test {
 protected:
  EventFiles() { folder.write("doses.csv", "id,time [min],amt,note\n1,2,25,late\n1,0,100,\n2,1,7,\n1,2,50,twice\n"); }

  std::string at(const std::string& more = "") const {
    return fmt::format(R"("at": {{"file": "{}", {}}})", folder.path("doses.csv"), more);
  }

  TempFolder folder;
};

TEST_F(EventFiles, FireOnceForEachRowInOrder) {
  const Outcome outcome = solved(clock_with(R"({"name": "e", "set": {"a": "row.amt"}, )" + at() + "}", 200));
  EXPECT_THAT(outcome.events.column("t"), ElementsAre(0, 60, 120, 120));
  EXPECT_THAT(outcome.events.column("a.after"), ElementsAre(100, 7, 25, 50));
}

TEST_F(EventFiles, GiveEachEventOfARangeItsOwnRows) {
  const std::string scenario = equations(
      R"("states": {"y[j=1..3]": 0}, "derivatives": {"y[j=1..3]": "-k*y[j]"}, "events": [{"name": "dose[j=1..3]",
         "after": "row.id", "set": {"y[j]": "y[j] + if(row.amt > 10, F, 1)*row.amt"}, )" +
          at(R"("where": {"id": "j"})") + "}]",
      180, R"("parameters": {"k": 0.01, "F": 0.5})");
  const Outcome outcome = solved(scenario);
  const double given = 100 * std::exp(-1.79) + 75 * std::exp(-0.59);
  EXPECT_NEAR(outcome["final.y[1]"], 0.5 * given, 1e-5);
  EXPECT_NEAR(outcome["final.y[2]"], 7 * std::exp(-1.18), 1e-6);
  EXPECT_EQ(outcome["dose[3].count"], 0);
  EXPECT_EQ(outcome["dose.count"], 4);
  expect_exact_slope(scenario, "final.y[1]", "F", given);
}

TEST_F(EventFiles, KeepTheRowsOfAParameterAndNameAMissingColumn) {
  const std::string event = R"({"name": "e", "set": {"a": "a + row.amt"}, )" + at(R"("where": {"id": "who"})") + "}";
  EXPECT_EQ(solved(clock_with(event, 200, R"("parameters": {"who": 2})"))["final.a"], 7);
  EXPECT_THAT(solved(clock_with(event, 200, R"("parameters": {"who": 3})")).warning_codes(), ElementsAre("no_rows"));
  EXPECT_THAT(refusal(clock_with(R"({"name": "e", "set": {"a": "row.dose"}, )" + at() + "}")), HasSubstr("dose"));
}

TEST_F(EventFiles, MayHoldMoreRowsAtOneTimeThanACascadeMayFire) {
  std::string rows = "t,amt\n";
  for (int k = 0; k < 1500; ++k) rows += "1,2\n";
  folder.write("doses.csv", rows);
  EXPECT_EQ(solved(clock_with(R"({"name": "e", "set": {"a": "a + row.amt"}, )" + at() + "}"))["final.a"], 3000);
}

TEST(EventRanges, HaveResultsForEachAndForAll) {
  const std::string neurons = equations(
      R"("states": {"v[j=0..2]": 0}, "derivatives": {"v[j=0..2]": "2 + j - v[j]"},
         "events": [{"name": "spike[j=0..2]", "when": "v[j] > 1", "set": {"v[j]": 0}}])",
      2);
  const Outcome outcome = solved(neurons, {"output.log=changes"});
  EXPECT_EQ(outcome["spike[0].count"], 2);
  EXPECT_EQ(outcome["spike.count"], 2 + 4 + 6);
  EXPECT_NEAR(outcome["spike.first"], std::log(4.0 / 3), 1e-7);
  EXPECT_NEAR(outcome["spike.last"], 6 * std::log(4.0 / 3), 1e-6);
  EXPECT_THAT(outcome.events.header(), ElementsAre("t", "event", "state", "before", "after"));
  ASSERT_EQ(outcome.events.rows.size(), 12U);
  EXPECT_THAT(outcome.events.rows[0], all_near({std::log(4.0 / 3), 2, 2, 1, 0}, 1e-7));
}

TEST(EventRanges, ShareTheirValuesWithAStudy) {
  const std::string scenario =
      clock_with(R"({"name": "e[j=1..2]", "every": "j", "offset": 0.25, "count": 1, "set": {"a": "a + x"}})");
  expect_exact_slope(scenario, "final.a", "model.events[0].offset", 2);
  EXPECT_THAT(refusal(clock_with(R"({"name": "e[j=0..2]", "every": "j"})")), HasSubstr("for e[0], this is 0"));
  EXPECT_THAT(refusal(clock_with(R"({"name": "e[0..2]", "at": 1}, {"name": "e", "at": 1})")),
              HasSubstr("already called 'e'"));
}

TEST(EventsAmongReactions, StopAPoissonProcessAtTheRightTime) {
  // The births up to a time T have the mean 5T, however that time is written.
  for (const char* trigger :
       {R"("at": 2)", R"("when": "t^2 > 4")", R"("at": 0.5, "after": 1.5)", R"j("crosses": "sin(pi*t/2)")j"}) {
    const Outcome outcome = solved(births_with(fmt::format(R"({{"name": "off", {}, "set": {{"on": 0}}}})", trigger), 3,
                                               R"("study": {"replications": 400})"));
    EXPECT_NEAR(outcome["off.first.mean"], 2, 1e-12) << trigger;
    EXPECT_NEAR(outcome["final.X.mean"], 10, 4 * std::sqrt(10.0 / 400)) << trigger;
  }
}

TEST(EventsAmongReactions, FireAtTheReactionThatTurnsThem) {
  const std::string tenth = R"({"name": "full", "when": "X >= 10", "stop": true})";
  EXPECT_NEAR(solved(births_with(tenth, 100, R"("study": {"replications": 400})"))["final.t.mean"], 2,
              4 * std::sqrt(0.4 / 400));
  const Outcome one = solved(births_with(tenth, 100));
  EXPECT_EQ(one.results.stop_reason, "full");
  EXPECT_THAT(one.events.column("X.after"), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10));
}

TEST(EventsAmongReactions, KeepCountsWhole) {
  EXPECT_THAT(failure(births_with(R"({"name": "e", "at": 0, "set": {"X": 0.5}})", 1)), HasSubstr("a count is whole"));
}

}  // namespace
}  // namespace simrun::tests
