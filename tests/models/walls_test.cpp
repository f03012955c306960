#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/scenarios.hpp"

namespace simrun::tests {
namespace {

using testing::HasSubstr;

std::string body_scene(const std::string& type, const std::string& model, double stop, const std::string& rest = "") {
  return fmt::format(R"({{"model": {{"type": "{}", {}}}, "time": {{"stop": {}}}, {}}})", type, model, stop, rest);
}

std::string lone_ball(const std::string& ball, const std::string& walls, double stop, const std::string& more = "") {
  return body_scene("balls", fmt::format(R"("bodies": [{{{}}}], "walls": [{}], {})", ball, walls, more), stop);
}

std::string pushed_particle(const std::string& body, const std::string& force, double stop) {
  return body_scene("particles", fmt::format(R"("bodies": [{{{}}}], "fields": {{"force": [{}]}})", body, force), stop);
}

const std::string falling = R"("fields": {"gravity": [0, -10]}, "restitution": 0)";
const std::string triangle =
    R"({"from": [0, 0], "to": [4, 0]}, {"from": [4, 0], "to": [1, 3]}, {"from": [0, 0], "to": [1, 3]})";

TEST(Walls, AnEndDeflectsABallAsAPointDoes) {
  // It touches at 30 degrees to its path, and so leaves at 120.
  const Outcome outcome = run(
      lone_ball(R"("position": [-2, 0.5], "velocity": [1, 0], "radius": 1)", R"({"from": [0, 0], "to": [0, -5]})", 3));
  EXPECT_NEAR(outcome["final.vx[0]"], -0.5, 1e-12);
  EXPECT_NEAR(outcome["final.vy[0]"], std::numbers::sqrt3 / 2, 1e-12);
  EXPECT_NEAR(outcome.events.rows.at(0).front(), 2 - std::numbers::sqrt3 / 2, 1e-12);
}

TEST(Walls, FourSegmentsActAsABox) {
  const std::string ball = R"("position": [0.3, 0.6], "velocity": [1.7, 4.1], "radius": 0.1)";
  const std::string gravity = R"("fields": {"gravity": [0.5, -3]}, )";
  const Outcome boxed = run(lone_ball(ball, "", 20, gravity + R"("box": {"min": [0, 0], "max": [2, 1]})"));
  const Outcome walled = run(lone_ball(ball, R"({"from": [0, 0], "to": [2, 0]}, {"from": [2, 1], "to": [2, 0]},
      {"from": [0, 1], "to": [2, 1]}, {"point": [0, 7], "normal": [3, 0]})",
                                       20, gravity));
  for (const char* name : {"final.x[0]", "final.y[0]", "wall_collisions"}) EXPECT_NEAR(walled[name], boxed[name], 1e-9);
  EXPECT_GT(boxed["wall_collisions"], 100);
}

TEST(Walls, NothingLeavesATriangle) {
  for (const char* radius : {"0", "0.08"}) {
    for (const char* setting : {"seed=1", "fields.gravity=[0.3, -2]", "restitution=0.6",
                                R"(integrator={"method": "verlet", "step": 0.01})"}) {
      const std::string balls =
          fmt::format(R"("count": 6, "radius": {}, "kT": 2, "region": {{"min": [1, 0], "max": [2, 1]}})", radius);
      const Outcome outcome = run(lone_ball(balls, triangle, 15), {setting, "output.every=0.1"});
      ASSERT_TRUE(outcome.complete) << outcome.results.error;
      for (const std::vector<double>& row : outcome.table.rows)
        ASSERT_GT(std::min({row[3], 4 - row[2] - row[3], 3 * row[2] - row[3]}), -1e-9) << radius << " " << setting;
    }
  }
}

TEST(Walls, ABallSlidesDownARampAndFliesOffItsEnd) {
  // On a 3-4-5 slope it gains 6 m/s each second, and leaves after 1 s at (4.8, -3.6).
  const std::string ramp =
      lone_ball(R"("position": [0.06, 0.08], "radius": 0.1)", R"({"from": [-4, 3], "to": [2.4, -1.8]})", 2, falling);
  const Outcome outcome = run(ramp);
  EXPECT_NEAR(outcome["final.x[0]"], 2.46 + 4.8, 1e-6);
  EXPECT_NEAR(outcome["final.y[0]"], -1.72 - 3.6 - 5, 1e-6);
  EXPECT_LT(outcome.stats.steps, 20);
}

TEST(Walls, ABallComesToRestInAWedge) {
  for (const char* restitution : {"restitution=0", "restitution=0.5"}) {
    const Outcome outcome =
        run_without_tables(lone_ball(R"("position": [0.3, 2], "radius": 0.1)",
                                     R"({"from": [0, 0], "to": [-3, 4]}, {"from": [0, 0], "to": [3, 4]})", 30, falling),
                           {restitution});
    EXPECT_NEAR(outcome["final.y[0]"], 0.1 / 0.6, 1e-5);
    EXPECT_EQ(outcome["final.kinetic_energy"], 0);
    EXPECT_THAT(outcome.warning_codes(), testing::IsEmpty());
  }
}

TEST(Walls, ASegmentHasPeriodicImages) {
  // From 1.1 round to 4.9 and back is 7.6.
  const std::string scene =
      lone_ball(R"("position": [2, 1], "velocity": [1, 0], "radius": 0.1)", R"({"from": [1, 0], "to": [1, 2]})", 76,
                R"("box": {"min": [0, 0], "max": [4, 2], "periodic": true})");
  const Outcome outcome = run(scene);
  EXPECT_NEAR(outcome["final.x[0]"], 2, 1e-10);
  EXPECT_EQ(outcome["wall_collisions"], 20);
}

TEST(Walls, ASoftBodyIsInContactForHalfAPeriod) {
  const std::string scene =
      body_scene("particles", R"("bodies": [{"position": [-50, 0], "velocity": [1, 0], "radius": 0.1}],
      "forces": [{"type": "contact", "stiffness": 1e4}], "walls": [{"from": [0, -1], "to": [0, 1]}])",
                 100, R"("measure": {"push": {"min": "fx"}})");
  for (const char* setting : {"seed=1", "integrator=rodas5p", R"(walls=[{"point": [0, 9], "normal": [-2, 0]}])",
                              R"(walls=[{"from": [0, 0], "to": [3, 0]}])"}) {
    const Outcome outcome = run(scene, {setting});
    EXPECT_NEAR(outcome["final.x[0]"], -0.1 - (100 - 49.9 - std::numbers::pi / 100), 1e-3) << setting;
    EXPECT_NEAR(outcome["push"], -100, 0.01) << setting;
  }
  EXPECT_THAT(run(scene, {"forces[0].stiffness=10"}).warning_codes(), testing::ElementsAre("through_wall"));
  EXPECT_THAT(refusal(scene, {"forces=[]"}), HasSubstr("contact force"));
}

