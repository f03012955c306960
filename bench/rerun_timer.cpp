// rerun_timer SCENARIO PATH FROM TO COUNT RESULT
// Times many runs through the library, each with another value at PATH, and reading the scenario too.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <vector>

#include "simrun/simulation.hpp"
#include "timing.hpp"

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const double from = std::stod(words.at(3));
  const double to = std::stod(words.at(4));
  const int count = std::stoi(words.at(5));
  double min = HUGE_VAL;
  const double seconds = bench::seconds_for([&] {
    simrun::Simulation simulation(simrun::Scenario::load(words.at(1)));
    for (int i = 0; i < count; ++i) {
      simulation.restart();
      simulation.set(words.at(2), from + (to - from) * i / (count - 1));
      min = std::min(min, simulation.run().at(words.at(6)).value_or(-HUGE_VAL));
    }
  });
  bench::report(seconds, 0, std::array{min});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
