#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

constexpr double inch = 0.0254;
constexpr double ounce = 0.028349523125;
constexpr double standard_mass = 5 * ounce;

std::string race_on(const std::string& track) {
  return R"({"model": {"type": "derby", "track": {)" + track + R"(}}, "output": {"every": 0.25}})";
}

const std::string standard = race_on(R"("preset": "besttrack", "length": "42 ft")");
constexpr double slope = 0.3;
const std::string straight = race_on(R"("points": [[0, -0.3], [5, -0.3]], "start": 1, "finish": 4)");

double finish_time(const Settings& settings) { return solved(standard, settings)["finish_time"]; }

TEST(DerbyPublished, ConvergedRunHasEveryDigit) {
  const Outcome outcome = solved(standard);
  EXPECT_EQ(outcome.results.stop_reason, "finished");
  EXPECT_THAT(outcome.warning_codes(), IsEmpty());
  EXPECT_NEAR(outcome["finish_time"], 2.7845087, 1e-7);
  EXPECT_NEAR(outcome["finish_speed"], 4.41933, 1e-5);
  EXPECT_NEAR(outcome["max_speed"], 4.68912, 1e-5);
  EXPECT_NEAR(outcome["min_normal_force.rear"], 0.60110, 1e-5);
  EXPECT_NEAR(outcome["min_normal_force.front"], 0.18885, 1e-5);
}

TEST(DerbyPublished, BackwardEulerGivesTheFiguresOfPwdsim) {
  const Settings method{"integrator.method=backward_euler", "integrator.step=0.1 ms"};
  const Outcome outcome = solved(standard, method);
  EXPECT_NEAR(outcome["finish_time"], 2.7848, 5e-5);
  EXPECT_NEAR(outcome["finish_speed"], 4.419, 5e-4);
  EXPECT_NEAR(outcome["max_speed"], 4.688, 5e-4);
}

TEST(DerbyPublished, SimplePhysics) {
  const Outcome outcome = solved(standard, {"physics=simple", "integrator.rtol=1e-11"});
  EXPECT_NEAR(outcome["finish_time"], 2.6349710, 1e-7);
  EXPECT_NEAR(outcome["finish_speed"], 4.86534, 1e-5);
}

TEST(DerbyPublished, MillisecondsSavedWithoutEachTerm) {
  const double full = finish_time({});
  std::vector<double> saved;
  for (const char* term : {"body_rotation", "wheel_spin", "drag", "axle_friction", "rolling_friction"})
    saved.push_back(1000 * (full - finish_time({fmt::format("physics.{}=false", term)})));
  EXPECT_THAT(saved, all_near({0.173, 55.687, 27.901, 53.612, 15.076}, 1e-3));
}

TEST(DerbyPublished, MillisecondsForEachChangeOfDesign) {
  const auto derivative = [](const Settings& paths, double value, double unit) {
    const auto time_at = [&](double change) {
      Settings settings{"integrator.rtol=1e-11"};
      for (const std::string& path : paths) settings.push_back(setting(path, value + (change * unit)));
      return finish_time(settings);
    };
    return 1000 * (time_at(0.005) - time_at(-0.005)) / 0.01;
  };
  EXPECT_NEAR(derivative({"car.cg[0]"}, inch, inch), 17.728, 1e-3);
  EXPECT_NEAR(derivative({"car.cg[1]"}, 0.4 * inch, inch), 3.716, 1e-3);
  EXPECT_NEAR(derivative({"car.mass"}, standard_mass, ounce), -16.688, 1e-3);
  EXPECT_NEAR(derivative({"car.rear_axle_friction", "car.front_axle_friction"}, 0.1, 0.01), 5.569, 1e-3);
}

TEST(DerbyPublished, FrontWheelsLiftWithTheWeightTooFarBack) {
  EXPECT_THAT(solved(standard, {"car.cg[0]=0.727 in"}).warning_codes(), IsEmpty());
  const Outcome outcome = solved(standard, {"car.cg[0]=0.723 in"});
  ASSERT_THAT(outcome.warning_codes(), ElementsAre("lift_off"));
  EXPECT_THAT(outcome.results.warnings[0].message, AllOf(HasSubstr("front"), HasSubstr("s = ")));
}