TEST(Walls, AreRefusedWhereTheyMakeNoSense) {
  const auto verdict = [](const std::string& wall) {
    return refusal(lone_ball(R"("position": [0, 0], "radius": 0.5)", wall, 1));
  };
  EXPECT_THAT(verdict(R"({"from": [1, 1], "to": [1, 1]})"), HasSubstr("no length"));
  EXPECT_THAT(verdict(R"({"point": [1, 1], "normal": [0, 0]})"), HasSubstr("no length"));
  EXPECT_THAT(verdict(R"({"from": [0.3, 0.3], "to": [2, 2]})"), HasSubstr("body 0 starts inside model.walls[0]"));
  EXPECT_THAT(verdict(R"({"point": [3, 0], "normal": [1, 0]})"), HasSubstr("reverse the normal"));
  EXPECT_EQ(verdict(R"({"from": [0.5, -1], "to": [0.5, 1]})"), "accepted");
}

TEST(Walls, PlacedBodiesKeepClearOfThem) {
  for (const char* how : {"", R"(, "lattice": "hex")",
                          R"(, "position": [{"uniform": {"min": 0, "max": 4}}, {"normal": {"mean": 2, "sd": 1}}])"}) {
    const Outcome outcome =
        run(lone_ball(R"("count": 25, "radius": 0.15)" + std::string(how), R"({"point": [4, 0], "normal": [-1, -1]})",
                      0, R"("box": {"min": [0, 0], "max": [4, 4]})"));
    ASSERT_EQ(outcome.table.rows.size(), 25);
    EXPECT_LT(outcome["max_overlap"], 1e-9) << how;
  }
}

