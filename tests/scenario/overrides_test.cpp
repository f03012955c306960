#include <gmock/gmock.h>

#include "simrun/simulation.hpp"
#include "support/scenarios.hpp"
#include "support/temp_folder.hpp"

namespace simrun::tests {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* ramp = R"({
  "parameters": {"rate": "2*half", "half": 1, "offset": "1 ft", "spare": 3},
  "model": {"type": "equations", "states": {"x": 0}, "derivatives": {"x": "rate"}, "define": {"y": "offset"}},
  "integrator": {"method": "rk4", "step": 0.25},
  "time": {"stop": 1},
  "output": {"at": [0.25, 0.5]}
})";

std::string refusal_of_setting(const std::vector<std::string>& settings) { return refusal(ramp, settings); }

TEST(SetPath, FindsParametersThenModelKeys) {
  EXPECT_DOUBLE_EQ(run(ramp, {"half=4"})["final.x"], 8);
  EXPECT_DOUBLE_EQ(run(ramp, {"parameters.rate=half/2"})["final.x"], 0.5);
  EXPECT_DOUBLE_EQ(run(ramp, {"states.x=5"})["final.x"], 7);
  EXPECT_DOUBLE_EQ(run(ramp, {"model.derivatives.x=2*t"})["final.x"], 1);
}

TEST(SetPath, ReachesListElementsAndDefaults) {
  EXPECT_THAT(run(ramp, {"output.at[1]=750 ms"}).table.column("t"), ElementsAre(0.25, 0.75));
  EXPECT_DOUBLE_EQ(run(ramp, {"time.start=-1"})["final.x"], 4);
  EXPECT_NEAR(run(R"({"model": "projectile"})", {"speed=10", "angle=45 deg", "gravity=5"})["range"], 20, 1e-9);
}

TEST(SetPath, TakesJsonAndNullRemoves) {
  EXPECT_THAT(run(ramp, {"output.at=[1]"}).table.column("t"), ElementsAre(1));
  EXPECT_EQ(run(ramp, {"output.at=null"}).table.rows.size(), 5U);
}

TEST(SetPath, TheLastSettingWins) { EXPECT_DOUBLE_EQ(run(ramp, {"half=4", "half=3"})["final.x"], 6); }

TEST(SetPath, ReachesAResultNameWithDots) {
  EXPECT_TRUE(run(ramp, {"expect.final.x.min=1"}).results.checks_passed());
  EXPECT_FALSE(run(ramp, {"expect.final.x.min=1", "expect.final.x.max=1.5"}).results.checks_passed());
}

TEST(SetPath, RefusesWhatIsNotThere) {
  EXPECT_THAT(refusal_of_setting({"rat=1"}), HasSubstr("did you mean 'rate'"));
  EXPECT_THAT(refusal_of_setting({"x=1"}), HasSubstr("did you mean 'states.x'"));
  EXPECT_THAT(refusal_of_setting({"integrator.stpe=1"}), HasSubstr("did you mean 'step'"));
  EXPECT_THAT(refusal_of_setting({"output.at[2]=1"}), HasSubstr("no element [2]"));
  EXPECT_THAT(refusal_of_setting({"time.stop.x=1"}), HasSubstr("no key 'x'"));
  for (const char* setting : {"=1", "time..stop=1", "output.at[0=1"}) {
    EXPECT_THAT(refusal_of_setting({setting}), HasSubstr("not a path")) << setting;
  }
}

TEST(SetPath, RefusesAParameterThatNothingUses) {
  EXPECT_THAT(refusal_of_setting({"spare=1"}), HasSubstr("nothing uses 'spare'"));
  EXPECT_THAT(refusal_of_setting({"rate=1", "half=2"}), HasSubstr("nothing uses 'half'"));
}

TEST(SetPath, ANewMethodDropsOnlyInheritedOptions) {
  EXPECT_EQ(refusal_of_setting({"integrator.method=dopri5"}), "accepted");
  EXPECT_EQ(refusal_of_setting({"integrator=RK45"}), "accepted");
  EXPECT_EQ(run(ramp, {"integrator=euler"}).stats.steps, 4U);
  EXPECT_THAT(refusal_of_setting({"integrator=dopri5", "integrator.step=1"}), HasSubstr("does not use 'step'"));
  EXPECT_THAT(refusal_of_setting({"integrator.step=1", "integrator=dopri5"}), HasSubstr("does not use 'step'"));
}

