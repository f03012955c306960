#include "simrun/simulation.hpp"

#include <gmock/gmock.h>

#include "api/registry.hpp"
#include "core/text.hpp"
#include "support/scenarios.hpp"

namespace simrun::tests {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Property;
using testing::Throws;

Scenario halving() {
  return Scenario::parse(R"({
    "parameters": {"k": 1},
    "model": {"type": "equations", "states": {"x": 8}, "derivatives": {"x": "-k*x"}, "define": {"twice": "2*x"}},
    "integrator": {"method": "euler", "step": 0.5},
    "time": {"stop": 1.5}
  })");
}

auto throws(Error::Kind kind, const std::string& words) {
  return Throws<Error>(AllOf(Property(&Error::kind, kind), Property(&Error::what, HasSubstr(words))));
}

/// Every value at every step, then the results, as text so that NaN equals NaN.
std::vector<std::string> history(Simulation& simulation) {
  std::vector<std::string> record;
  for (bool more = true; more;) {
    more = simulation.advance();
    for (const double value : simulation.values()) record.push_back(exact_text(value));
  }
  for (const Result& result : simulation.results().values) {
    record.push_back(result.name + "=" + exact_text(result.value.value_or(not_a_number)));
  }
  for (const Warning& warning : simulation.results().warnings) record.push_back(warning.message);
  return record;
}

TEST(LibrarySimulation, StartsAtTheInitialValues) {
  const Simulation simulation(halving());
  EXPECT_EQ(simulation.status(), Status::not_started);
  EXPECT_EQ(simulation.time(), 0);
  EXPECT_THAT(simulation.columns(), ElementsAre("t", "x", "twice"));
  EXPECT_THAT(simulation.values(), ElementsAre(0, 8, 16));
  EXPECT_THAT([&] { simulation.value("twise"); }, throws(Error::Kind::misuse, "did you mean 'twice'"));
}

TEST(LibrarySimulation, AdvancesOneStepAtATimeUntilComplete) {
  Simulation simulation(halving());
  EXPECT_TRUE(simulation.advance());
  EXPECT_EQ(simulation.status(), Status::running);
  EXPECT_THAT(simulation.values(), ElementsAre(0.5, 4, 8));
  EXPECT_THAT([&] { simulation.results(); }, throws(Error::Kind::misuse, "until the run has ended"));
  EXPECT_TRUE(simulation.advance());
  for (int call = 0; call < 2; ++call) {
    EXPECT_FALSE(simulation.advance());
    EXPECT_EQ(simulation.status(), Status::complete);
    EXPECT_EQ(simulation.time(), 1.5);
    EXPECT_EQ(simulation.value("x"), 1);
  }
  EXPECT_EQ(simulation.results().at("final.x"), 1);
  EXPECT_EQ(simulation.results().stop_reason, "stop_time");
}

TEST(LibrarySimulation, IsEditedOnlyBeforeTheFirstStepOrAfterARestart) {
  Simulation simulation(halving());
  simulation.set("states.x", 16);
  EXPECT_EQ(simulation.value("x"), 16);
  simulation.advance();
  EXPECT_THAT([&] { simulation.set("k", 0); }, throws(Error::Kind::misuse, "restart()"));
  EXPECT_EQ(simulation.run().at("final.x"), 2);
  EXPECT_THAT([&] { simulation.set("k", 0); }, throws(Error::Kind::misuse, "restart()"));
  simulation.restart();
  EXPECT_EQ(simulation.status(), Status::not_started);
  simulation.set("k", -2);
  EXPECT_EQ(simulation.run().at("final.x"), 128);
}

TEST(LibrarySimulation, RecoversFromABadEdit) {
  Simulation simulation(halving());
  EXPECT_THAT([&] { simulation.set("kk", 1); }, throws(Error::Kind::invalid_input, "'kk'"));
  simulation.set("time.stop", "1 kg");
  EXPECT_THAT([&] { simulation.advance(); }, throws(Error::Kind::invalid_input, "time.stop"));
  EXPECT_EQ(simulation.status(), Status::not_started);
  simulation.set("time.stop", "500 ms");
  EXPECT_EQ(simulation.run().at("final.x"), 4);
}

TEST(LibrarySimulation, AFailedRunSaysWhyAndCanRestart) {
  Simulation simulation(halving());
  simulation.set("derivatives.x", "sqrt(0.25 - t)");
  EXPECT_THAT(simulation.run().error, HasSubstr("x"));
  EXPECT_EQ(simulation.status(), Status::failed);
  EXPECT_FALSE(simulation.advance());
  simulation.restart();
  EXPECT_EQ(simulation.value("x"), 8);
}

TEST(LibrarySimulation, CarriesOnAfterAMove) {
  Simulation first(halving());
  first.advance();
  Simulation second = std::move(first);
  EXPECT_EQ(second.run().at("final.x"), 1);
}

TEST(LibrarySimulation, EveryModelRestartsAsNew) {
  for (const ModelType& model : registry().models) {
    SCOPED_TRACE(model.declaration.name);
    Simulation fresh(sample_of(model));
    const std::vector<std::string> expected = history(fresh);
    EXPECT_EQ(fresh.status(), Status::complete);
    fresh.restart();
    EXPECT_EQ(history(fresh), expected);

    Simulation abandoned(sample_of(model));
    abandoned.advance();
    abandoned.restart();
    EXPECT_EQ(history(abandoned), expected);
  }
}

TEST(LibrarySimulation, EveryModelGivesTheSameResultsSteppedOrRunWhole) {
  for (const ModelType& model : registry().models) {
    Simulation stepped(sample_of(model));
    EXPECT_EQ(stepped.values().size(), stepped.columns().size()) << model.declaration.name;
    history(stepped);
    Simulation whole(sample_of(model));
    for (const Result& result : whole.run().values) {
      EXPECT_EQ(stepped.results().at(result.name), result.value) << model.declaration.name << " " << result.name;
    }
  }
}

TEST(LibraryScenario, CopiesAreIndependentAndAFailedEditChangesNothing) {
  const Scenario original = halving();
  Scenario copy = original;
  EXPECT_THROW(copy.set("output.at[0]", 1), Error);
  EXPECT_EQ(copy.json(), original.json());
  copy.set("k", 0);
  EXPECT_EQ(Simulation(Scenario::parse(copy.json())).run().at("final.x"), 8);
  EXPECT_EQ(Simulation(original).run().at("final.x"), 1);
}

}  // namespace
}  // namespace simrun::tests