TEST(ForceField, DragGivesTheTerminalSpeed) {
  for (const char* method : {"auto", "dopri5", "rodas5p", "radau5"}) {
    const Outcome outcome =
        run(pushed_particle(R"("position": [0, 0], "mass": 2)", R"("0", "-10*mass - 5*speed*vy")", 1),
            {fmt::format("integrator={}", method)});
    EXPECT_NEAR(outcome["final.vy[0]"], -2 * std::tanh(5), 1e-5) << method;
    // x'' = sin(2t) - x, from rest.
    const Outcome driven =
        run(pushed_particle(R"("position": [0])", R"j("sin(2*t) - x")j", 3), {fmt::format("integrator={}", method)});
    EXPECT_NEAR(driven["final.x[0]"], (2 * std::sin(3) - std::sin(6)) / 3, 1e-5) << method;
  }
}

TEST(ForceField, DryFrictionStopsABody) {
  for (const char* force : {R"j("-2*vx/speed", "-2*vy/speed")j", R"j("-1.2*sign(vx)", "-1.6*sign(vy)")j",
                            R"j("-2*vx/max(hypot(vx, vy), 1e-12)", "-2*vy/max(hypot(vx, vy), 1e-12)")j"}) {
    const Outcome outcome = run(pushed_particle(R"("position": [0, 0], "velocity": [3, 4])", force, 100));
    ASSERT_TRUE(outcome.complete) << outcome.results.error;
    EXPECT_NEAR(outcome["final.x[0]"], 3.75, 1e-5) << force;
    EXPECT_NEAR(outcome["final.y[0]"], 5, 1e-5) << force;
    EXPECT_LT(outcome.stats.steps, 5000) << force;
  }
}

TEST(ForceField, ABriefOrNarrowPushIsNotSteppedOver) {
  const std::string body = R"("position": [0], "velocity": [1])";
  EXPECT_NEAR(run(pushed_particle(body, R"j("if(t > 50 and t < 50.01, 100, 0)")j", 100))["final.vx[0]"], 2, 1e-4);
  EXPECT_NEAR(run(pushed_particle(body, R"j("if((x - 40)^2 < 1e-4, 75, 0)")j", 100))["final.vx[0]"], 2, 1e-4);
  EXPECT_NEAR(run(pushed_particle(body, R"j("if(mod(t, 10) > 9.99, 10, 0)")j", 105))["final.vx[0]"], 2, 1e-3);
}

TEST(ForceField, AParameterKeepsItsName) {
  const Outcome outcome = run(pushed_particle(R"("position": [0])", R"("speed")", 2), {R"(parameters={"speed": 3})"});
  EXPECT_NEAR(outcome["final.vx[0]"], 6, 1e-9);
}

TEST(DrawnBodies, FollowTheirDistributionsAndTheSeed) {
  const std::string scene =
      body_scene("particles", R"("bodies": {"count": 2000, "position": [{"normal": {"mean": 3, "sd": 2}}, "i"],
      "velocity": [1, 0], "mass": {"uniform": {"min": 1, "max": 3}}})",
                 0);
  const Outcome outcome = run(scene);
  const auto mean = [](const std::vector<double>& values) {
    double sum = 0;
    for (const double value : values) sum += value;
    return sum / static_cast<double>(values.size());
  };
  EXPECT_NEAR(mean(outcome.table.column("x")), 3, 4 * 2 / std::sqrt(2000));
  EXPECT_EQ(mean(outcome.table.column("y")), 999.5);
  EXPECT_NEAR(mean(outcome.table.column("mass")), 2, 4 / std::sqrt(3 * 2000));
  EXPECT_NEAR(outcome["final.momentum"], 2000 * mean(outcome.table.column("mass")), 1e-8);
  const Outcome many = run(scene, {"bodies.count=10", "study.replications=3"});
  EXPECT_GT(many["final.momentum.sd"], 0);
  EXPECT_GT(many["final.x[0].sd"], 0);
  EXPECT_THAT(refusal(scene, {R"(bodies.mass={"normal": {"mean": 1, "sd": 1}})"}), HasSubstr("negative"));
}

TEST(NamedBodies, HaveAColumnAndACheckedColour) {
  const std::string scene =
      body_scene("balls", R"("bodies": [{"position": [0], "name": "cue", "color": "Red"}, {"position": [1]}])", 0);
  const Outcome outcome = run(scene);
  EXPECT_THAT(outcome.table.header(), testing::ElementsAre("t", "id", "x", "vx", "name"));
  EXPECT_THAT(outcome.table.headings.back().labels, testing::ElementsAre("cue", ""));
  EXPECT_THAT(refusal(scene, {"bodies[0].color=gren"}), HasSubstr("'green'"));
  EXPECT_THAT(refusal(scene, {R"(bodies[0].color="#12\"/>")"}), HasSubstr("expected a colour"));
}

}  // namespace
}  // namespace simrun::tests