TEST(DerbyPublished, PresetTracksHaveTheirDimensions) {
  for (const auto& [feet, inches] : {std::pair{35, 358}, {42, 442}, {49, 526}}) {
    const Outcome outcome = solved(standard, {fmt::format("track.length={} ft", feet)});
    EXPECT_NEAR(outcome["track.length"], feet * 12 * inch, 1e-12);
    EXPECT_NEAR(outcome["track.racing_distance"], inches * inch, 1e-12);
    EXPECT_NEAR(outcome["track.ramp_angle"], 41.0 / 48, 1e-14);
  }
}

TEST(DerbyPhysics, AnyAccurateMethodGivesTheSameTime) {
  for (const char* method : {"dopri5", "rodas5p", "radau5"})
    EXPECT_NEAR(finish_time({setting("integrator.method", method)}), 2.7845087, 1e-6) << method;
  for (const char* method : {"rk4", "adams_bashforth", "yoshida4"})
    EXPECT_NEAR(finish_time({setting("integrator.method", method), "integrator.step=0.5 ms"}), 2.7845087, 1e-5)
        << method;
}

Settings random_design(Draws& draws) {
  const std::vector<std::tuple<std::string, double, double>> ranges{
      {"car.mass", 0.1, 0.3},
      {"car.cg[0]", 0.03, 0.07},
      {"car.cg[1]", 0, 0.015},
      {"car.wheelbase", 0.09, 0.14},
      {"car.body_inertia", 0, 1e-3},
      {"car.rear_wheel_radius", 0.012, 0.02},
      {"car.front_wheel_radius", 0.012, 0.02},
      {"car.rear_wheel_inertia", 0, 1e-6},
      {"car.front_axle_friction", 0, 0.2},
      {"car.rolling_friction", 0, 0.005},
      {"car.drag_coefficient", 0, 1},
      {"track.ramp_length", 1.5, 3},
      {"track.ramp_angle", 0.3, 0.9},
      {"track.radius", 0.6, 2},
      {"track.easement", 0.01, 0.15},
  };
  Settings settings{draws.between(0, 1) < 0.5 ? "car.front_wheels=1" : "car.front_wheels=2"};
  for (const auto& [path, low, high] : ranges) settings.push_back(setting(path, draws.between(low, high)));
  return settings;
}

TEST(DerbyPhysics, EnergyBalancesCloselyHoweverShortTheEasement) {
  for (const std::string easement : {"1e-4", "1e-3", "0.03", "0.2"}) {
    const std::string ramp = race_on(
        R"("length": 12, "ramp_length": 2, "ramp_angle": 0.5, "radius": 0.8, "start": 0.3, "finish": 11, "easement": )" +
        easement);
    EXPECT_NEAR(solved(ramp, {"integrator.rtol=1e-12"})["energy_drift"], 0, 5e-10) << easement;
  }
}

TEST(DerbyPhysics, EnergyBalancesInEveryRowForRandomCarsAndTracks) {
  const std::string ramp =
      race_on(R"("length": 10, "ramp_length": 2, "ramp_angle": 0.5, "radius": 1, "start": 0.4, "finish": 9)");
  Draws draws(5);
  for (int trial = 0; trial < 12; ++trial) {
    const Settings design = random_design(draws);
    SCOPED_TRACE(testing::PrintToString(design));
    const Outcome outcome = solved(ramp, design);
    std::vector<double> totals(outcome.table.rows.size());
    for (const std::string& name : outcome.table.header()) {
      if (name.starts_with("energy."))
        std::ranges::transform(totals, outcome.table.column(name), totals.begin(), std::plus());
    }
    const double start = outcome.table.column("energy.gravity").front();
    EXPECT_THAT(totals, testing::Each(testing::DoubleNear(start, 1e-6 * start)));
    EXPECT_NEAR(outcome["energy_drift"], 0, 1e-6);
    EXPECT_GT(outcome["finish_time"], 0);
    for (const char* loss : {"energy.drag", "energy.axle_friction", "energy.rolling_friction"})
      EXPECT_GT(outcome[loss], 0) << loss;
  }
}

