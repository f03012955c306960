#include "api/verify/verification.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>
#include <stdexcept>

#include "api/registry.hpp"
#include "api/verify/estimate.hpp"
#include "core/text.hpp"
#include "ode/methods.hpp"
#include "support/scenarios.hpp"

namespace simrun::tests {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Gt;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Lt;

using Settings = std::vector<std::pair<std::string, std::string>>;

Verification verified(const std::string& scenario, const Settings& settings = {}) {
  Document document = Document::parse(scenario, "test.json", registry().schema);
  for (const auto& [path, value] : settings) document.set(path, value);
  const CompiledScenario compiled(document, registry());
  Execution execution(compiled, {});
  const StopRequest never = [] { return false; };
  run_to_end(execution, never);
  EXPECT_EQ(execution.results().error, "");
  return verify(document, registry(), execution, never);
}

ErrorEstimate estimate_of(const Verification& found, const std::string& name) {
  const auto estimate =
      std::ranges::find_if(found.estimates, [&](const ErrorEstimate& each) { return each.result.name == name; });
  if (estimate == found.estimates.end()) throw std::invalid_argument("no estimate for " + name);
  return *estimate;
}

double true_error(const ErrorEstimate& estimate, double exact) {
  return std::abs(estimate.result.value.value_or(not_a_number) - exact);
}

double estimated_over_true(const ErrorEstimate& estimate, double exact) {
  return estimate.error.value_or(not_a_number) / true_error(estimate, exact);
}

std::vector<std::string> codes(const Verification& found) {
  std::vector<std::string> all;
  std::ranges::transform(found.warnings, std::back_inserter(all), &Warning::code);
  return all;
}

const char* const spring = R"({
  "model": {"type": "equations", "states": {"x": 1, "v": 0}, "derivatives": {"x": "v", "v": "-x"},
            "events": [{"name": "zero", "crosses": "x"}]},
  "time": {"stop": 10},
  "measure": {"area": {"integral": "x"}}
})";

const char* const lorenz = R"({
  "model": {"type": "equations", "states": {"x": 1, "y": 1, "z": 1},
            "derivatives": {"x": "10*y - 10*x", "y": "x*(28 - z) - y", "z": "x*y - 8/3*z"}},
  "time": {"stop": 60},
  "measure": {"early": {"value": "x", "at": 5}}
})";

TEST(Verify, SumsWhatRemainsOfASteadySeries) {
  EXPECT_DOUBLE_EQ(error_of_first({1 + 0.5, 1 + 0.25, 1 + 0.125}), 0.5);
  EXPECT_DOUBLE_EQ(error_of_first({-256, -16, -1}), 256);
  EXPECT_EQ(error_of_first({3, 3, 3}), 0);
  EXPECT_EQ(error_of_first({3, 5, 3}), 2);
  EXPECT_EQ(error_of_first({3, 3, 4}), 2);
  EXPECT_EQ(digits_that_hold(1, 4e-4), 3);
  EXPECT_EQ(digits_that_hold(-1, 6e-4), 2);
  EXPECT_EQ(digits_that_hold(0, 1e-9), 0);
  EXPECT_EQ(digits_that_hold(7, 0), 15);
}

TEST(Verify, EveryMethodsEstimateIsCloseToItsTrueError) {
  for (const Method& method : methods()) {
    if (method.kind == Method::Kind::stepless || method.takes_noise) continue;
    const bool is_fixed = method.kind == Method::Kind::fixed_step;
    const std::string integrator =
        R"({"method": ")" + method.name + (is_fixed ? R"(", "step": 0.01})" : R"(", "rtol": 1e-6})");
    if (refusal(spring, {"integrator=" + integrator}).find("not in this build") != std::string::npos) continue;
    SCOPED_TRACE(method.name);
    const Verification found = verified(spring, {{"integrator", integrator}});
    for (const auto& [name, exact] :
         {std::pair{"final.x", std::cos(10)}, {"area", std::sin(10)}, {"zero.last", 2.5 * std::numbers::pi}}) {
      const ErrorEstimate estimate = estimate_of(found, name);
      // An adaptive method's errors may not shrink steadily, and the estimate then errs on the safe side.
      EXPECT_THAT(estimated_over_true(estimate, exact), AllOf(Gt(0.95), Lt(is_fixed ? 1.05 : 1.5))) << name;
      EXPECT_LT(true_error(estimate, exact), std::abs(exact) * std::pow(10, -estimate.digits)) << name;
    }
    EXPECT_EQ(estimate_of(found, "zero.count").error, 0);
    EXPECT_THAT(codes(found), IsEmpty());
  }
}

