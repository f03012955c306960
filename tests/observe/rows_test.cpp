#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

const std::string rising =
    equations(R"("states": {"x": "0 m"}, "derivatives": {"x": "1[m/s]"}, "define": {"twice": "2*x"})", 1);
const std::string drop = R"(model.events=[{"name": "drop", "at": 0.5, "set": {"x": 0}}])";

std::vector<double> row_times(const Settings& settings) { return solved(rising, settings).table.column("t"); }

TEST(CsvTokenizer, EveryIsWorkedOutInDecimal) {
  const std::vector<double> times = row_times({"output.every=0.1", "time.stop=100"});
  ASSERT_EQ(times.size(), 1001);
  for (std::size_t k = 0; k < times.size(); ++k) ASSERT_EQ(times[k], static_cast<double>(k) / 10);
  EXPECT_THAT(row_times({"output.every=0.1", "time.start=0.7"}), ElementsAre(0.7, 0.8, 0.9, 1));
  EXPECT_THAT(row_times({"output.every=0.1", "time.stop=-0.3"}), ElementsAre(0, -0.1, -0.2, -0.3));
}

TEST(CsvTokenizer, LastInstantIsARowOnce) {
  EXPECT_THAT(row_times({"output.every=0.4"}), ElementsAre(0, 0.4, 0.8, 1));
  EXPECT_THAT(row_times({"output.every=0.4", "time.stop=0"}), ElementsAre(0));
  EXPECT_THAT(row_times({"output.every=0.4", drop, "events[0].stop=true"}), ElementsAre(0, 0.4, 0.5));
  EXPECT_THAT(row_times({"output.every=0.25", drop, "events[0].stop=true"}), ElementsAre(0, 0.25, 0.5));
}

TEST(CsvTokenizer, AtGivesExactlyTheTimesReached) {
  EXPECT_THAT(row_times({"output.at=[0.123, 0.5, 7]"}), ElementsAre(0.123, 0.5));
  EXPECT_THAT(row_times({"output.at=[0, 1]"}), ElementsAre(0, 1));
  EXPECT_THAT(row_times({"output.at=[0.2, 0.7]", drop, "events[0].stop=true"}), ElementsAre(0.2));
}

TEST(CsvTokenizer, ShowTheStateAfterTheEventsOfTheirInstant) {
  EXPECT_THAT(solved(rising, {"output.every=0.25", drop}).table.column("x"), all_near({0, 0.25, 0, 0.25, 0.5}, 1e-14));
  EXPECT_THAT(solved(rising, {"output.at=[0.5]", drop}).table.column("x"), ElementsAre(0));
}

TEST(CsvTokenizer, FixedStepGivesEveryStepAndBothSidesOfAnEvent) {
  const Outcome outcome = solved(rising, {"integrator.method=euler", "integrator.step=0.2", drop});
  EXPECT_THAT(outcome.table.column("t"), ElementsAre(0, 0.2, 0.4, 0.5, 0.5, 0.6, 0.8, 1));
  EXPECT_THAT(outcome.table.column("x"), all_near({0, 0.2, 0.4, 0.5, 0, 0.1, 0.3, 0.5}, 1e-14));
}

TEST(CsvTokenizer, AdaptiveRunGivesEnoughForASmoothPlot) {
  for (const char* model :
       {R"("states": {"x": 0, "v": 1}, "derivatives": {"x": "v", "v": "-x"})", R"j("define": {"x": "sin(t)"})j"}) {
    const Outcome outcome = solved(equations(model, 30));
    const std::vector<double> t = outcome.table.column("t");
    const std::vector<double> x = outcome.table.column("x");
    EXPECT_EQ(t.back(), 30);
    for (std::size_t k = 1; k < t.size(); ++k) {
      ASSERT_LT(t[k - 1], t[k]);
      ASSERT_NEAR((x[k - 1] + x[k]) / 2, std::sin((t[k - 1] + t[k]) / 2), 0.01) << model;
    }
  }
}

TEST(TableColumns, AreTheStatesUnlessChosen) {
  EXPECT_THAT(solved(rising).table.header(), ElementsAre("t", "x"));
  const Outcome chosen = solved(rising, {R"(output.columns=["twice"])"});
  EXPECT_THAT(chosen.table.header(), ElementsAre("t", "twice"));
  EXPECT_THAT(chosen.table.rows.back(), all_near({1, 2}, 1e-14));
  EXPECT_NEAR(chosen["final.x"], 1, 1e-14);
}

TEST(TableColumns, AreConvertedWhileResultsStayInSi) {
  const Outcome outcome = solved(rising, {R"(output.units={"x": "ft"})"});
  EXPECT_THAT(outcome.table.rows.back(), all_near({1, 1 / 0.3048}, 1e-13));
  EXPECT_NEAR(outcome["final.x"], 1, 1e-14);
}

TEST(TableColumns, BadRequestsAreRefused) {
  EXPECT_THAT(refusal(rising, {R"(output.columns=["twise"])"}), HasSubstr("twice"));
  EXPECT_THAT(refusal(rising, {R"(output.units={"x": "kg"})"}), HasSubstr("kg"));
  EXPECT_THAT(refusal(rising, {"output.every=0.1", "output.at=[1]"}), HasSubstr("does not go with"));
}

TEST(EmptyCells, WarnOnceForEachColumnAndTheRunGoesOn) {
  const std::string scenario = equations(
      R"j("states": {"a": 0}, "derivatives": {"a": 1}, "define": {"share": "a/(4*a)", "late": "log(0.25 - t)"})j", 1,
      R"("output": {"columns": ["share", "late"]})");
  for (const Settings& settings : {Settings{"output.every=0.5"}, Settings{}, fixed("rk4", 0.1)}) {
    const Outcome outcome = solved(scenario, settings);
    EXPECT_THAT(outcome.warning_codes(), ElementsAre("not_finite", "not_finite"));
    const std::vector<double> shares = outcome.table.column("share");
    EXPECT_TRUE(std::isnan(shares.front()));
    EXPECT_THAT(std::span(shares).subspan(1), testing::Each(0.25));
    EXPECT_THAT(outcome.table.rows.back(), ElementsAre(1, 0.25, testing::IsNan()));
  }
}

TEST(EmptyCells, DoNotCostAFailedRunItsLastRow) {
  // x is 1.5^t, which overflows after t = 1750. Its square does so half way.
  const Outcome outcome =
      run(equations(R"("states": {"x": 1}, "derivatives": {"x": "0.5*x"}, "define": {"square": "x^2"})", 2000,
                    R"("output": {"columns": ["x", "square"]})"),
          fixed("euler", 1));
  EXPECT_FALSE(outcome.complete);
  EXPECT_EQ(outcome.table.rows.back()[0], 1750);
  EXPECT_NEAR(outcome.table.rows.back()[1] / std::pow(1.5, 1750), 1, 1e-12);
}

TEST(EmptyCells, WithoutStatesAreAllowedOnlyAtIsolatedInstants) {
  const Outcome sinc = solved(equations(R"j("define": {"y": "sin(t)/t"})j", 10));
  EXPECT_THAT(sinc.warning_codes(), ElementsAre("not_finite"));
  EXPECT_GT(sinc.table.rows.size(), 20);
  EXPECT_NEAR(sinc["final.y"], std::sin(10) / 10, 1e-15);
  EXPECT_EQ(failure(equations(R"j("define": {"y": "sin(t)/t"})j", 10)), "it completed");
  EXPECT_THAT(failure(equations(R"j("define": {"y": "sqrt(1 - t)"})j", 2)), HasSubstr("y is not a number"));
}

}  // namespace
}  // namespace simrun::tests
