#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

const std::string integrated_sine = R"("states": {"x": 0, "v": 1}, "derivatives": {"x": "v", "v": "-x"})";
const std::string explicit_sine = R"j("define": {"x": "sin(t)", "v": "cos(t)"})j";
const std::string sawtooth =
    R"("states": {"x": 0}, "derivatives": {"x": 1}, "events": [{"name": "drop", "at": 2, "set": {"x": -1}}])";

Outcome measuring(const std::string& model, const std::string& measure, double stop, const Settings& settings = {}) {
  return solved(equations(model, stop, R"("output": {"every": 100}, "measure": {"m": {)" + measure + "}}"), settings);
}

/// On x = sin(t) from 0 to 6.
void expect_on_sine(const std::string& measure, double exact) {
  SCOPED_TRACE(measure);
  EXPECT_NEAR(measuring(explicit_sine, measure, 6)["m"], exact, 1e-8);
  EXPECT_NEAR(measuring(integrated_sine, measure, 6, {"integrator.rtol=1e-11"})["m"], exact, 1e-8);
  EXPECT_NEAR(measuring(integrated_sine, measure, 6, {"integrator.method=rk4", "integrator.step=0.007"})["m"], exact,
              1e-8);
}

TEST(Measures, FindExtremesBetweenSteps) {
  expect_on_sine(R"("max": "x")", 1);
  expect_on_sine(R"("min": "x + v")", -std::numbers::sqrt2);
  expect_on_sine(R"("time_of_max": "x")", half_turn / 2);
  expect_on_sine(R"("time_of_min": "x")", 1.5 * half_turn);
}

TEST(Measures, IntegrateOverTime) {
  expect_on_sine(R"("integral": "x")", 1 - std::cos(6));
  expect_on_sine(R"j("integral": "abs(x)")j", 3 + std::cos(6));
  expect_on_sine(R"("mean": "v")", std::sin(6) / 6);
  expect_on_sine(R"("rms": "x")", std::sqrt(0.5 - (std::sin(12) / 24)));
}

TEST(Measures, KeepToTheirWindow) {
  expect_on_sine(R"("max": "x", "from": 2)", std::sin(2));
  expect_on_sine(R"("max": "x", "to": 1)", std::sin(1));
  expect_on_sine(R"("min": "x", "from": 1, "to": 4)", std::sin(4));
  expect_on_sine(R"("integral": "v", "from": 1, "to": 4)", std::sin(4) - std::sin(1));
  expect_on_sine(R"("mean": "v", "from": 4, "to": 50)", (std::sin(6) - std::sin(4)) / 2);
}

TEST(Measures, ReadAValueAtAnyTime) {
  for (const double time : {0.0, 1.2345, 6.0})
    expect_on_sine(fmt::format(R"("value": "v", "at": {})", time), std::cos(time));
}

TEST(Measures, FindWhenAConditionFirstAndLastHolds) {
  expect_on_sine(R"("first_time": "x > 0.5")", half_turn / 6);
  expect_on_sine(R"("last_time": "x > 0.5")", 5 * half_turn / 6);
  expect_on_sine(R"("first_time": "x < 0.5")", 0);
  expect_on_sine(R"("last_time": "x < 0.5")", 6);
  expect_on_sine(R"("first_time": "x > 0.9999")", std::asin(0.9999));
}

