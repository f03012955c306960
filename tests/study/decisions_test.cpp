#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "support/scenarios.hpp"

namespace simrun::tests {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

/// A scenario whose results final.f and final.g are expressions in a and b.
std::string two_results(const std::string& f, const std::string& g, const std::string& study) {
  return fmt::format(R"({{"parameters": {{"a": 1, "b": 1}}, "study": {}, "model": {{"type": "recurrence", "steps": 0,
    "states": {{"f": "{}", "g": "{}"}}, "update": {{"f": "f", "g": "g"}}}}}})",
                     study, f, g);
}

Outcome least_f(const std::string& f, const std::string& g, const std::string& keys) {
  return run(two_results(f, g, R"({"optimize": {"minimize": "final.f", )" + keys + "}}"));
}

std::string whole_up_to(int max) {
  return fmt::format(
      R"("over": {{"a": {{"min": 1, "max": {0}, "whole": true}}, "b": {{"min": 1, "max": {0}, "whole": true}}}})", max);
}

TEST(WholeNumbers, AreAllTriedWhereThereAreFew) {
  const Outcome found = least_f("3*a + 5*b", "a*b", whole_up_to(9) + R"(, "subject_to": {"final.g": {"min": 20}})");
  EXPECT_EQ(found["final.f"], 35);
  EXPECT_EQ(found.table.rows.size(), 81);
  EXPECT_THAT(found.results.notes, ElementsAre(StartsWith("every candidate was tried")));
  EXPECT_THAT(least_f("a", "a*b", whole_up_to(3) + R"(, "subject_to": {"final.g": {"min": 20}})").results.error,
              HasSubstr("no feasible point"));
}

