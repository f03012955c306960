// Uses all that the headers of version 0.1.0 offer. Never edit it: if it stops compiling or passing, so have users'
// programs.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <simrun/error.hpp>
#include <simrun/results.hpp>
#include <simrun/scenario.hpp>
#include <simrun/simulation.hpp>
#include <utility>

namespace {

constexpr const char* halving = R"({
  "parameters": {"k": 1},
  "model": {"type": "equations", "states": {"x": "8 m"}, "derivatives": {"x": "-k*x"}},
  "integrator": {"method": "euler", "step": 0.5},
  "time": {"stop": 1.5},
  "expect": {"final.x": {"max": 2}}
})";

void require(bool holds, const char* what) {
  if (!holds) throw simrun::Error(simrun::Error::Kind::failed, what);
}

template <class Action>
bool throws(simrun::Error::Kind kind, const Action& action) {
  try {
    action();
  } catch (const simrun::Error& error) {
    return error.kind() == kind;
  }
  return false;
}

simrun::Scenario saved_and_loaded(const simrun::Scenario& scenario) {
  const auto path =
      std::filesystem::temp_directory_path() / ("simrun" + std::to_string(std::random_device()()) + ".json");
  std::ofstream(path) << scenario.json();
  simrun::Scenario loaded = simrun::Scenario::load(path.string());
  std::filesystem::remove(path);
  return loaded;
}

void step_and_observe(simrun::Simulation& simulation) {
  std::vector<double> seen;
  const simrun::Simulation::Observer observer = [&](const simrun::Simulation& now) { seen.push_back(now.value("x")); };
  const simrun::Simulation::ObserverId id = simulation.attach(observer);
  require(simulation.status() == simrun::Status::not_started, "the status before a step");
  require(simulation.columns() == std::vector<std::string>{"t", "x"}, "the columns");
  require(simulation.advance() && simulation.status() == simrun::Status::running, "the first step");
  require(simulation.time() == 0.5 && simulation.values() == std::vector<double>{0.5, 4}, "the values after a step");
  require(throws(simrun::Error::Kind::misuse, [&] { simulation.results(); }), "results too soon");
  simulation.run();
  require(seen == std::vector<double>{4, 2, 1} && simulation.detach(id), "the observer");
}

void read_results(const simrun::Results& results) {
  const auto& [stop_reason, error, values, warnings, checks, notes] = results;
  require(stop_reason == "stop_time" && error.empty() && warnings.empty() && notes.empty(), "how the run ended");
  const auto& [name, value, unit] = values.at(1);
  require(name == "final.x" && value == 1.0 && unit == "m" && results.at("final.x") == 1.0, "a result");
  const auto& [checked, passed, verdict] = checks.at(0);
  require(checked == "final.x" && passed && !verdict.empty() && results.checks_passed(), "a check");
}

void edit_and_run_again(simrun::Simulation simulation) {
  const simrun::Scenario before = simulation.scenario();
  simulation.restart();
  simulation.set("k", -2.0);
  simulation.set("time.stop", "500 ms");
  require(simulation.run().at("final.x") == 16.0 && !simulation.results().checks_passed(), "an edited run");
  require(simulation.scenario().json() != before.json(), "the edited scenario");
  simulation.restart();
  simulation.set("time.stop", 1.5);
  const auto& [code, message] = simulation.run().warnings.at(0);
  require(code == "bare_number" && !message.empty(), "a warning");
  simulation.restart();
  simulation.set("derivatives.x", "k*sqrt(0.25 - t/1[s])");
  require(!simulation.run().error.empty() && simulation.status() == simrun::Status::failed, "a failed run");
}

}  // namespace

int main() try {
  simrun::Scenario scenario = simrun::Scenario::parse(halving, "halving.json");
  scenario.set("k", 1.0);
  scenario.set("title", "Halving");
  simrun::Simulation simulation(saved_and_loaded(scenario));
  step_and_observe(simulation);
  require(simulation.status() == simrun::Status::complete, "the status at the end");
  read_results(simulation.results());
  edit_and_run_again(std::move(simulation));
  require(throws(simrun::Error::Kind::invalid_input, [] { simrun::Scenario::parse("{"); }), "bad JSON");
  return 0;
} catch (const std::exception& error) {
  std::cerr << "wrong: " << error.what() << '\n';
  return 1;
}
