// The simrun command with one more model: a pendulum that strikes a wall at the bottom of its swing.

#include <cstdio>
#include <simrun/command_line.hpp>
#include <simrun/model.hpp>

namespace {

simrun::ModelDefinition pendulum() {
  using simrun::ParameterRange;
  simrun::ModelDefinition model("pendulum", "A pendulum that strikes a wall at the bottom of its swing.");
  const auto length = model.parameter("length", "1 m", "Of the rod.", ParameterRange::positive());
  const auto gravity = model.parameter("gravity", "9.80665 m/s^2", "Downward.", ParameterRange::positive());
  const auto release = model.parameter("release", "60 deg", "The angle at the start.", {0, 3.14});
  const auto restitution = model.parameter("restitution", 0.8, "The share of its speed that it keeps.", {0, 1});

  const auto angle = model.state("angle", release);
  const auto rate = model.state("rate", model.constant("0 rad/s"));
  model.derivative(angle, rate);
  model.derivative(rate, -gravity / length * sin(angle));
  model.when("strike", angle < 0, {.set = {{rate, -restitution * rate}}});

  model.column("height", length * (1 - cos(angle)));
  model.result("top_speed", simrun::Statistic::max, length * abs(rate));
  return model;
}

}  // namespace

int main(int argc, char** argv) try {
  simrun::register_model(pendulum());
  return simrun::run_command_line(argc, argv);
} catch (const simrun::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