TEST(DerbyPhysics, AxlesShareTheWeightOnASlopeByTheLeverRule) {
  const Outcome outcome = solved(straight, {"physics=simple"});
  const double load = standard_mass * standard_gravity * std::cos(slope);
  EXPECT_LT(worst_error(outcome, "normal_force.front", [&](double) { return load / 4.375; }), 1e-12);
  EXPECT_LT(worst_error(outcome, "normal_force.rear", [&](double) { return load * 3.375 / 4.375; }), 1e-12);
  EXPECT_LT(worst_error(outcome, "pitch", [](double) { return -slope; }), 1e-12);
}

TEST(DerbyPhysics, StraightRampTakesTheClosedFormTime) {
  // The nose is a wheel's radius above the track, so it reaches the vertical at the finish early.
  const double distance = 3 - (0.595 * inch * std::tan(slope));
  for (const int wheels : {0, 3, 4}) {
    const Outcome outcome = solved(straight, {"physics.preset=simple", setting("physics.wheel_spin", wheels > 0),
                                              setting("car.front_wheels", wheels == 3 ? 1 : 2)});
    const double acceleration = standard_gravity * std::sin(slope) / (1 + wheels * 0.58 * 0.0026 / standard_mass);
    EXPECT_NEAR(outcome["finish_time"], std::sqrt(2 * distance / acceleration), 1e-10);
    EXPECT_NEAR(outcome["finish_speed"], std::sqrt(2 * distance * acceleration), 1e-10);
    EXPECT_NEAR(outcome["final.acceleration"], acceleration, 1e-10);
    EXPECT_NEAR(outcome["track.start_height"], 4 * std::sin(slope), 1e-12);
  }
}

TEST(DerbyPhysics, DragOnAStraightRampGivesTheHyperbolicTangent) {
  const Outcome outcome = solved(straight, {"physics.preset=simple", "physics.drag=true", "car.frontal_area=0.1"});
  const double pull = standard_gravity * std::sin(slope);
  const double terminal = std::sqrt(pull * standard_mass / (0.5 * 1.2 * 0.4 * 0.1));
  EXPECT_LT(worst_error(outcome, "speed", [&](double t) { return terminal * std::tanh(pull * t / terminal); }), 1e-7);
}

TEST(DerbyPhysics, TheLossToDragIsAsAccurateForACarOfAnyMass) {
  for (const double scale : {1.0, 1e-6, 1e-12}) {
    const double mass = scale * standard_mass;
    const Outcome outcome = solved(straight, {"physics.preset=simple", "physics.drag=true", setting("car.mass", mass),
                                              setting("car.frontal_area", 0.1 * scale)});
    const double pull = standard_gravity * std::sin(slope);
    const double terminal = std::sqrt(pull * standard_mass / (0.5 * 1.2 * 0.4 * 0.1));
    const double phase = pull * outcome["finish_time"] / terminal;
    const double loss = terminal * terminal * (std::log(std::cosh(phase)) - std::pow(std::tanh(phase), 2) / 2);
    EXPECT_NEAR(outcome["energy.drag"] / mass, loss, 1e-7 * loss) << scale;
  }
}

TEST(DerbyPhysics, MeasuredTrackMatchesTheRampThatItSamples) {
  // With an easement as long as the bend, there is no arc between the two easements.
  const auto eased = [](double u) { return std::pow(u, 4) * (2.5 - 3 * u + u * u) / 2; };
  std::string points;
  for (int k = 0; k <= 120; ++k) {
    const double s = k / 20.0;
    const double angle = s < 2 ? eased(std::max(s - 1, 0.0)) - 0.5 : -eased(std::max(3 - s, 0.0));
    points += fmt::format("[{}, {}],", s, angle);
  }
  const Outcome measured = solved(race_on(R"("start": 0.3, "finish": 5.5, "points": [)" + points + "]"));
  const Outcome ramp = solved(race_on(
      R"("start": 0.3, "finish": 5.5, "length": 6, "ramp_length": 1, "ramp_angle": 0.5, "radius": 2, "easement": 1)"));
  for (const char* name : {"finish_time", "finish_speed", "track.start_height"})
    EXPECT_NEAR(measured[name], ramp[name], 1e-6) << name;
}