TEST(Measures, PassOverBreakpointsThatCannotMatter) {
  const std::string steep = R"("states": {"x": 0}, "derivatives": {"x": 1e12})";
  const std::vector<std::pair<std::string, double>> cases{
      {R"j("max": "floor(x + 0.5)")j", 1e12},
      {R"j("min": "-floor(x + 0.5)", "to": 0.25)j", -2.5e11},
      {R"j("time_of_max": "floor(x/1000 + 0.5)")j", 1 - 5e-10},
      {R"j("max": "floor(1e9*sin(3*t) + 0.5)")j", 1e9},
      {R"j("time_of_max": "floor(1e7*sin(3*t) + 0.5)")j", std::asin(1 - 5e-8) / 3},
      {R"j("min": "mod(x + 0.5, 1) + 1")j", 1},
      {R"j("max": "sign(sin(x))")j", 1},
      {R"j("first_time": "floor(x) >= 3.3e11")j", 0.33},
      {R"j("last_time": "floor(x) < 3.3e11")j", 0.33},
      {R"j("last_time": "mod(x + 1500, 2000) < 1000")j", 1 - 5e-10},
      {R"j("mean": "floor(x) >= 3.3e11")j", 0.67},
      {R"j("integral": "clamp(floor(x - 5e11), 0, 100)")j", 100 * (0.5 - 1e-10) + 4950e-12},
      {R"j("integral": "floor(x/1e9)")j", 499.5}};
  for (const auto& [measure, exact] : cases) {
    for (const Settings& settings : {fixed("euler", 0.125), Settings{}}) {
      const Outcome outcome = measuring(steep, measure, 1, settings);
      EXPECT_NEAR(outcome["m"], exact, 1e-11 * std::abs(exact)) << measure;
      EXPECT_THAT(outcome.warning_codes(), IsEmpty()) << measure;
    }
  }
}

TEST(Measures, AreNullWhereThereIsNothingToMeasure) {
  for (const char* measure : {R"("first_time": "x > 2")", R"("last_time": "x > 2")", R"("value": "x", "at": 7)",
                              R"("max": "x", "from": 7)", R"("mean": "x", "from": 7)"})
    EXPECT_EQ(measuring(integrated_sine, measure, 6).results.at("m"), std::nullopt) << measure;
}

TEST(Measures, WarnOfAnExpressionWithNoValue) {
  const Outcome outcome = measuring(integrated_sine, R"j("integral": "sqrt(x)")j", 6);
  EXPECT_EQ(outcome.results.at("m"), std::nullopt);
  EXPECT_THAT(outcome.warning_codes(), ElementsAre("not_finite"));
}

TEST(Measures, SeeBothSidesOfAJump) {
  const std::vector<std::pair<std::string, double>> cases{
      {R"("value": "x", "at": 2)", -1},
      {R"("value": "x", "at": 2, "before": true)", 2},
      {R"("max": "x")", 2},
      {R"("min": "x")", -1},
      {R"("integral": "x")", 1.5},
      {R"("first_time": "x < -0.5")", 2},
      {R"("last_time": "x > 1")", 2},
      {R"("time_of_min": "x")", 2},
  };
  for (const auto& [measure, exact] : cases) EXPECT_NEAR(measuring(sawtooth, measure, 3)["m"], exact, 1e-12) << measure;
}

TEST(Measures, SeeAConditionThatHoldsOnlyJustBeforeAJump) {
  const std::string clock = R"("states": {"x": 0}, "derivatives": {"x": 1})";
  for (const char* time : {"t", "x"}) {
    const auto measured = [&](const char* kind, const char* condition) {
      return measuring(clock, fmt::format(R"("{}": "{}")", kind, fmt::format(fmt::runtime(condition), time)), 3.9)["m"];
    };
    EXPECT_NEAR(measured("first_time", "mod(1000*{0}, 1) + {0} > 4 - 1e-10"), 3, 1e-11) << time;
    EXPECT_NEAR(measured("last_time", "mod(1000*{0}, 1) - {0} > -2 - 1e-10"), 3, 1e-11) << time;
    // This one only touches its bound at t = 3, so it first holds in the next tooth.
    EXPECT_NEAR(measured("first_time", "mod(1000*{0}, 1) + {0} > 4"), 3004.0 / 1001, 1e-11) << time;
  }
}

