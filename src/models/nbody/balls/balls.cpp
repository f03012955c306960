#include <algorithm>

#include "models/nbody/balls/ball_motion.hpp"
#include "models/nbody/common/body_model.hpp"
#include "ode/methods.hpp"
#include "sim/integrator_options.hpp"
#include "sim/model.hpp"

namespace simrun::models {
namespace {

FieldSchemas model_keys() {
  return world_fields() +
         FieldSchemas{
             field::choice("collision", {"elastic", "exchange"},
                           "An impulse along the line of centres, or the classroom rule that whole velocities swap.")
                 .with_default("elastic"),
             field::value("restitution", dimensions::none, "The share of their closing speed at which things part.")
                 .between(0, 1)
                 .with_default(1),
             field::value("rest_speed", dimensions::speed,
                          "Balls that a field presses together keep parting at this speed, until they sleep.")
                 .positive(),
         };
}

/// With a constant acceleration, every method of order two or more is exact between collisions.
double acceleration_weight(const std::string& method) {
  if (method == "euler" || method == "euler_maruyama" || method == "milstein") return 0;
  return method == "semi_implicit_euler" || method == "backward_euler" ? 1 : 0.5;
}

std::optional<FixedSteps> read_steps(BuildContext& reader, const ConfigNode& integrator, const TimeSpan& span) {
  const Method& method = *std::ranges::find(methods(), integrator.form().name, &Method::name);
  if (method.kind == Method::Kind::fixed_step) {
    System flight{reader.shared_graph};
    const Expr position = flight.add_state("x", reader.graph().constant(0));
    flight.set_derivative(position, flight.add_state("v", reader.graph().constant(0)));
    return FixedSteps{method.name, read_integrator(reader, integrator, flight, span).step,
                      acceleration_weight(method.name)};
  }
  if (method.kind == Method::Kind::adaptive && method.name != "auto") {
    integrator.fail("balls move exactly between collisions, so " + method.name +
                    " has no error to control; remove the integrator, or choose one with a fixed step");
  }
  refuse_integrator(integrator, "balls", {"events", "exact"});
  return std::nullopt;
}

void check_rules(const ConfigNode& scenario, const World& world, const BallRules& rules, bool has_steps) {
  const ConfigNode model = scenario["model"];
  const bool has_obstacles =
      !walls_of(world).empty() || !world.obstacles.empty() || std::ranges::any_of(world.bodies, &Body::fixed);
  if (rules.restitution < 1 && rules.exchanges && !has_obstacles)
    model["restitution"].fail("would be ignored: with exchange it applies only at walls and fixed balls; remove it");
  if (rules.restitution < 1 && world.span.direction() < 0)
    scenario["time"]["stop"].fail("is before time.start, and balls that lose energy run only forward");
  if (rules.rest_speed && has_steps) model["rest_speed"].fail("would be ignored with a fixed step; remove it");
}

std::unique_ptr<Model> read(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode model = scenario["model"];
  BallRules rules;
  reader.diagnostics.attempt([&] { rules.exchanges = model["collision"].text() == "exchange"; });
  reader.diagnostics.attempt([&] { rules.restitution = reader.number(model["restitution"]); });
  if (model["rest_speed"]) reader.diagnostics.attempt([&] { rules.rest_speed = reader.number(model["rest_speed"]); });
  const std::shared_ptr<const World> world = read_world(reader, scenario, Hardness::hard);
  std::optional<FixedSteps> steps;
  reader.diagnostics.attempt([&] { steps = read_steps(reader, scenario["integrator"], world->span); });
  reader.diagnostics.attempt([&] { check_rules(scenario, *world, rules, steps.has_value()); });

  BodyModelSpec spec;
  spec.start = [rules, steps](const World& its_world, const std::vector<BodyState>& start, const RunSetup& setup) {
    return steps ? start_time_stepped(its_world, rules, *steps, start, setup)
                 : start_event_driven(its_world, rules, start, setup);
  };
  spec.results = BallMotion::result_names(world->dimensions);
  spec.columns = BallMotion::column_names();
  spec.event_log = BallMotion::event_log_headings();
  spec.has_fixed_steps = steps.has_value();
  return build_body_model(reader, scenario, world, std::move(spec));
}

}  // namespace

ModelType balls_model() {
  return {field::object("balls", model_keys, "Hard discs or spheres that collide, in walls or a periodic box."), read,
          "120"};
}

}  // namespace simrun::models
