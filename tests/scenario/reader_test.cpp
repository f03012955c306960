#include <gmock/gmock.h>

#include "support/scenarios.hpp"

namespace simrun::tests {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string with_parameters(const std::string& members) {
  return R"({"model": {"type": "equations", "define": {"y": "p"}}, "time": {"stop": 1}, "parameters": {)" + members +
         "}}";
}

std::string decay(const std::string& members) {
  return R"({"model": {"type": "equations", "states": {"x": 1}, "derivatives": {"x": "-x"}}, "time": {"stop": 1}, )" +
         members + "}";
}

TEST(ScenarioValues, ParametersReferToEachOtherInAnyOrder) {
  EXPECT_DOUBLE_EQ(run(with_parameters(R"("p": "0.5 * 4[g] * r^2", "r": "2*d", "d": "50 cm")"))["final.y"], 0.002);
}

TEST(ScenarioValues, AQuantityIsOneEvenIfAParameterSharesItsUnitsName) {
  EXPECT_EQ(run(with_parameters(R"("m": 7, "p": "2 m")"))["final.y"], 2);
  EXPECT_EQ(run(with_parameters(R"("m": 7, "p": "2*m")"))["final.y"], 14);
  EXPECT_EQ(run(with_parameters(R"("m": 4, "p": "1/m")"))["final.y"], 0.25);
}

TEST(ScenarioValues, AWrongDimensionOffersTheProductThatWouldFit) {
  EXPECT_THAT(refusal(R"({"parameters": {"g": "9.8 m/s^2"},
                          "model": {"type": "bouncing_ball", "height": 1, "gravity": "0.5 g"}})"),
              AllOf(HasSubstr("an acceleration"), HasSubstr("0.5*g")));
}

TEST(ScenarioValues, BadOnesAreRefusedWithTheReason) {
  for (const auto& [members, words] :
       std::initializer_list<std::pair<const char*, const char*>>{{R"("p": "q", "q": "p")", "circle"},
                                                                  {R"("p": "p + 1")", "itself"},
                                                                  {R"("p": "1/0")", "finite"},
                                                                  {R"("p": "5 kgg")", "unknown unit 'kgg'"},
                                                                  {R"("p": true)", "expected"},
                                                                  {R"("p": "")", "empty"},
                                                                  {R"("p": 1, "t": 2)", "reserved"},
                                                                  {R"("p": 1, "final": 2)", "reserved"},
                                                                  {R"("p": 1, "a b": 2)", "cannot be a name"},
                                                                  {R"("p": 1, "y": 2)", "already taken"}}) {
    EXPECT_THAT(refusal(with_parameters(members)), HasSubstr(words)) << members;
  }
}

TEST(ScenarioFaults, AnExpressionGetsItsFileLinePathAndCaret) {
  EXPECT_EQ(refusal(R"({"time": {"stop": 1},
                        "model": {"type": "equations", "states": {"speed": 1},
                                  "derivatives": {"speed": "-2*sped"}}})"),
            "test.json:3: model.derivatives.speed: unknown name 'sped'; did you mean 'speed'?\n"
            "    -2*sped\n"
            "       ^");
}

TEST(ScenarioFaults, AllIndependentOnesAreReportedAtOnce) {
  const std::string message = refusal(R"({
    "titel": "a",
    "parameters": {"k": "5 kgg"},
    "model": {"type": "equations", "states": {"x": 1, "v": 0}, "derivatives": {"x": "vv", "v": "x +"}},
    "integrator": {"method": "rk4", "step": -1},
    "time": {"stop": "1 kg"},
    "output": {"every": "1 m"},
    "measure": {"top": {"max": "z"}},
    "seed": 0.5
  })");
  for (const char* place :
       {":2: titel", ":3: parameters.k", ":4: model.derivatives.x", ":4: model.derivatives.v", ":5: integrator.step",
        ":6: time.stop", ":7: output.every", ":8: measure.top", ":9: seed"}) {
    EXPECT_THAT(message, HasSubstr(place));
  }
}

TEST(ScenarioFaults, AConsequenceIsNotReported) {
  EXPECT_THAT(refusal(with_parameters(R"("p": "2*q", "q": "5 kgg")")), AllOf(HasSubstr("kgg"), Not(HasSubstr("name"))));
}

TEST(ScenarioFaults, KeysAndOptionsAreChecked) {
  for (const auto& [members, words] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"("version": 2, "novelty": 1)", "version 2"},
           {R"("ouput": {})", "did you mean 'output'"},
           {R"("integrator": "rk5")", "did you mean 'rk4'"},
           {R"("integrator": "rk4")", "step"},
           {R"("integrator": {"method": "rk4", "step": 1, "rtol": 1e-3})", "does not use 'rtol'"},
           {R"("output": {"columns": ["X"]})", "did you mean 'x'"},
           {R"("expect": {"finl.x": {"min": 0}})", "did you mean 'final.x'"},
           {R"("output": [])", "expected an object"}}) {
    EXPECT_THAT(refusal(decay(members)), HasSubstr(words)) << members;
  }
  EXPECT_THAT(refusal("[]"), HasSubstr("a scenario is an object"));
  EXPECT_THAT(refusal("{}"), HasSubstr("model: is required"));
}

TEST(ScenarioFaults, ADerivativeMustHaveTheDimensionOfItsStateOverTime) {
  EXPECT_THAT(refusal(R"({"model": {"type": "equations", "states": {"x": "1 m"}, "derivatives": {"x": "x"}},
                          "time": {"stop": 1}})"),
              AllOf(HasSubstr("a speed"), HasSubstr("a length")));
}

}  // namespace
}  // namespace simrun::tests
