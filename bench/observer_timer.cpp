// observer_timer SCENARIO COLUMN...
// Times a scenario through the library, with an observer that reads every column at every step.

#include <cstdio>
#include <vector>

#include "simrun/simulation.hpp"
#include "timing.hpp"

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  simrun::Simulation simulation(simrun::Scenario::load(words.at(1)));
  std::vector<double> seen;
  simulation.attach([&](const simrun::Simulation& now) { seen = now.values(); });
  const double seconds = bench::best_seconds([&] {
    simulation.restart();
    simulation.run();
  });
  std::vector<double> answer;
  for (std::size_t i = 2; i < words.size(); ++i) answer.push_back(simulation.value(words[i]));
  bench::report(seconds, 0, answer);
  return simulation.status() == simrun::Status::complete ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
