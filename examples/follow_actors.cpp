// Drives two cars past each other from a program: a step at a time, with an observer, and again after an edit.

#include <cmath>
#include <cstdio>
#include <simrun/simulation.hpp>

namespace {

constexpr const char* two_cars = R"({
  "model": {
    "type": "actors",
    "frame": "local",
    "actors": [
      {"name": "east", "waypoints": [[0, 0], [200, 0]], "speed": 10, "step": 0.4},
      {"name": "west", "waypoints": [[200, 10], [0, 10]], "speed": 10, "step": 0.5}
    ],
    "analyses": [{"name": "gap", "type": "distance", "between": ["east", "west"]}]
  }
})";

void print_positions(const simrun::Simulation& cars) {
  std::printf("t = %5.2f s   east at x = %5.1f m   west at x = %5.1f m   gap %5.1f m\n", cars.time(),
              cars.value("east.x"), cars.value("west.x"), cars.value("gap"));
}

void print_closest_approach(const simrun::Results& results) {
  std::printf("closest: %.2f m at t = %.2f s\n\n", results.at("gap.min").value_or(NAN),
              results.at("gap.min_time").value_or(NAN));
}

}  // namespace

int main() try {
  simrun::Simulation cars(simrun::Scenario::parse(two_cars));

  // Each advance goes to the next time at which either car is due.
  do {
    print_positions(cars);
  } while (cars.time() < 2 && cars.advance());

  // An observer can join at any time, and is told of every step from then on.
  const auto watcher = cars.attach([](const simrun::Simulation& now) {
    if (now.value("gap") < 20) print_positions(now);
  });
  print_closest_approach(cars.run());

  // The closest approach is found between the steps, so it needs no step to fall on it.
  cars.detach(watcher);
  cars.restart();
  cars.set("actors[1].speed", "72 km/h");
  print_closest_approach(cars.run());
  return cars.status() == simrun::Status::complete ? 0 : 1;
} catch (const simrun::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
