#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "api/registry.hpp"
#include "core/text.hpp"
#include "simrun/simulation.hpp"
#include "support/scenarios.hpp"

namespace simrun::tests {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Scenario sawtooth() {
  return Scenario::parse(R"({
    "parameters": {"rate": 2},
    "model": {"type": "equations", "states": {"x": 0}, "derivatives": {"x": "rate"},
              "events": [{"name": "drop", "at": 1.5, "set": {"x": 0}}]},
    "integrator": {"method": "euler", "step": 0.5},
    "time": {"stop": 3},
    "output": {"every": 1}
  })");
}

template <class Action>
std::string misuse_in(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind() == Error::Kind::misuse ? error.what() : "another kind of error";
  }
  return "no error";
}

TEST(LibraryOutput, GivesEachElementOfALargeArray) {
  Simulation simulation(Scenario::parse(R"j({
    "parameters": {"rate": 2},
    "model": {"type": "equations", "states": {"x[i=1..3000]": "i", "y": 7}, "define": {"twice[i=1..3000]": "2*x[i]"},
              "derivatives": {"x[i=1..3000]": "rate", "y": 0}},
    "integrator": {"method": "euler", "step": 0.5},
    "time": {"stop": 1}
  })j"));
  simulation.record_table();
  EXPECT_EQ(simulation.value("twice[9]"), 18);
  simulation.advance();
  EXPECT_EQ(simulation.value("x[1500]"), 1501);
  EXPECT_EQ(simulation.value("y"), 7);
  ASSERT_EQ(simulation.columns().size(), 6002);
  EXPECT_EQ(simulation.columns()[3003], "twice[2]");
  EXPECT_EQ(simulation.values().at(3003), 6);
  EXPECT_THAT(misuse_in([&] { simulation.value("x[3001]"); }), HasSubstr("no column 'x[3001]'"));
  EXPECT_EQ(simulation.run().values.size(), 6002);
  EXPECT_THAT(simulation.table().at("x[40]").values, ElementsAre(40, 41, 42));
  simulation.restart();
  simulation.set("rate", 4);
  EXPECT_EQ(simulation.run().at("final.twice[77]"), 162);
}