TEST(Verify, FindsTheLargestErrorOfAColumn) {
  // Euler's error in x' = -x is h t exp(-t)/2 to first order, which is largest at t = 1.
  const Verification found = verified(R"({
    "model": {"type": "equations", "states": {"x": 1}, "derivatives": {"x": "-x"}},
    "integrator": {"method": "euler", "step": 0.01}, "time": {"stop": 20}, "output": {"at": [20]}})");
  ASSERT_EQ(found.table.columns.size(), 1);
  EXPECT_NEAR(found.table.columns[0].error, 0.005 / std::numbers::e, 2e-5);
}

TEST(Verify, TightensAStepThatMaxStepLimits) {
  const Verification found = verified(spring, {{"integrator", R"({"method": "dopri5", "rtol": 1, "max_step": 0.1})"}});
  EXPECT_NEAR(estimated_over_true(estimate_of(found, "final.x"), std::cos(10)), 1, 0.1);
}

TEST(Verify, ClaimsNoMoreThanItsToleranceWhereEventsSetTheSteps) {
  const Verification found = verified(spring, {{"integrator", R"({"method": "dopri5", "rtol": 1e-4, "atol": 1e-4})"},
                                               {"events", R"([{"name": "tick", "every": 0.05}])"}});
  EXPECT_THAT(estimated_over_true(estimate_of(found, "final.x"), std::cos(10)), Gt(1));
}

TEST(Verify, EstimatesAStiffProblemsError) {
  // Kaps's problem, whose solution is a = exp(-2t), b = exp(-t).
  const Verification found = verified(R"json({
    "model": {"type": "equations", "states": {"a": 1, "b": 1},
              "derivatives": {"a": "-(1e6 + 2)*a + 1e6*b^2", "b": "a - b - b^2"}},
    "integrator": {"method": "rodas5p", "rtol": 1e-4}, "time": {"stop": 3}})json");
  EXPECT_NEAR(estimated_over_true(estimate_of(found, "final.a"), std::exp(-6)), 1, 0.25);
  EXPECT_NEAR(estimated_over_true(estimate_of(found, "final.b"), std::exp(-3)), 1, 0.25);
}

TEST(Verify, SaysFromWhenChaosCannotBeTrusted) {
  // Errors grow as exp(0.906 t), so tolerances 10^4 times tighter buy about 10 s.
  const Verification loose = verified(lorenz, {{"integrator.rtol", "1e-5"}});
  const Verification tight = verified(lorenz, {{"integrator.rtol", "1e-9"}});
  EXPECT_NEAR(tight.table.wrong_from.value_or(0) - loose.table.wrong_from.value_or(0), 10, 4);
  for (const Verification& found : {loose, tight}) {
    EXPECT_THAT(codes(found), ElementsAre("does_not_settle"));
    for (const char* name : {"final.x", "final.y", "final.z"}) EXPECT_EQ(estimate_of(found, name).digits, 0);
  }
  EXPECT_GE(estimate_of(tight, "early").digits, 7);
  EXPECT_THAT(codes(verified(lorenz, {{"time.stop", "10"}})), IsEmpty());
}

