#include <fmt/core.h>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "models/equation_reading.hpp"
#include "observe/figures/figure.hpp"
#include "sim/model.hpp"

namespace simrun::models {
namespace {

/// The last axis points up. The drag coefficients are for each unit of mass.
struct Launch {
  Exprs position;
  Exprs velocity;
  Exprs wind;
  Exprs gravity;
  Expr linear_drag;
  Expr quadratic_drag;
};

struct ProjectileMotion {
  Exprs position;
  Exprs velocity;
};

Expr norm(std::span<const Expr> vector) {
  Expr size = abs(vector.front());
  for (std::size_t i = 1; i < vector.size(); ++i) size = hypot(i == 1 ? vector.front() : size, vector[i]);
  return size;
}

Exprs read_velocity(BuildContext& reader, const ConfigNode& section) {
  if (section["velocity"] && (section["speed"] || section["angle"]))
    section["velocity"].fail("does not go with 'speed' and 'angle'; remove one or the other");
  if (section["velocity"]) return reader.vector(section["velocity"]);
  if (!section["speed"] || !section["angle"]) section.fail("needs 'velocity', or both 'speed' and 'angle'");
  const Expr speed = reader.value_or_nan(section["speed"]);
  const Expr angle = reader.value_or_nan(section["angle"]);
  return {speed * cos(angle), speed * sin(angle)};
}

Launch read_launch(BuildContext& reader, const ConfigNode& section) {
  Launch launch;
  const Expr zero = reader.graph().constant(0);
  const Expr gravity = reader.value_or_nan(section["gravity"]);
  const Expr mass = reader.value_or_nan(section["mass"]);
  const auto drag = [&](const char* key) {
    return section["drag"][key] ? reader.value_or_nan(section["drag"][key]) / mass : zero;
  };
  launch.linear_drag = drag("linear");
  launch.quadratic_drag = drag("quadratic");
  launch.velocity = read_velocity(reader, section);
  const std::size_t size = launch.velocity.size();
  const auto vector = [&](const ConfigNode& entry) {
    const Exprs values = entry ? reader.vector(entry) : Exprs(size, zero);
    if (values.size() != size)
      entry.fail(fmt::format("has {} components, but the velocity has {}", values.size(), size));
    return values;
  };
  launch.position = vector(section["position"]);
  launch.wind = vector(section["wind"]);
  launch.gravity.assign(size, zero);
  launch.gravity.back() = -gravity;
  if (holds(launch.position.back() < 0))
    section["position"].fail(fmt::format("is below the ground, which is at {} = 0", axis_names[size - 1]));
  if (section["wind"] && launch.linear_drag.is(0) && launch.quadratic_drag.is(0))
    section["wind"].fail("acts only through 'drag', and there is none");
  return launch;
}

ProjectileMotion integrated(const Launch& launch, System& system) {
  ProjectileMotion motion;
  Exprs through_air;
  const std::size_t size = launch.velocity.size();
  for (std::size_t i = 0; i < size; ++i) motion.position.push_back(system.add_state(axis_names[i], launch.position[i]));
  for (std::size_t i = 0; i < size; ++i)
    motion.velocity.push_back(system.add_state(std::string("v") + axis_names[i], launch.velocity[i]));
  for (std::size_t i = 0; i < size; ++i) through_air.push_back(motion.velocity[i] - launch.wind[i]);
  const Expr resistance = launch.linear_drag + launch.quadratic_drag * norm(through_air);
  for (std::size_t i = 0; i < size; ++i) {
    system.set_derivative(motion.position[i], motion.velocity[i]);
    system.set_derivative(motion.velocity[i], launch.gravity[i] - resistance * through_air[i]);
  }
  return motion;
}

ProjectileMotion closed_form(const Launch& launch, Expr elapsed) {
  const Expr k = launch.linear_drag;
  const Expr z = k * elapsed;
  // `once` is the integral of exp(-k t), and `twice` is that of `once`. Their formulas lose digits where k t is small.
  Expr series = literal(1, z);
  for (int j = 13; j > 2; --j) series = 1 - z / j * series;
  const Expr small = z < 0.2;
  const Expr twice_if_small = elapsed * elapsed / 2 * series;
  const Expr once = select(small, elapsed - k * twice_if_small, (1 - exp(-z)) / k);
  const Expr twice = select(small, twice_if_small, (elapsed - once) / k);
  ProjectileMotion motion;
  for (std::size_t i = 0; i < launch.velocity.size(); ++i) {
    const Expr forcing = launch.gravity[i] + k * launch.wind[i];
    motion.position.push_back(launch.position[i] + launch.velocity[i] * once + forcing * twice);
    motion.velocity.push_back(launch.velocity[i] * exp(-z) + forcing * once);
  }
  return motion;
}

void finalize(FinalizeContext& ending) {
  if (ending.report.stop_reason == "ground") {
    ending.report.stop_reason = "finished";
    return;
  }
  for (const char* name : {"flight_time", "range", "impact_speed"}) ending[name] = not_a_number;
}

void declare_plane_figures(plot::FigureSet& figure_set) {
  figure_set.figures = {plot::path("Path", "x", "y"), plot::lines("Velocity", "t", {"vx", "vy"})};
}

void declare_space_figures(plot::FigureSet& figure_set) {
  figure_set.figures = {plot::path("Path from the side", "x", "z"), plot::path("Path from above", "x", "y"),
                        plot::lines("Position", "t", {"x", "y", "z"}),
                        plot::lines("Velocity", "t", {"vx", "vy", "vz"})};
}

std::unique_ptr<Model> read_projectile(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode section = scenario["model"];
  GraphModelBuilder model(reader, scenario, GraphModelBuilder::Time::ends_by_itself);
  const Launch launch = read_launch(reader, section);
  const bool exact = scenario["integrator"].form().name == "exact";
  if (exact && holds(0 < launch.quadratic_drag))
    section["drag"]["quadratic"].fail("has no closed form, so 'exact' cannot be used; choose auto");
  const Expr elapsed = model.system.time() - model.start_time;
  const ProjectileMotion motion = exact ? closed_form(launch, elapsed) : integrated(launch, model.system);
  model.system.events.push_back({.name = "ground", .guard = motion.position.back() < 0, .stops = true});

  Exprs travelled;
  const std::size_t size = motion.position.size();
  for (std::size_t i = 0; i < size; ++i)
    model.add_column(axis_names[i], with_dimension(motion.position[i], dimensions::length));
  for (std::size_t i = 0; i < size; ++i)
    model.add_column(std::string("v") + axis_names[i], with_dimension(motion.velocity[i], dimensions::speed));
  for (std::size_t i = 0; i + 1 < size; ++i) travelled.push_back(motion.position[i] - launch.position[i]);
  model.end_default_columns();
  model.add_result("flight_time", Measure::Kind::final_value, elapsed, dimensions::time);
  model.add_result("range", Measure::Kind::final_value, norm(travelled), dimensions::length);
  model.add_result("max_height", Measure::Kind::max, motion.position.back(), dimensions::length);
  model.add_result("impact_speed", Measure::Kind::final_value, norm(motion.velocity), dimensions::speed);
  model.finalize = finalize;
  model.declare_figures = size == 2 ? declare_plane_figures : declare_space_figures;
  return model.build();
}

FieldSchemas projectile_keys() {
  FieldSchemas drag{
      field::value("linear", dimensions::force / dimensions::speed, "The force for each unit of speed through the air.")
          .between(0),
      field::value("quadratic", dimensions::force / dimensions::speed.to_the(2),
                   "The force for each unit of that speed squared.")
          .between(0),
  };
  return {
      field::vector("velocity", dimensions::speed, 2, 3, "At launch. The last component is upward."),
      field::value("speed", dimensions::speed, "At launch; with 'angle', in place of 'velocity'.")
          .between(0)
          .with_sample(R"("20 m/s")"),
      field::angle("angle", "Above the horizontal.").with_sample(R"("45 deg")"),
      field::vector("position", dimensions::length, 2, 3, "At launch; by default the origin, on the ground."),
      gravity_field(),
      field::value("mass", dimensions::mass, "It matters only with drag.").positive().with_default(1),
      field::object("drag", std::move(drag), "The air's resistance."),
      field::vector("wind", dimensions::speed, 2, 3, "The velocity of the air."),
  };
}

}  // namespace

ModelType projectile_model() {
  return {field::object("projectile", projectile_keys,
                        "A thrown point mass, with drag and wind, until it reaches the ground."),
          read_projectile};
}

}  // namespace simrun::models