TEST(Measures, SeeAnEventAtTheLastInstant) {
  EXPECT_NEAR(measuring(sawtooth, R"("value": "x", "at": 2, "before": true)", 2)["m"], 2, 1e-12);
  EXPECT_EQ(measuring(sawtooth, R"("value": "x", "at": 2)", 2)["m"], -1);
  EXPECT_EQ(measuring(sawtooth, R"("min": "x")", 2)["m"], -1);
}

TEST(Measures, FollowAnExpressionFasterThanTheSteps) {
  EXPECT_NEAR(measuring(sawtooth, R"j("integral": "sin(40*x)^2")j", 1.5)["m"], 0.75 - (std::sin(120) / 160), 1e-8);
  EXPECT_NEAR(measuring(sawtooth, R"j("max": "exp(-((x - 1.234)/0.001)^2)")j", 1.5)["m"], 1, 1e-8);
}

TEST(Measures, WorkBackwardInTime) {
  EXPECT_NEAR(measuring(integrated_sine, R"("time_of_min": "x")", -3)["m"], -half_turn / 2, 1e-6);
  EXPECT_NEAR(measuring(integrated_sine, R"("mean": "v")", -3)["m"], std::sin(3) / 3, 1e-7);
  EXPECT_NEAR(measuring(integrated_sine, R"("first_time": "x < -0.5")", -3)["m"], -half_turn / 6, 1e-7);
}

TEST(Measures, FormulaReadsParametersAndOtherResultsInAnyOrder) {
  const Outcome outcome = solved(equations(sawtooth, 4, R"("parameters": {"k": 10}, "measure": {
      "outer": {"formula": "k*inner"}, "inner": {"formula": "peak + final.x + drop.count"}, "peak": {"max": "x"}})"));
  EXPECT_NEAR(outcome["outer"], 40, 1e-11);
  EXPECT_THAT(refusal(equations(sawtooth, 4, R"("measure": {"hen": {"formula": "egg"}, "egg": {"formula": "hen"}})")),
              AllOf(HasSubstr("hen"), HasSubstr("egg")));
}

Results checked(const std::string& expectation) {
  return solved(equations(R"("states": {"x": "2 m"}, "derivatives": {"x": 0})", 1,
                          R"("measure": {"never": {"first_time": "x < 0"}}, "expect": {)" + expectation + "}"))
      .results;
}

TEST(Expect, PassesInsideItsBoundsAndFailsOutside) {
  for (const char* bounds : {R"("near": 2, "abs": 0)", R"("near": 2.1, "rel": 0.05)", R"("min": 2, "max": 2)",
                             R"("near": "201 cm", "abs": "11 mm")"})
    EXPECT_TRUE(checked(fmt::format(R"("final.x": {{{}}})", bounds)).checks_passed()) << bounds;
  for (const char* bounds :
       {R"("near": 2.1, "rel": 0.04)", R"("min": 2.001)", R"("max": "199 cm")", R"("near": "201 cm", "abs": "9 mm")"})
    EXPECT_FALSE(checked(fmt::format(R"("final.x": {{{}}})", bounds)).checks_passed()) << bounds;
}

TEST(Expect, FailsOnANullResult) {
  const Results results = checked(R"("never": {"min": 0})");
  EXPECT_FALSE(results.checks_passed());
  EXPECT_THAT(results.checks.at(0).message, HasSubstr("has no value"));
}

TEST(Expect, RefusesACheckThatMeansNothing) {
  const auto refused = [](const std::string& check) {
    return refusal(equations(sawtooth, 1, R"("expect": {)" + check + "}"));
  };
  EXPECT_THAT(refused(R"("x": {"min": 0})"), HasSubstr("final.x"));
  EXPECT_THAT(refused(R"("final.x": {"near": 1})"), HasSubstr("'abs' or 'rel'"));
  EXPECT_THAT(refused(R"("final.x": {})"), HasSubstr("checks nothing"));
  EXPECT_THAT(refused(R"("final.x": {"min": 1, "max": 0})"), HasSubstr("no value could pass"));
}

}  // namespace
}  // namespace simrun::tests