TEST(Verify, TellsALongStepFromChaos) {
  const Verification found = verified(spring, {{"integrator", R"({"method": "euler", "step": 0.08})"}});
  EXPECT_THAT(codes(found), ElementsAre("inaccurate"));
  // The amplitude grows as exp(h t/2), so the gap to the tightest run is 1% of the range of 2.2 near t = 0.9.
  EXPECT_NEAR(found.table.wrong_from.value_or(0), 0.9, 0.2);
}

TEST(Verify, DoesNotTakeJumpsForChaos) {
  const Verification found = verified(R"({
    "model": {"type": "equations", "states": {"x": 0}, "derivatives": {"x": "2 - x"},
              "events": [{"name": "fire", "when": "x > 1", "set": {"x": 0}}]},
    "integrator": {"method": "euler", "step": 0.002}, "time": {"stop": 20}})");
  EXPECT_GT(found.table.columns.at(0).error, 0.9);
  EXPECT_THAT(codes(found), IsEmpty());
}

TEST(Verify, FlagsOnlyTheChecksThatTheErrorCouldOverturn) {
  // Heun's x is -0.83898, 9.0e-5 from cos(10).
  const auto flagged = [](const std::string& check) {
    return verified(spring, {{"integrator", R"({"method": "heun", "step": 0.01})"},
                             {"expect", R"({"zero.count": {"near": 3, "abs": 0}, "final.x": )" + check + "}"}})
        .marginal_checks;
  };
  for (const char* check : {R"({"near": -0.83898, "abs": 2e-5})", R"({"near": 5, "abs": 1e-6})", R"({"max": -0.83895})",
                            R"({"min": -0.83895})", R"({"near": -0.84895, "abs": 0.01})"})
    EXPECT_THAT(flagged(check), ElementsAre("final.x")) << check;
  for (const char* check : {R"({"near": -0.839, "abs": 1e-3})", R"({"max": -0.8})", R"({"min": 0})"})
    EXPECT_THAT(flagged(check), IsEmpty()) << check;
}

TEST(Verify, NoticesAnEventThatOnlyTheErrorCauses) {
  const Settings settings{{"integrator", R"({"method": "euler", "step": 0.01})"},
                          {"events", R"([{"name": "out", "when": "x > 1.02", "stop": true}])"},
                          {"expect", R"({"out.first": {"max": 10}})"}};
  const Verification found = verified(spring, settings);
  EXPECT_EQ(estimate_of(found, "out.first").error, std::nullopt);
  EXPECT_EQ(estimate_of(found, "out.count").digits, 0);
  EXPECT_THAT(codes(found), AllOf(Contains("inaccurate"), Contains("fragile_check")));
}

TEST(Verify, SaysWhyItCannot) {
  for (const char* scenario : {R"({"model": "bouncing_ball"})", R"({"model": {"type": "random_walk", "steps": 3}})",
                               R"({"model": {"type": "projectile", "velocity": [1, 1]}, "integrator": "exact"})"}) {
    const Verification found = verified(scenario);
    EXPECT_THAT(found.method, HasSubstr("Nothing to verify")) << scenario;
    EXPECT_THAT(found.estimates, IsEmpty());
    EXPECT_THAT(codes(found), IsEmpty());
  }
  const std::vector<std::pair<Settings, std::string>> cases{
      {{{"noise.v", "0.1"}, {"integrator", R"({"method": "milstein", "step": 0.1})"}}, "noise"},
      {{{"integrator.rtol", "1e-15"}}, "no room"},
      {{{"derivatives.v", "1/(t - 0.25)"}, {"integrator", R"({"method": "euler", "step": 0.5})"}}, "run failed"}};
  for (const auto& [settings, words] : cases) {
    const Verification found = verified(spring, settings);
    EXPECT_THAT(found.method, HasSubstr(words));
    EXPECT_FALSE(found.was_made);
    EXPECT_THAT(codes(found), ElementsAre("not_verified"));
  }
}

}  // namespace
}  // namespace simrun::tests