TEST(WholeNumbers, FollowAConstraintWhereThereAreMany) {
  int min = 1'000'000;
  for (int a = 10; a <= 1000; ++a) min = std::min(min, 3 * a + 5 * ((10'000 + a - 1) / a));
  const Outcome found = least_f("3*a + 5*b", "a*b", whole_up_to(1000) + R"(, "subject_to": {"final.g": {"min": 1e4}})");
  EXPECT_EQ(found["final.f"], min) << found.results.error;
  EXPECT_THAT(found.results.notes, ElementsAre(StartsWith("not every candidate was tried")));
}

TEST(WholeNumbers, StandBesideRealOnes) {
  const Outcome found =
      least_f("a + b", "a*b", R"("over": {"a": {"min": 0.5, "max": 6, "whole": true}, "b": {"min": 0, "max": 5}},
        "subject_to": {"final.g": {"min": 10}})");
  EXPECT_EQ(found["best.a"], 3) << found.results.error;
  EXPECT_NEAR(found["best.b"], 10.0 / 3, 1e-6);
}

TEST(WholeNumbers, RefuseBoundsThatHoldNone) {
  const auto refused = [](const std::string& keys) {
    return refusal(two_results(
        "a", "b", R"({"optimize": {"minimize": "final.f", "over": {"a": {"whole": true, )" + keys + "}}}}"));
  };
  EXPECT_THAT(refused(R"("min": 1.2, "max": 1.8)"), HasSubstr("no whole number"));
  EXPECT_THAT(refused(R"("min": 1, "max": 3, "start": 1.5)"), HasSubstr("must be a whole number"));
}

TEST(Optimize, KeepsToConstraintsWithoutDerivatives) {
  const std::string keys =
      R"("method": "derivative_free", "over": {"a": {"min": -5, "max": 5}, "b": {"min": -5, "max": 5}}, "subject_to": )";
  EXPECT_NEAR(least_f("a + b", "a^2 + b^2", keys + R"({"final.g": {"max": 1}})")["final.f"], -std::numbers::sqrt2,
              1e-5);
  EXPECT_NEAR(least_f("abs(a - 1) + 2*abs(b - 2)", "a + b", keys + R"({"final.g": {"max": 2}})")["final.f"], 1, 1e-4);
  EXPECT_THAT(least_f("a*b", "floor(a) + exp(100*b)", keys + R"({"final.g": {"max": -9}})").results.error,
              HasSubstr("no feasible point"));
}

Outcome indices_of(const std::string& f, const std::string& keys) {
  const std::string unit = R"({"uniform": {"min": 0, "max": 1}})";
  return run(two_results(f, "a + 0*b", fmt::format(R"({{"sample": {{"a": {0}, "b": {0}}}, {1}}})", unit, keys)));
}

TEST(SobolIndices, AgreeWithClosedForms) {
  // For a*b, the variance is 7/144, of which each path alone causes 3/144. The offset must not matter.
  const Outcome found = indices_of("1e6 + a*b", R"("sobol_indices": {"of": ["final.f", "final.g"], "samples": 1024})");
  EXPECT_NEAR(found["final.f.first_order.a"], 3.0 / 7, 0.01);
  EXPECT_NEAR(found["final.f.total_order.b"], 4.0 / 7, 0.01);
  EXPECT_NEAR(found["final.f.sd"], std::sqrt(7.0) / 12, 0.002);
  EXPECT_EQ(found["final.g.first_order.a"], 1);
  EXPECT_EQ(found["final.g.total_order.b"], 0);
  EXPECT_EQ(found["members"], 4096);
}

TEST(SobolIndices, HaveIntervalsThatCoverAsOftenAsTheySay) {
  const std::string unit = R"({"uniform": {"min": 0, "max": 1}})";
  const std::string scenario = two_results(
      "a*b", "0",
      fmt::format(
          R"({{"sample": {{"a": {0}, "b": {0}}}, "sampling": "random", "sobol_indices": {{"of": "final.f", "samples": 100}}}})",
          unit));
  int covered = 0;
  constexpr int rounds = 60;
  for (int seed = 0; seed < rounds; ++seed) {
    const Outcome found = run_without_tables(scenario, {fmt::format("seed={}", seed)});
    for (const auto& [name, exact] :
         {std::pair<std::string, double>("final.f.first_order.a", 3.0 / 7), {"final.f.total_order.b", 4.0 / 7}})
      covered += found[name + ".ci_low"] < exact && exact < found[name + ".ci_high"] ? 1 : 0;
  }
  EXPECT_GE(covered, 2 * rounds * 88 / 100);
  EXPECT_LT(covered, 2 * rounds);
}

TEST(SobolIndices, LeaveTheModelsOwnChanceToNoPath) {
  const Outcome found = run(R"j({"parameters": {"m": 0},
    "model": {"type": "recurrence", "states": {"x": 0}, "update": {"x": "normal(m, 1)"}, "steps": 1},
    "study": {"sample": {"m": {"normal": {"mean": 0, "sd": 1}}}, "sobol_indices": {"of": "final.x"}}})j");
  EXPECT_NEAR(found["final.x.first_order.m"], 0.5, 0.07);
  EXPECT_NEAR(found["final.x.total_order.m"], 0.5, 0.07);
}

TEST(SobolIndices, WarnOfAResultThatDoesNotVary) {
  const Outcome found = indices_of("2", R"("sobol_indices": {"of": "final.f", "samples": 4})");
  EXPECT_TRUE(std::isnan(found["final.f.total_order.a"]));
  EXPECT_THAT(found.warning_codes(), Contains("constant_result"));
}

TEST(Variants, AreEachSwept) {
  const Outcome found = run(two_results("a*b", "0", R"({"sweep": {"a": [1, 3, 2]}, "variants": {"tens": {"b": 10}}})"));
  EXPECT_THAT(found.table.column("final.f"), ElementsAre(1, 3, 2, 10, 30, 20));
  EXPECT_EQ(found["base.final.f.max"], 3);
  EXPECT_EQ(found["tens.final.f.min"], 10);
  EXPECT_EQ(found["final.f.max_member"], 4);
  EXPECT_THAT(refusal(two_results("a*b", "0", R"({"sweep": {"a": [1]}, "variants": {"two": {"a": 2}}})")),
              HasSubstr("would undo"));
}

TEST(Sweep, QuotesTheWorstMemberOfAFailedCheck) {
  for (const std::string inside : {"", R"(, "replications": 2)"}) {
    const Outcome found = run(two_results("a", "b", R"({"sweep": {"a": [3, 0, -9, 5]})" + inside + "}"),
                              {R"(expect={"final.f": {"min": -1, "max": 1}})"});
    EXPECT_THAT(found.results.checks.at(0).message,
                HasSubstr("3 of 4 members missed (0, 2, 3); at worst, in member 2"));
  }
}

}  // namespace
}  // namespace simrun::tests
