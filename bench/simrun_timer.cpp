// simrun_timer SCENARIO [PATH VALUE]...
// Times a scenario through the library. What the first run takes beyond the later ones is reading and compiling.

#include <cstdio>
#include <memory>
#include <vector>

#include "simrun/simulation.hpp"
#include "timing.hpp"

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  std::unique_ptr<simrun::Simulation> simulation;
  const double first = bench::seconds_for([&] {
    simrun::Scenario scenario = simrun::Scenario::load(words.at(1));
    for (std::size_t i = 2; i < words.size(); i += 2) scenario.set(words[i], words.at(i + 1));
    simulation = std::make_unique<simrun::Simulation>(scenario);
    simulation->run();
  });
  const double again = bench::best_seconds([&] {
    simulation->restart();
    simulation->run();
  });
  std::vector<double> answer = simulation->values();
  answer.erase(answer.begin());
  bench::report(again, std::max(0.0, first - again), answer);
  return simulation->status() == simrun::Status::complete ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