TEST(DerbyPhysics, FewReadingsKeepTheirShape) {
  const Outcome measured = solved(race_on(R"("start": "1 ft", "finish": "30 ft", "points": [
      ["0 ft", "-30 deg"], ["3 ft", "-30 deg"], ["6 ft", "-30 deg"], ["7 ft", "-18.5 deg"], ["8 ft", "-7.1 deg"],
      ["8.62 ft", "0 deg"], ["32 ft", "0 deg"]])"));
  const Outcome ramp = solved(race_on(R"("start": "1 ft", "finish": "30 ft", "length": "32 ft",
      "ramp_length": "71.5 in", "ramp_angle": "30 deg", "radius": "5 ft")"));
  EXPECT_NEAR(measured["finish_time"], ramp["finish_time"], 0.01);
  // By quadrature of SciPy's PchipInterpolator.
  EXPECT_NEAR(measured["track.start_height"], 0.9686887184, 1e-9);
}

TEST(DerbyPhysics, ASmoothCrestBetweenReadingsIsKept) {
  // The spline reproduces the parabola -0.1 - 0.04*(s - 2.5)^2.
  const Outcome outcome = solved(race_on(
      R"("start": 2.5, "finish": 4, "points": [[0, -0.35], [1, -0.19], [2, -0.11], [3, -0.11], [4, -0.19], [5, -0.35]])"));
  EXPECT_NEAR(outcome["track.ramp_angle"], 0.1, 1e-12);
}

void expect_no_finish(const Outcome& outcome, const std::string& cause) {
  ASSERT_THAT(outcome.warning_codes(), ElementsAre("did_not_finish"));
  EXPECT_THAT(outcome.results.warnings[0].message, HasSubstr(cause));
  EXPECT_EQ(outcome.results.at("finish_time"), std::nullopt);
  EXPECT_LT(outcome["final.t"], 30);
}

TEST(DerbyEnding, CarThatCannotFinishEndsTheRunByItself) {
  expect_no_finish(solved(standard, {"car.rolling_friction=0.2", "car.cg[0]=2 in"}), "stalled");
  expect_no_finish(solved(straight, {"car.rolling_friction=0.5"}), "stalled");
  expect_no_finish(solved(race_on(R"("points": [[0, 0], [5, 0]], "start": 1, "finish": 4)")), "stalled");
  expect_no_finish(solved(race_on(R"("points": [[0, -0.2], [8, 0.6]], "start": 1, "finish": 7)")), "stalled");
  expect_no_finish(solved(standard, {"time.stop=1"}), "time ran out");
}

TEST(DerbyEnding, WhatCannotExistIsRefusedByItsFields) {
  EXPECT_THAT(refusal(standard, {"car.mass=-1 oz"}), HasSubstr("car.mass"));
  EXPECT_THAT(refusal(standard, {"car.rear_axle_radius=1 in"}),
              AllOf(HasSubstr("rear_axle_radius"), HasSubstr("rear_wheel_radius")));
  EXPECT_THAT(refusal(standard, {"car.front_offset=4 in"}), AllOf(HasSubstr("front_offset"), HasSubstr("wheelbase")));
  EXPECT_THAT(refusal(standard, {"physics.translation=false", "physics.wheel_spin=false"}), HasSubstr("no inertia"));
  EXPECT_THAT(refusal(standard, {"track.length=40 ft"}), HasSubstr("42 ft"));
  EXPECT_THAT(refusal(straight, {"track.finish=6"}), AllOf(HasSubstr("finish"), HasSubstr("beyond the end")));
  EXPECT_THAT(refusal(straight, {"track.points=[[0, 0.3], [5, 0.3]]"}), HasSubstr("negative downhill"));
}

}  // namespace
}  // namespace simrun::tests
