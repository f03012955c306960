#include <cmath>
#include <iostream>
#include <numbers>
#include <simrun/simulation.hpp>

int main() {
  try {
    simrun::Simulation decay(simrun::Scenario::parse(
        R"({"model": {"type": "equations", "states": {"y": 1}, "derivatives": {"y": "-y"}}, "time": {"stop": 1}})"));
    const double y = decay.run().at("final.y").value_or(0);
    std::cout << "y(1) = " << y << '\n';
    return std::abs(y - 1 / std::numbers::e) < 1e-7 ? 0 : 1;
  } catch (const simrun::Error& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