TEST(BareNumber, IsWarnedOfWhereItOverridesOtherUnits) {
  const Outcome outcome = run(ramp, {"offset=2"});
  EXPECT_EQ(outcome["final.y"], 2);
  EXPECT_THAT(outcome.warning_codes(), ElementsAre("bare_number"));
  for (const char* setting : {"offset=0", "offset=2 m", "half=2"}) {
    EXPECT_THAT(run(ramp, {setting}).warning_codes(), IsEmpty()) << setting;
  }
}

TEST(BareNumber, IsWarnedOfInACheckAndAsALargeAngle) {
  EXPECT_THAT(run(ramp, {"states.x=1 ft", "expect.final.x.max=9"}).warning_codes(), ElementsAre("bare_number"));
  EXPECT_THAT(run(R"({"model": {"type": "projectile", "speed": 10, "angle": 45}})").warning_codes(),
              ElementsAre("bare_number"));
}

class Extends : public testing::Test {
 protected:
  Extends() { folder.write("base/ramp.json", ramp); }

  Results results_of(const std::string& text) const {
    folder.write("top.json", text);
    Simulation simulation(Scenario::load(folder.path("top.json")));
    return simulation.run();
  }

  std::string fault_in(const std::string& text) const {
    try {
      results_of(text);
      return "accepted";
    } catch (const Error& error) {
      return error.what();
    }
  }

  TempFolder folder;
};

TEST_F(Extends, MergesKeyByKeyThroughAChainOfRelativeNames) {
  folder.write("base/middle.json", R"({"extends": "ramp.json", "parameters": {"half": 2}, "time": {"stop": 9}})");
  const Results results = results_of(R"({"extends": "base/middle.json", "time": {"stop": 3}})");
  EXPECT_EQ(results.at("final.t"), 3);
  EXPECT_EQ(results.at("final.x"), 12);
}

TEST_F(Extends, ReplacesListsWholeAndRemovesByNull) {
  const std::string start = R"({"extends": ")" + folder.path("base/ramp.json") + R"(", "output": )";
  EXPECT_THAT(run(start + R"({"at": [1]}})").table.column("t"), ElementsAre(1));
  EXPECT_THAT(run(start + R"({"at": null, "every": 0.5}})").table.column("t"), ElementsAre(0, 0.5, 1));
}

TEST_F(Extends, ANewMethodDropsInheritedOptionsButNotItsOwn) {
  EXPECT_EQ(fault_in(R"({"extends": "base/ramp.json", "integrator": "dop853"})"), "accepted");
  EXPECT_THAT(fault_in(R"({"extends": "base/ramp.json", "integrator": {"method": "dop853", "step": 1}})"),
              HasSubstr("does not use 'step'"));
}

TEST_F(Extends, WarnsOfABareNumber) {
  EXPECT_THAT(results_of(R"({"extends": "base/ramp.json", "parameters": {"offset": 2}})").warnings,
              ElementsAre(testing::Field(&Warning::code, "bare_number")));
}

TEST_F(Extends, ADataFileIsRelativeToTheFileThatNamesIt) {
  folder.write("base/u.csv", "time [ms],u\n0,0\n2000,3\n");
  folder.write("base/fed.json", R"({"extends": "ramp.json",
      "model": {"inputs": {"u": {"file": "u.csv", "units": {"u": "km"}}}}})");
  EXPECT_EQ(results_of(R"({"extends": "base/fed.json"})").at("final.u"), 1500);
}

TEST_F(Extends, AFaultNamesTheFileThatHoldsIt) {
  EXPECT_THAT(fault_in(R"({"extends": "base/ramp.json", "parameters": {"half": null}, "time": {"stop": "1 kg"}})"),
              AllOf(HasSubstr("ramp.json:2: parameters.rate"), HasSubstr("top.json:1: time.stop")));
}

TEST_F(Extends, RefusesCirclesAndMissingFiles) {
  folder.write("base/back.json", R"({"extends": "../top.json"})");
  EXPECT_THAT(fault_in(R"({"extends": "base/back.json"})"), HasSubstr("circle"));
  EXPECT_THAT(fault_in(R"({"extends": "absent.json"})"), HasSubstr("top.json:1: extends: cannot read"));
}

}  // namespace
}  // namespace simrun::tests
