#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

std::string root_of(const std::string& equation, double guess) {
  return fmt::format(R"({{"model": {{"type": "root", "unknowns": {{"x": {}}}, "equations": ["{}"]}}}})", guess,
                     equation);
}

TEST(Root, TableIsNewtonsIterationsToFullPrecision) {
  const Outcome outcome = solved(root_of("x^2 - 2", 1));
  std::vector<double> x = outcome.table.column("x");
  EXPECT_EQ(outcome["iterations"], x.size() - 1);
  EXPECT_DOUBLE_EQ(outcome["final.x"], std::numbers::sqrt2);
  EXPECT_LT(outcome["residual"], 1e-15);
  x.resize(4);
  EXPECT_THAT(x, all_near({1, 1.5, 17.0 / 12, 577.0 / 408}, 1e-15));
}

TEST(Root, StopsByEachKindOfTolerance) {
  // The changes are 500, 83, 2.5, 0.002, and the residuals 2.5e5, 6.9e3, 6, 4.5e-6.
  const std::string scenario = root_of("x^2 - 2e6", 1000);
  EXPECT_EQ(solved(scenario, {"tolerance.f=1e4"})["iterations"], 2);
  EXPECT_EQ(solved(scenario, {"tolerance.x=0.01"})["iterations"], 4);
  EXPECT_EQ(solved(scenario, {"tolerance.x_relative=0.01"})["iterations"], 3);
}

TEST(Root, DefaultToleranceSuitsAnyScale) {
  EXPECT_NEAR(solved(root_of("1e-30*(x^2 - 4)", 1))["final.x"], 2, 1e-15);
  EXPECT_NEAR(solved(root_of("x^2 - 4e-40", 1e-19))["final.x"], 2e-20, 1e-35);
  EXPECT_NEAR(solved(root_of("sin(x)", 0.5))["final.x"], 0, 1e-15);
  EXPECT_NEAR(solved(root_of("(x - 1)^2", 3))["final.x"], 1, 1e-12);
  EXPECT_EQ(solved(root_of("x^2", 0))["iterations"], 0);
}

TEST(Root, SolvesASystem) {
  const Outcome outcome = solved(
      R"({"model": {"type": "root", "unknowns": {"x": 5, "y": 1}, "equations": ["x^2 + y^2 - 25", "x*y - 12"]}})");
  EXPECT_NEAR(outcome["final.x"], 4, 1e-14);
  EXPECT_NEAR(outcome["final.y"], 3, 1e-14);
}

TEST(Root, BracketRescuesWhatPlainNewtonLoses) {
  const std::string scenario = root_of("atan(x - 1)", 5);
  EXPECT_FALSE(run(scenario).complete);
  const Outcome outcome = solved(scenario, {"bracket=[-10, 6]"});
  EXPECT_NEAR(outcome["final.x"], 1, 1e-15);
  EXPECT_THAT(outcome.table.column("x"), testing::Each(AllOf(testing::Ge(-10), testing::Le(6))));
}

TEST(Root, FailureNamesItsCause) {
  EXPECT_THAT(failure(root_of("x^2 - 2", 0)), HasSubstr("derivative is zero"));
  EXPECT_THAT(failure(root_of("x^3 - 2*x + 2", 0)), HasSubstr("cycle of 2"));
  EXPECT_THAT(failure(root_of("x^2 + 1", 0.3)), HasSubstr("no root"));
  EXPECT_THAT(failure(root_of("exp(x)", 0)), HasSubstr("no root"));
  EXPECT_THAT(failure(root_of("log(x)", 5)), HasSubstr("not a finite number"));
  EXPECT_THAT(failure(root_of("tan(x)", 1.2), {"bracket=[1, 2]"}), HasSubstr("pole"));
}

TEST(Root, RefusesAnIllPosedProblem) {
  EXPECT_THAT(refusal(root_of("x^2 - 2", 1), {"bracket=[2, 3]"}), HasSubstr("opposite signs"));
  EXPECT_THAT(refusal(root_of("x^2 - 2", 1), {"unknowns.y=1"}), HasSubstr("as many equations"));
}

std::string recurrence(const std::string& keys, int steps) {
  return fmt::format(R"({{"model": {{"type": "recurrence", {}, "steps": {}}}}})", keys, steps);
}

TEST(Recurrence, EveryUpdateReadsTheSameStep) {
  const Outcome outcome = solved(recurrence(R"("states": {"a": 0, "b": 1}, "update": {"a": "b", "b": "a + b"})", 6));
  EXPECT_THAT(outcome.table.header(), ElementsAre("n", "a", "b"));
  EXPECT_THAT(outcome.table.column("a"), ElementsAre(0, 1, 1, 2, 3, 5, 8));
}

TEST(Recurrence, EarlierValuesAreTheInitialOneBeforeTheStart) {
  EXPECT_THAT(solved(recurrence(R"("states": {"x": 1}, "update": {"x": "x + x[n-2]"})", 6)).table.column("x"),
              ElementsAre(1, 2, 3, 4, 6, 9, 13));
}

TEST(Recurrence, LogisticMapSettlesOnItsTwoCycle) {
  const Outcome outcome = solved(recurrence(R"j("states": {"x": 0.5}, "update": {"x": "3.2*x*(1 - x)"})j", 500));
  EXPECT_NEAR(outcome["final.x"], (4.2 - std::sqrt(4.2 * 0.2)) / 6.4, 1e-14);
}

TEST(Recurrence, DefinesFormulasInN) {
  EXPECT_THAT(solved(recurrence(R"("define": {"square": "n^2"})", 3)).table.column("square"), ElementsAre(0, 1, 4, 9));
}

TEST(Recurrence, ReadsInputsAtEachStep) {
  const std::string keys =
      R"("states": {"x": 0}, "update": {"x": "x + u"}, "inputs": {"u": {"points": [[0, 1], [2, 5]]}})";
  EXPECT_THAT(solved(recurrence(keys, 4)).table.column("x"), ElementsAre(0, 1, 4, 9, 14));
}

TEST(Recurrence, TakesRowsAndMeasuresInSteps) {
  const Outcome outcome = solved(recurrence(R"("states": {"x": 1}, "update": {"x": "2*x"})", 10),
                                 {"output.every=4", R"(measure={"top": {"max": "x", "to": 5},
                                     "third": {"value": "x", "at": 3}, "big": {"first_time": "x > 100"}})"});
  EXPECT_THAT(outcome.table.column("n"), ElementsAre(0, 4, 8, 10));
  EXPECT_THAT((std::vector{outcome["top"], outcome["third"], outcome["big"]}), ElementsAre(32, 8, 7));
}

TEST(Recurrence, OverflowNamesTheState) {
  EXPECT_THAT(failure(recurrence(R"("states": {"growth": 2}, "update": {"growth": "growth^2"})", 20)),
              AllOf(HasSubstr("growth"), HasSubstr("infinite")));
}

TEST(Recurrence, RefusesLaterValuesAndIntegrators) {
  EXPECT_THAT(refusal(recurrence(R"("states": {"x": 1}, "update": {"x": "x[n+1]"})", 3)), HasSubstr("x[n-1]"));
  EXPECT_THAT(refusal(recurrence(R"("states": {"x": 1}, "update": {"x": "x"})", 3), {"integrator.method=dopri5"}),
              HasSubstr("integrator"));
}

}  // namespace
}  // namespace simrun::tests