TEST(LibraryOutput, GivesTheTableAndTheEventLogByRowAndByColumn) {
  Simulation simulation(sawtooth());
  std::vector<double> rows;
  std::vector<std::string> events;
  simulation.on_row([&](const OutputRow& row) { rows.push_back(row.at("x")); });
  simulation.on_event([&](const OutputRow& row) { events.push_back(row.text[1]); });
  simulation.record_table();
  simulation.record_events();
  simulation.run();
  EXPECT_THAT(rows, ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(events, ElementsAre("drop"));
  simulation.restart();
  EXPECT_EQ(simulation.table().row_count(), 0);
  simulation.set("rate", 4);
  simulation.run();
  EXPECT_THAT(simulation.table().at("t").values, ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(simulation.table().at("x").values, ElementsAre(0, 4, 2, 6));
  EXPECT_THAT(simulation.events().at("event").text, ElementsAre("drop"));
  EXPECT_THAT(simulation.events().at("x.before").values, ElementsAre(6));
  EXPECT_THAT(simulation.summary_json(), HasSubstr(R"("final.x": 6)"));
}

TEST(LibraryOutput, KeepsTheTextOfEachMemberOfAStudy) {
  Scenario scenario = sawtooth();
  scenario.set("study", R"({"sweep": {"rate": [1, -1, -2]}})");
  scenario.set("integrator.step", "0.5*rate");
  Simulation simulation(scenario);
  simulation.record_table();
  simulation.run();
  EXPECT_THAT(simulation.table().at("status").text, ElementsAre("complete", "failed", "failed"));
  EXPECT_THAT(simulation.table().at("reason").text, ElementsAre("", HasSubstr("is -0.5"), HasSubstr("is -1")));
}

TEST(LibraryOutput, RefusesMisuse) {
  Simulation simulation(sawtooth());
  EXPECT_THAT(misuse_in([&] { simulation.table(); }), HasSubstr("record_table()"));
  EXPECT_THAT(misuse_in([&] { simulation.events(); }), HasSubstr("record_events()"));
  EXPECT_THAT(misuse_in([&] { simulation.summary_json(); }), HasSubstr("until the run has ended"));
  EXPECT_THAT(misuse_in([&] { simulation.advance_to(not_a_number); }), HasSubstr("NaN"));
  simulation.record_table();
  EXPECT_THAT(misuse_in([&] { simulation.table().at("y"); }), HasSubstr("no column 'y'"));
  simulation.on_row([&](const OutputRow& /*row*/) { simulation.restart(); });
  EXPECT_THAT(misuse_in([&] { simulation.run(); }), HasSubstr("inside a step"));
  EXPECT_EQ(simulation.status(), Status::cancelled);
  EXPECT_THAT(misuse_in([&] { simulation.record_events(); }), HasSubstr("restart()"));
  simulation.restart();
  simulation.on_row(nullptr);
  EXPECT_EQ(simulation.run().at("final.x"), 3);
}

TEST(LibraryAdvanceTo, StopsAtTheFirstStepThatReachesTheTime) {
  Simulation simulation(sawtooth());
  EXPECT_TRUE(simulation.advance_to(1));
  EXPECT_THAT(simulation.values(), ElementsAre(1, 2));
  EXPECT_TRUE(simulation.advance_to(1.7));
  EXPECT_TRUE(simulation.advance_to(1.9));
  EXPECT_EQ(simulation.time(), 2);
  EXPECT_FALSE(simulation.advance_to(infinity));
  EXPECT_EQ(simulation.results().at("final.x"), 3);
  simulation.restart();
  simulation.set("time.stop", -3);
  EXPECT_TRUE(simulation.advance_to(-1));
  EXPECT_THAT(simulation.values(), ElementsAre(-1, -2));
}

TEST(LibraryCancel, EndsAnEndlessRunOrStudyFromAnotherThread) {
  for (const bool is_study : {false, true}) {
    Scenario scenario = sawtooth();
    scenario.set("integrator.max_steps", 1e14);
    scenario.set("time.stop", 1e13);
    scenario.set("output", "null");
    if (is_study) scenario.set("study", R"({"sweep": {"rate": [1, 2]}})");
    Simulation simulation(scenario);
    std::thread other([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      simulation.cancel();
    });
    simulation.run();
    other.join();
    EXPECT_EQ(simulation.status(), Status::cancelled);
    EXPECT_FALSE(simulation.advance());
    EXPECT_THAT(simulation.summary_json(), HasSubstr("interrupted"));
    simulation.restart();
    simulation.set("time.stop", 1);
    simulation.run();
    EXPECT_EQ(simulation.status(), Status::complete);
  }
}

TEST(LibraryCancel, BeforeTheFirstStepHoldsForEveryModel) {
  for (const ModelType& model : registry().models) {
    Simulation simulation(sample_of(model));
    simulation.cancel();
    EXPECT_FALSE(simulation.advance());
    EXPECT_EQ(simulation.status(), Status::cancelled) << model.declaration.name;
  }
}

/// The summary, or the message with which the scenario is refused.
template <class Run>
std::string outcome_of(const Run& run) {
  try {
    return run();
  } catch (const Error& error) {
    return error.what();
  }
}

/// Makes each edit, PATH=VALUE, to one simulation in turn, and expects of it what a fresh one gives.
void expect_as_fresh(Scenario edited, const std::vector<std::string>& edits) {
  const auto summary = [](Simulation& simulation) {
    simulation.run();
    return simulation.summary_json();
  };
  Simulation reused(edited);
  for (const std::string& edit : edits) {
    const std::string path = edit.substr(0, edit.find('='));
    const std::string value = edit.substr(path.size() + 1);
    reused.restart();
    reused.set(path, value);
    edited.set(path, value);
    EXPECT_EQ(reused.scenario().json(), edited.json());
    const std::string expected = outcome_of([&] {
      Simulation fresh(edited);
      return summary(fresh);
    });
    EXPECT_EQ(outcome_of([&] { return summary(reused); }), expected) << edit;
  }
}

TEST(LibraryRerun, DoesNotReadAgainForARunTimeValue) {
  const std::filesystem::path file = testing::TempDir() + "rerun_input.csv";
  std::ofstream(file) << "t,u\n0,1\n1,1\n";
  Simulation simulation(Scenario::parse(R"({"parameters": {"gain": 1}, "time": {"stop": 1},
    "model": {"type": "equations", "states": {"x": "0 cm"}, "derivatives": {"x": "gain*u"},
              "inputs": {"u": {"file": ")" +
                                        file.string() + R"("}}}})"));
  std::filesystem::remove(file);
  const Scenario original = simulation.scenario();
  for (const double gain : {2.0, -3.0, 0.0}) {
    simulation.restart();
    simulation.set(gain > 0 ? "gain" : "parameters.gain", gain);
    simulation.set("states.x", "50 cm");
    EXPECT_NEAR(simulation.run().at("final.x").value_or(9), 0.5 + gain, 1e-12);
  }
  EXPECT_THAT(original.json(), HasSubstr(R"("gain": 1)"));
  simulation.restart();
  simulation.set("time.stop", 2);
  EXPECT_THAT(outcome_of([&] { return simulation.run().error; }), HasSubstr("rerun_input.csv"));
}

TEST(LibraryRerun, AgreesWithReadingAgainWhateverTheEdit) {
  const Scenario edited = Scenario::parse(R"({
    "parameters": {"N": 2, "k": "1 1/s", "w": [1, 2, 3, 4], "idle": 1, "lag": 0.5, "limit": 5},
    "model": {"type": "equations", "states": {"x[i=0..N-1]": "w[i]"}, "derivatives": {"x[i=0..N-1]": "-delay(x[i], lag)*k"}},
    "time": {"stop": 1},
    "measure": {"scaled": {"formula": "k*w[0]"}},
    "expect": {"scaled": {"max": "limit"}}
  })");
  expect_as_fresh(edited, {"k=2 1/s",
                           "k=3",
                           "k=4",
                           "w[0]=2",
                           "w[0]=3",
                           "N=3",
                           "N=2.5",
                           "N=2",
                           "limit=20",
                           "lag=0.25",
                           "lag=-1",
                           "lag=0",
                           "k=6 1/min",
                           "k=7 1/min",
                           "k=5",
                           "seed=3",
                           "seed=4",
                           "integrator.rtol=1e-4",
                           "integrator.rtol=1e-5",
                           "idle=2"});
}

TEST(LibraryRerun, ChecksRangesDecisionsAndWarningsAgain) {
  const Scenario edited = Scenario::parse(R"({"parameters": {"a": 0.5},
    "model": {"type": "projectile", "speed": 10, "angle": "a", "position": [0, 1], "mass": 1}})");
  expect_as_fresh(edited, {"a=0.6", "a=45", "a=46", "a=1", "mass=0", "mass=2", "position[1]=-1", "position[1]=2",
                           "gravity=3", "gravity=4", "speed=nan", "speed=5"});
}

TEST(LibraryRerun, AgreesWithReadingAgainForEveryValueOfEveryModel) {
  for (const ModelType& model : registry().models) {
    Scenario sample = sample_of(model);
    if (model.declaration.name == "balls" || model.declaration.name == "particles") sample.set("time.stop", 1);
    const CompiledScenario compiled(Document::parse(sample.json(), "new.json", registry().schema), registry());
    for (const FieldValue& value : compiled.values) {
      if (!value.handle || !value.path.starts_with("model.")) continue;
      Scenario edited = sample;
      edited.set(value.path, value.term.expr.declared_value());
      edited = Scenario::parse(edited.json());
      expect_as_fresh(edited, {value.path + "=" + exact_text(0.9 * value.term.expr.declared_value() + 1e-6)});
    }
  }
}

}  // namespace
}  // namespace simrun::tests
