#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

const std::string thrown = R"({"model": {"type": "projectile", "velocity": [3, 20], "gravity": 10}})";
const Settings closed_and_integrated{"integrator.method=exact", "integrator.method=auto"};

TEST(Projectile, FollowsTheParabolaToTheGround) {
  for (const std::string& method : closed_and_integrated) {
    const Outcome outcome = solved(thrown, {method, "position=[7, 25]"});
    EXPECT_EQ(outcome.results.stop_reason, "finished");
    EXPECT_THAT(outcome.table.header(), ElementsAre("t", "x", "y", "vx", "vy"));
    EXPECT_THAT((std::vector{outcome["flight_time"], outcome["range"], outcome["max_height"], outcome["impact_speed"]}),
                all_near({5, 15, 45, std::hypot(3, 30)}, 1e-11));
    EXPECT_LT(worst_error(outcome, "y", [](double t) { return 25 + (20 * t) - (5 * t * t); }), 1e-11);
  }
}

TEST(Projectile, TakesASpeedAndAnAngle) {
  const Outcome outcome = solved(R"({"model": {"type": "projectile", "speed": 20, "angle": "15 deg"}})");
  EXPECT_NEAR(outcome["range"], 200 / standard_gravity, 1e-11);
}

TEST(Projectile, FliesInThreeDimensions) {
  const Outcome outcome = solved(thrown, {"velocity=[3, 4, 20]"});
  EXPECT_NEAR(outcome["range"], 20, 1e-11);
  EXPECT_NEAR(outcome["final.vz"], -20, 1e-11);
}

TEST(Projectile, LinearDragRelaxesToTheWind) {
  for (const std::string& method : closed_and_integrated) {
    for (const double k : {0.01, 0.5, 5.0}) {
      const Outcome outcome = solved(thrown, {method, "mass=2", setting("drag.linear", 2 * k), "wind=[-4, 0]"});
      const auto reach = [&](double t) { return -std::expm1(-k * t) / k; };
      EXPECT_LT(worst_error(outcome, "x", [&](double t) { return (7 * reach(t)) - (4 * t); }), 1e-6);
      EXPECT_LT(worst_error(outcome, "y", [&](double t) { return ((20 + 10 / k) * reach(t)) - (10 * t / k); }), 1e-6);
      EXPECT_NEAR(outcome["final.y"], 0, 1e-12);
    }
  }
}

TEST(Projectile, QuadraticDragMatchesTheVerticalThrow) {
  // The terminal speed is 10, half of the launch speed.
  const Outcome outcome = solved(thrown, {"velocity=[0, 20]", "drag.quadratic=0.1"});
  EXPECT_NEAR(outcome["max_height"], 5 * std::log(5), 1e-6);
  EXPECT_NEAR(outcome["impact_speed"], 20 / std::sqrt(5), 1e-6);
  EXPECT_NEAR(outcome["flight_time"], std::atan(2) + std::asinh(2), 1e-6);
}

TEST(Projectile, TextbookLoopEndsAtTheFirstStepBelowGround) {
  const Outcome outcome =
      solved(thrown, {"integrator.method=euler", "integrator.step=0.3", "integrator.locate_events=false"});
  EXPECT_EQ(outcome["flight_time"], 4.5);
  EXPECT_NEAR(outcome["final.y"], -4.5, 1e-12);
}

TEST(Projectile, ThrownIntoTheGroundLandsAtOnce) {
  for (const std::string& method : closed_and_integrated) {
    EXPECT_EQ(solved(thrown, {method, "velocity=[3, -1]"})["flight_time"], 0);
    EXPECT_EQ(solved(thrown, {method, "velocity=[3, 0]"})["flight_time"], 0);
  }
}

TEST(Projectile, HasNoRangeIfTimeRunsOut) {
  const Outcome outcome = solved(thrown, {"time.stop=1"});
  EXPECT_EQ(outcome.results.stop_reason, "stop_time");
  EXPECT_EQ(outcome.results.at("range"), std::nullopt);
}

TEST(Projectile, RefusesContradictions) {
  EXPECT_THAT(refusal(thrown, {"speed=3"}), HasSubstr("does not go with"));
  EXPECT_THAT(refusal(thrown, {"position=[0, -1]"}), HasSubstr("below the ground"));
  EXPECT_THAT(refusal(thrown, {"wind=[1, 0]"}), HasSubstr("drag"));
  EXPECT_THAT(refusal(thrown, {"drag.quadratic=1", "integrator.method=exact"}), HasSubstr("closed form"));
}

const std::string dropped_ball =
    R"({"model": {"type": "bouncing_ball", "height": 5, "restitution": 0.5, "gravity": 10}})";

TEST(BouncingBall, LogsEachImpactAndTheNextFlight) {
  const Outcome outcome = solved(dropped_ball, {"bounces=3"});
  EXPECT_EQ(outcome.results.stop_reason, "finished");
  EXPECT_THAT(outcome.events.column("t"), ElementsAre(1, 2, 2.5));
  EXPECT_THAT(outcome.events.column("speed_before"), ElementsAre(10, 5, 2.5));
  EXPECT_THAT(outcome.events.column("speed_after"), ElementsAre(5, 2.5, 1.25));
  EXPECT_THAT(outcome.events.column("flight_time"), all_near({1, 0.5, 0.25}, 1e-15));
  EXPECT_THAT(outcome.events.column("flight_height"), all_near({1.25, 0.3125, 0.078125}, 1e-15));
  EXPECT_THAT((std::vector{outcome["bounce.count"], outcome["bounce.first"], outcome["bounce.last"]}),
              ElementsAre(3, 1, 2.5));
}

TEST(BouncingBall, RestsAtTheSumOfItsFlights) {
  for (const double e : {0.0, 0.5, 0.99}) {
    const Outcome outcome = solved(dropped_ball, {setting("restitution", e), "output.every=1"});
    EXPECT_NEAR(outcome["rest_time"], (1 + e) / (1 - e), 1e-11);
    EXPECT_NEAR(outcome["final.t"], (1 + e) / (1 - e), 1e-10);
  }
}

TEST(BouncingBall, RowsLieOnTheParabolasAndThenOnTheFloor) {
  const Outcome outcome = solved(dropped_ball, {"output.at=[0.5, 1, 1.5, 2.25, 4]", "time.stop=5"});
  EXPECT_THAT(outcome.table.column("y"), all_near({3.75, 0, 1.25, 0.3125, 0}, 1e-14));
  EXPECT_THAT(outcome.table.column("vy"), all_near({-5, 5, 0, 0, 0}, 1e-14));
}

TEST(BouncingBall, StartsWithAVelocity) {
  EXPECT_NEAR(solved(dropped_ball, {"height=15", "velocity=10"})["bounce.first"], 3, 1e-14);
  EXPECT_NEAR(solved(dropped_ball, {"height=15", "velocity=-10"})["bounce.first"], 1, 1e-14);
}

TEST(BouncingBall, ElasticBallKeepsTimeAndNeedsAnEnd) {
  const Outcome outcome = run_without_tables(dropped_ball, {"restitution=1", "height=0.05", "bounces=100000"});
  EXPECT_NEAR(outcome["bounce.last"], 19999.9, 1e-10);
  EXPECT_THAT(refusal(dropped_ball, {"restitution=1"}), HasSubstr("never comes to rest"));
}

}  // namespace
}  // namespace simrun::tests
