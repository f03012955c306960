#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "models/derby/figures.hpp"
#include "models/derby/physics.hpp"
#include "models/equation_reading.hpp"
#include "sim/model.hpp"

namespace simrun::models {
namespace derby {
namespace {

using Kind = Measure::Kind;
using TypedExprs = std::vector<const PhysicsTerm*>;

constexpr double friction_smoothing = 0.001;  // m/s
/// The smoothed friction lets a stalled car creep for ever, at up to a few times the smoothing speed.
constexpr double stall_speed = 5 * friction_smoothing;

FieldSchema physics_field() {
  FieldSchemas keys{field::choice("preset", {"full", "simple"},
                                  "Which terms are on unless named: all, or only gravity and translation.")
                        .with_default("full")};
  for (const PhysicsTerm& term : physics_terms()) keys.push_back(field::boolean(term.name, term.help));
  return field::object("physics", std::move(keys),
                       R"("full", "simple", or terms switched on and off, as in {"drag": false}.)")
      .with_shorthand("preset")
      .with_default("full");
}

TypedExprs read_physics(const ConfigNode& entry, const Car& car) {
  TypedExprs terms;
  const bool full = entry["preset"].text() == "full";
  for (const PhysicsTerm& term : physics_terms()) {
    if (entry[term.name] ? entry[term.name].boolean() : full || term.is_simple) terms.push_back(&term);
  }
  const auto is_on = [&](std::string_view name) { return std::ranges::count(terms, name, &PhysicsTerm::name) > 0; };
  const Expr wheel_inertia = car.axles[rear].wheel_inertia + car.axles[front].wheel_inertia;
  if (!is_on("translation") && (!is_on("wheel_spin") || holds(equals(wheel_inertia, 0)))) {
    entry.fail("leaves the car no inertia; switch on translation, or wheel_spin with some wheel inertia");
  }
  return terms;
}

void check_fit(const ConfigNode& section, const Track& track, const Car& car) {
  const double tightest = 1 / track.shape.greatest_curvature;
  const Expr wheel = max(car.axles[rear].wheel_radius, car.axles[front].wheel_radius);
  if (holds(max(car.wheelbase, 4 * wheel) <= tightest)) return;
  section["track"].fail(
      fmt::format("bends with a radius of {} m, too tight for this car: it must be at least car.wheelbase, and four "
                  "times each wheel_radius",
                  rounded_text(tightest, 3)));
}

/// Adds a column and a result for each term's energy, and returns their total.
Expr add_energies(GraphModelBuilder& model, const CarState& now, const TypedExprs& terms, const Unknowns& unknowns) {
  Expr total = literal(0, now.speed);
  for (const PhysicsTerm& term : physics_terms()) {
    const std::string name = std::string("energy.") + term.name;
    Expr energy = literal(0, now.speed);
    if (std::ranges::count(terms, &term) > 0 && term.stored_energy != nullptr) {
      energy = term.stored_energy(now);
    } else if (std::ranges::count(terms, &term) > 0) {
      energy = model.system.add_state(name, energy);
      model.system.set_derivative(energy, -term.work(now, now.pose.rolling()).given(unknowns) * now.speed);
    }
    model.add_column(name, with_dimension(energy, dimensions::energy));
    model.add_result(name, Kind::final_value, energy, dimensions::energy);
    total += energy;
  }
  return total;
}

void add_motion(GraphModelBuilder& model, const CarState& now, Expr s, const Unknowns& unknowns) {
  const CarPose& pose = now.pose;
  const Vector& path = pose.rolling().cg;
  const Expr path_ratio = sqrt(dot(path, path));
  const Expr speed = path_ratio * now.speed;
  const Expr acceleration = path_ratio * unknowns[0] + dot(path, pose.curving.cg) / path_ratio * now.speed * now.speed;
  model.add_column("s", with_dimension(s, dimensions::length));
  model.add_column("x", with_dimension(pose.cg.x, dimensions::length));
  model.add_column("y", with_dimension(pose.cg.y, dimensions::length));
  model.add_column("pitch", with_dimension(atan2(pose.heading.y, pose.heading.x), dimensions::none));
  model.add_column("speed", with_dimension(speed, dimensions::speed));
  model.add_column("acceleration", with_dimension(acceleration, dimensions::acceleration));
  model.add_result("finish_time", Kind::final_value, model.system.time() - model.start_time, dimensions::time);
  model.add_result("finish_speed", Kind::final_value, speed, dimensions::speed);
  model.add_result("max_speed", Kind::max, speed, dimensions::speed);
  for (const std::size_t axle : {rear, front}) {
    const std::string name = std::string("normal_force.") + axle_names[axle];
    model.add_column(name, with_dimension(unknowns[1 + axle], dimensions::force));
    model.add_result("min_" + name, Kind::min, unknowns[1 + axle], dimensions::force);
  }
}

void add_track_results(GraphModelBuilder& model, const Track& track) {
  model.add_result("track.length", Kind::final_value, literal(track.shape.last() - track.shape.first(), track.start),
                   dimensions::length);
  model.add_result("track.racing_distance", Kind::final_value, track.finish - track.start, dimensions::length);
  model.add_result("track.ramp_angle", Kind::final_value, track.ramp_angle, dimensions::none);
  model.add_result("track.start_height", Kind::final_value, track.at(track.start).position.y, dimensions::length);
}

void finalize(FinalizeContext& ending) {
  RunResults& report = ending.report;
  for (const char* axle : axle_names) {
    const std::string name = std::string("min_normal_force.") + axle;
    if (!(ending[name] < 0)) continue;
    const ExtremumState& worst = ending.moments.at(name);
    report.warnings.push_back({"lift_off", fmt::format("the {} wheels would lift off, so the result is not physical: "
                                                       "their normal force falls to {} N at s = {} m, t = {} s",
                                                       axle, rounded_text(ending[name], 4),
                                                       rounded_text(worst.state[0], 4), rounded_text(worst.time, 4))});
  }
  if (report.stop_reason != "finish") {
    ending["finish_time"] = ending["finish_speed"] = not_a_number;
    report.warnings.push_back(
        {"did_not_finish", fmt::format("{} at s = {} m, t = {} s, short of the finish",
                                       report.stop_reason == "stall" ? "the car stalled" : "time ran out",
                                       rounded_text(ending.last.state[0], 4), rounded_text(ending.last.time, 4))});
  }
  if (report.stop_reason != "stop_time") report.stop_reason = "finished";
}

std::unique_ptr<Model> read(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode section = scenario["model"];
  GraphModelBuilder model(reader, scenario, GraphModelBuilder::Time::ends_by_itself);
  const Expr gravity = reader.value_or_nan(section["gravity"]);
  const Expr air_density = reader.value_or_nan(section["air_density"]);
  const Car car = read_car(reader, section["car"]);
  TypedExprs terms;
  reader.diagnostics.attempt([&] { terms = read_physics(section["physics"], car); });
  const Track track = read_track(reader, section["track"]);
  if (reader.diagnostics.empty()) check_fit(section, track, car);

  System& system = model.system;
  const Expr zero = reader.graph().constant(0);
  const Expr s = system.add_state("s", track.start - car.front_offset);
  const Expr speed = system.add_state("s_rate", zero);
  const CarPose pose = pose_at(track, car, s);
  const CarState now{car, pose, speed, tanh(speed / friction_smoothing), gravity, air_density};
  const Unknowns unknowns = solve_motion(now, terms);
  system.set_derivative(s, speed);
  system.set_derivative(speed, unknowns[0]);

  const Expr pull_from_rest = solve_motion({car, pose, zero, literal(1, zero), gravity, air_density}, terms)[0];
  const Expr stalled = both(both(speed < stall_speed, pull_from_rest <= 0), model.start_time < system.time());
  system.events.push_back({.name = "finish", .guard = track.at(track.finish).position.x <= pose.nose.x, .stops = true});
  system.events.push_back({.name = "stall", .guard = stalled, .stops = true});

  add_motion(model, now, s, unknowns);
  add_track_results(model, track);
  const Expr energy = add_energies(model, now, terms, unknowns);
  Exprs start;
  for (const System::State& state : system.states) start.push_back(state.initial);
  const Expr first_energy = substitute(tape_of(energy), {std::span<const Expr>(), start}).front();
  // The states after the motion's two are the losses, which are parts of that energy.
  for (System::State& loss : std::span(system.states).subspan(2)) loss.nominal = first_energy;
  model.add_result("energy_drift", Kind::final_value, nan_fallback((energy - first_energy) / abs(first_energy), 0),
                   dimensions::none);
  model.end_default_columns();
  model.add_column("vx", with_dimension(pose.rolling().cg.x * speed, dimensions::speed));
  model.add_column("vy", with_dimension(pose.rolling().cg.y * speed, dimensions::speed));
  model.finalize = finalize;
  Race race{track.shape, track.start.specialize(), track.finish.specialize(), car, pose, {}};
  for (const PhysicsTerm* term : terms) race.energy_columns.push_back(std::string("energy.") + term->name);
  model.declare_figures = [kept = std::move(race)](plot::FigureSet& figure_set) { declare_figures(kept, figure_set); };
  return model.build();
}

FieldSchemas model_keys() {
  FieldSchemas keys;
  keys.push_back(track_field());
  keys.push_back(car_field());
  keys.push_back(physics_field());
  keys.push_back(gravity_field());
  keys.push_back(
      field::value("air_density", dimensions::mass / dimensions::volume, "For the drag.").between(0).with_default(1.2));
  return keys;
}

}  // namespace
}  // namespace derby

ModelType derby_model() {
  return {field::object("derby", derby::model_keys, "A pinewood derby car, rolling down a track on two axles."),
          derby::read};
}

}  // namespace simrun::models
