#include <algorithm>
#include <random>

#include "models/actor_scenes.hpp"
#include "simrun/simulation.hpp"
#include "support/allocation.hpp"
#include "support/messages.hpp"

namespace simrun::tests {
namespace {

// The worked example of the direct problem in Karney, "Algorithms for geodesics" (2013).
TEST(ActorMotion, FollowsAPublishedGeodesic) {
  const Outcome flown = run(
      globe(R"({"name": "a", "waypoints": [[40, 0], [41.79331020506, 137.84490004377]], "speed": 100, "step": 1e6})"));
  EXPECT_NEAR(flown["a.distance"], 1e7, 1e-5);
  EXPECT_THAT(flown.table.column("heading"), near({pi / 6, 149.09016931807 * pi / 180}, 1e-11));
}

TEST(ActorMotion, CrossesThePoleAndClimbs) {
  const Outcome flown = run(globe(R"({"name": "a", "waypoints": [[60, 20], [60, -160, "4 km"]], "times": [0, 4]})", "",
                                  R"("output": {"at": [1, 2, 3]})"));
  const std::vector<double> lat = flown.table.column("lat");
  EXPECT_THAT(lat, near({lat[2], 90, lat[0]}, 1e-12));
  EXPECT_THAT(flown.table.column("alt"), near({1000, 2000, 3000}, 1e-9));
  EXPECT_THAT(flown.table.column("lon"), ElementsAre(20, testing::_, -160));
  EXPECT_THAT(flown.table.column("heading"), ElementsAre(0, testing::_, pi));
  EXPECT_NEAR(run(globe(R"({"name": "a", "waypoints": [[0, 7], [-90, 0]], "speed": 1e7})"))["a.distance"],
              quarter_meridian, 1e-5);
}

TEST(ActorMotion, GoesStraightUpAndTakesDegreesWithAUnit) {
  const Outcome flown = run(globe(R"({"name": "a", "waypoints": [["42.3 deg", 190], ["home", -170, 30]], "speed": 3})",
                                  "", R"("parameters": {"home": "42.3 deg"}, "output": {"at": [5]})"));
  EXPECT_THAT(flown.table.rows, ElementsAre(ElementsAre(5, 0, 42.3, -170, 15, 3, 0)));
  EXPECT_EQ(flown["finish_time"], 10);
}

TEST(ActorMotion, AcceleratesSteadilyAndWaits) {
  const Outcome driven = run(
      flat(R"({"name": "a", "waypoints": [[0, 0], [100, 0], [100, -50]], "speed": [0, 20, 5], "wait": 3, "start": 2})",
           "", R"("output": {"at": [1, 7, 13, 17, 19, 20]})"));
  EXPECT_THAT(driven.table.column("x"), ElementsAre(0, 25, 100, 100, 100));
  EXPECT_THAT(driven.table.column("y"), ElementsAre(0, 0, 0, -32.5, -50));
  EXPECT_THAT(driven.table.column("speed"), ElementsAre(0, 10, 0, 12.5, 0));
  EXPECT_THAT(driven.table.column("heading"), ElementsAre(pi / 2, pi / 2, pi / 2, pi, pi));
  EXPECT_THAT(driven.events.rows, ElementsAre(ElementsAre(12, 0, 1, 100, 0, 0), ElementsAre(19, 0, 2, 100, -50, 0)));
}

TEST(ActorMotion, KeepsItsTimesAndMayBeUnderWay) {
  const std::string text = flat(
      R"({"name": "a", "waypoints": [[0, 0], [0, 0], [8, 0], [9, 0]], "times": [0, 1, 7, 8], "wait": [0, 2, 0, 1]})");
  const Outcome part = run(text, {"time.start=4", "time.stop=6"});
  EXPECT_EQ(part.results.stop_reason, "stop_time");
  EXPECT_EQ(part["final.a.x"], 6);
  EXPECT_EQ(part["a.distance"], 4);
  EXPECT_EQ(part.results.at("a.finish_time"), std::nullopt);
  EXPECT_EQ(part.results.at("finish_time"), std::nullopt);
  EXPECT_EQ(run(text, {"actors[0].start=10"})["finish_time"], 19);
  EXPECT_EQ(run(text, {"time.stop=9"}).results.stop_reason, "finished");
}

TEST(ActorSteps, AreTheTicksOfThoseUnfinishedAndTheArrivals) {
  EXPECT_THAT(run(flat(two_steps), {R"(output.columns=["a.x"])"}).table.column("t"),
              ElementsAre(0, 0.4, 0.5, 0.8, 1, 1.2, 1.3, 1.5, 2, 2.1));
  const Outcome once = run(flat(R"({"name": "a", "waypoints": [[0, 0], [1, 0]], "times": [0, 0.2], "start": 0.1})"));
  EXPECT_THAT(once.table.column("t"), ElementsAre(0, 0.1, 0.2, 0.3));
  const Outcome still = run(flat(R"({"name": "a", "waypoints": [[1, 2, 3]]})"));
  EXPECT_THAT(still.table.rows, ElementsAre(ElementsAre(0, 0, 1, 2, 3, 0, 0)));
  const Outcome watched = run(flat(R"({"name": "a", "waypoints": [[1, 2, 3]]})"), {"time.stop=0.25"});
  EXPECT_THAT(watched.table.column("t"), ElementsAre(0, 0.1, 0.2, 0.25));
  EXPECT_EQ(watched.results.stop_reason, "stop_time");
}

TEST(ActorTable, HasARowForEachActorOnlyIfItShowsTheirColumns) {
  const std::string text = flat(two_steps, between("distance"), R"("output": {"every": 1})");
  const Outcome wide = run(text, {R"(output.columns=["it", "b.x"])", "output.units.it=cm"});
  EXPECT_THAT(wide.table.header(), ElementsAre("t", "it [cm]", "b.x"));
  EXPECT_THAT(wide.table.column("t"), ElementsAre(0, 1, 2, 2.1));
  EXPECT_EQ(wide.table.rows[1][1], 500);
  const Outcome each = run(text, {R"(output.columns=["y", "it"])", "time.stop=1"});
  EXPECT_THAT(each.table.header(), ElementsAre("t", "actor", "y", "it"));
  EXPECT_THAT(each.table.column("y"), ElementsAre(0, 5, 0, 5));
}

const char* const passing = R"({"name": "a", "waypoints": [[0, 0]]},
    {"name": "b", "waypoints": [[-1000, 3], [1000, 3], [-1000, 3]], "speed": 100, "step": 1000})";

TEST(ActorAnalyses, FindEachApproachAndCrossingBetweenSteps) {
  const Outcome passed = run(flat(passing, between("distance", R"("below": 5)")));
  EXPECT_THAT(events_of(passed), ElementsAre("it.enter", "it.closest", "it.leave", "b.arrive", "it.enter", "it.closest",
                                             "it.leave", "b.arrive"));
  EXPECT_THAT(passed.events.column("t"), near({9.96, 10, 10.04, 20, 29.96, 30, 30.04, 40}, 1e-9));
  EXPECT_NEAR(passed["it.min"], 3, 1e-12);
  EXPECT_NEAR(passed["it.min_time"], 10, 1e-9);
  EXPECT_EQ(passed["it.count"], 2);
  EXPECT_NEAR(passed["it.duration"], 0.16, 1e-12);
  EXPECT_NEAR(passed["it.leave_time"], 30.04, 1e-12);
}

TEST(ActorAnalyses, FindACollisionAndIgnoreRoundingAtAThreshold) {
  const std::string a = R"({"name": "a", "waypoints": [[0, 0], [0, 2]], "speed": 100, "step": 1e4},)";
  const Outcome met = run(
      globe(a + R"({"name": "b", "waypoints": [[0, 1.7], [0, 0]], "speed": 100, "step": 1e4})", between("distance")));
  EXPECT_NEAR(met["it.min"], 0, 1e-7);
  EXPECT_NEAR(met["it.min_time"], 1.7 * equator_degree / 200, 1e-8);
  const Outcome stacked =
      run(globe(a + R"({"name": "b", "waypoints": [[0, 0, 300], [0, 2, 300]], "speed": 100, "step": 1e4})",
                between("range", R"("below": 300)")));
  EXPECT_EQ(stacked["it.count"], 0);
  EXPECT_EQ(stacked["it.min_time"], 0);
}

TEST(ActorAnalyses, MatchTheGeometryOfTheEquator) {
  const std::string actors = R"({"name": "a", "waypoints": [[0, 0, 100]]},
                                {"name": "b", "waypoints": [[0, -10, 9000], [0, 10, 9000]], "speed": 200, "step": 1e5})";
  const double overhead = 10 * equator_degree / 200;
  const double low = earth_radius + 100;
  const double high = earth_radius + 9000;
  const double horizon = (std::acos(earth_radius / low) + std::acos(earth_radius / high)) * earth_radius / 200;
  const Outcome seen = run(globe(actors, between("line_of_sight")));
  EXPECT_NEAR(seen["it.enter_time"], overhead - horizon, 1e-6);
  EXPECT_NEAR(seen["it.leave_time"], overhead + horizon, 1e-6);
  EXPECT_THAT((std::vector{seen["it.min"], seen["it.max"], seen["final.it"]}), ElementsAre(0, 1, 0));

  const Outcome tracked = run(globe(actors, between("elevation", R"("above": 0)")));
  EXPECT_NEAR(tracked["it.duration"], 2 * std::acos(low / high) * earth_radius / 200, 1e-6);
  EXPECT_NEAR(tracked["it.max"], pi / 2, 1e-9);
  EXPECT_NEAR(run(globe(actors, between("range")))["it.max"],
              std::sqrt(low * low + high * high - 2 * low * high * std::cos(pi / 18)), 1e-6);
  EXPECT_NEAR(run(globe(actors, between("distance")))["it.max"], std::hypot(10 * equator_degree, 8900), 1e-6);
  EXPECT_NEAR(run(globe(actors, between("ground_distance")))["it.min"], 0, 1e-7);
}

TEST(ActorAnalyses, ABearingWrapsAtNorth) {
  const Outcome north = run(flat(passing, between("bearing")));
  EXPECT_THAT((std::vector{north["it.min"], north["it.max"], north["it.min_time"]}), near({0, 2 * pi, 10}, 1e-9));
  const Outcome south = run(flat(passing, between("bearing")), {"actors[0].waypoints=[[0, 1003]]"});
  EXPECT_THAT((std::vector{south["it.min"], south["it.max"]}), near({0.75 * pi, 1.25 * pi}, 1e-12));
}

std::string inside(const std::string& polygon, const std::string& more = "") {
  return fmt::format(R"({{"name": "it", "type": "inside", "actor": "a", "polygon": {}, {}}})", polygon, more);
}

TEST(ActorFences, MayBeConcaveAndHaveLevelsAndIncludeTheirEdges) {
  const std::string actor = R"({"name": "a", "waypoints": [[-1, 2, 0], [9, 2, 10]], "times": [0, 10], "step": 99})";
  const std::string cup = "[[0, 0], [6, 0], [6, 4], [4, 4], [4, 1], [2, 1], [2, 4], [0, 4]]";
  EXPECT_THAT(run(flat(actor, inside(cup))).events.column("t"), near({1, 3, 5, 7, 10}, 1e-12));
  EXPECT_THAT(run(flat(actor, inside(cup, R"("floor": 2, "ceiling": 6)"))).events.column("t"),
              near({2, 3, 5, 6, 10}, 1e-12));
  EXPECT_NEAR(run(flat(actor, inside("[[0, 0], [3, 0], [3, 2], [0, 2]]")))["it.duration"], 3, 1e-12);
  const Outcome always = run(flat(actor, inside("[[-5, 0], [50, 0], [-5, 50]]")));
  EXPECT_THAT((std::vector{always["it.count"], always["it.enter_time"], always["it.min"]}), ElementsAre(1, 0, 1));
  EXPECT_EQ(always.results.at("it.leave_time"), std::nullopt);
}

TEST(ActorFences, MayHoldAPoleOrTheAntimeridian) {
  const std::string actor =
      R"({"name": "a", "waypoints": [[0, 170], [0, -170], [0, -10], [0, 10]], "times": [0, 20, 180, 200], "step": 999})";
  const Outcome crossed = run(globe(actor, inside("[[-20, 175], [20, 175], [20, -177], [-20, -177]]")));
  EXPECT_THAT((std::vector{crossed["it.count"], crossed["it.enter_time"], crossed["it.leave_time"]}),
              near({1, 5, 13}, 1e-8));
  const Outcome polar =
      run(globe(R"({"name": "a", "waypoints": [[0, 0], [90, 0], [0, 180]], "speed": 1e3, "step": 1e5})",
                inside("[[80, 0], [80, 90], [80, 180], [80, -90]]")));
  EXPECT_NEAR(polar["it.duration"], 2 * 1116.825857, 1e-5);  // the meridian from 80 degrees to the pole
}

/// Three legs in a square of `size` degrees, at changing speeds and altitudes.
std::string wanderer(const std::string& name, double size, std::mt19937& random) {
  const auto draw = [&](double max) { return max * static_cast<double>(random()) / 0x1p32; };
  std::string waypoints;
  std::string speeds;
  for (int i = 0; i < 4; ++i) {
    waypoints += fmt::format("[{}, {}, {}],", 89 - draw(size), 179 + draw(size), draw(300 * size));
    speeds += fmt::format("{},", size * (10 + draw(300)));
  }
  return fmt::format(R"({{"name": "{}", "waypoints": [{}], "speed": [{}], "step": 1e9}},)", name, waypoints, speeds);
}

TEST(ActorAnalyses, AreNeverBeatenByCloseSampling) {
  std::mt19937 random(7);
  for (const double size : {0.01, 1.0, 1.0, 8.0, 8.0, 60.0}) {
    const std::string actors = wanderer("a", size, random) + wanderer("b", size, random);
    const std::string triangle = fmt::format("[[89, 179], [{0}, 179], [{0}, {1}]]", 89 - size, 179 + size);
    for (const std::string& analysis :
         {between("distance", fmt::format(R"("below": {})", 3e4 * size)), between("range"),
          between("elevation", R"("above": 0)"), between("bearing"), between("line_of_sight"), inside(triangle)}) {
      SCOPED_TRACE(actors + analysis);
      const Outcome found = run(globe(actors, analysis, R"("output": {"every": 2, "columns": ["it"]})"));
      const std::vector<double> values = found.table.column("it");
      EXPECT_LE(found["it.min"], std::ranges::min(values) + 1e-9);
      EXPECT_GE(found["it.max"], std::ranges::max(values) - 1e-9);
      if (analysis == between("range") || analysis == between("bearing")) continue;
      const bool is_distance = analysis.find("below") != std::string::npos;
      const auto held = std::ranges::count_if(values, [&](double x) { return is_distance ? x < 3e4 * size : x > 0; });
      EXPECT_NEAR(found["it.duration"], 2.0 * static_cast<double>(held), 4 * found["it.count"]);
    }
  }
}

TEST(ActorResults, DoNotDependOnStepsOrRowsAndServeMeasures) {
  const std::string text = flat(passing, between("distance", R"("below": 5)"), R"("measure": {
      "square": {"mean": "it^2"}, "when": {"first_time": "b.x > 250"}, "there": {"value": "b.x", "at": 21},
      "ever": {"first_time": "abs(b.heading - pi) < 1"}, "low": {"min": "it", "from": 15}, "end": {"value": "t", "at": 40},
      "pace": {"formula": "b.distance / finish_time"}})");
  const Outcome coarse = run_without_tables(text);
  EXPECT_NEAR(coarse["square"], 1e6 / 3 + 9, 1e-4);
  EXPECT_NEAR(coarse["when"], 12.5, 1e-9);
  EXPECT_NEAR(coarse["there"], 900, 1e-7);
  EXPECT_NEAR(coarse["low"], 3, 1e-7);
  EXPECT_EQ(coarse["end"], 40);
  EXPECT_EQ(coarse["pace"], 100);
  EXPECT_EQ(coarse.results.at("ever"), std::nullopt);
  EXPECT_THAT(coarse.warning_codes(), IsEmpty());
  const Outcome fine = run(text, {"actors[1].step=0.07", "output.every=0.3"});
  for (const Result& result : coarse.results.values)
    EXPECT_EQ(fine.results.at(result.name), result.value) << result.name;
}

TEST(ActorRefusals, NameTheActorAndTheWaypoint) {
  const auto of = [](const std::string& keys) { return refusal(globe(R"({"name": "car", )" + keys + "}")); };
  const std::string line = R"("waypoints": [[0, 0], [0, 1], [0, 2]], )";
  const auto names = [](int i, const std::string& words) {
    return AllOf(HasSubstr(fmt::format("waypoints[{0}]: actor 'car', waypoint {0}: ", i)), HasSubstr(words));
  };
  EXPECT_THAT(of(R"("waypoints": [[0, 0], [-122, 37]], "speed": 1)"), names(1, "swapped"));
  EXPECT_THAT(of(R"("waypoints": [[0, 400]])"), names(0, "longitude"));
  EXPECT_THAT(of(line + R"("times": [0, 9, 8])"), names(2, "backward"));
  EXPECT_THAT(of(line + R"("times": [0, 0, 8])"), names(1, "no time"));
  EXPECT_THAT(of(line + R"("times": [0, 5, 8], "wait": 4)"), names(2, "wait"));
  EXPECT_THAT(of(line + R"("speed": 0)"), names(1, "speed is zero"));
  EXPECT_THAT(of(line + R"("speed": [1, 0, 0])"), names(2, "speed is zero"));
  EXPECT_THAT(of(line + R"("speed": [1, 2])"), HasSubstr("'car' has 3 waypoints"));
  EXPECT_THAT(of(line + R"("speed": 1, "times": [0, 1, 2])"), HasSubstr("does not go with 'speed'"));
  EXPECT_THAT(of(line), HasSubstr("needs 'speed' or 'times'"));
  EXPECT_THAT(of(line + R"("speed": 1e-4)"), HasSubstr("the limit is"));
  EXPECT_THAT(of(R"("waypoints": [["5 km", 0]])"), HasSubstr("local"));
  EXPECT_THAT(of(R"("waypoints": [[0, 0]]}, {"name": "car", "waypoints": [[0, 0]])"), HasSubstr("'car' is repeated"));
}

TEST(ActorRefusals, CoverAnalysesAndOutput) {
  const std::string a = R"({"name": "a", "waypoints": [[0, 0]]},)";
  const std::string both = a + R"({"name": "b", "waypoints": [[0, 1]]})";
  EXPECT_THAT(refusal(globe(a, between("distance"))), HasSubstr("no actor 'b'"));
  EXPECT_THAT(refusal(globe(both, between("distance")), {"analyses[0].name=a"}), HasSubstr("repeated"));
  EXPECT_THAT(refusal(globe(both, between("distance")), {"analyses[0].name=speed"}), HasSubstr("already a column"));
  EXPECT_THAT(refusal(flat(both, between("line_of_sight"))), HasSubstr("needs the globe"));
  EXPECT_THAT(refusal(globe(a, inside("[[0, 0], [1, 1], [0, 0]]"))), HasSubstr("three corners"));
  EXPECT_THAT(refusal(globe(a, inside("[[0, 0], [0, 120], [0, -120]]"))), HasSubstr("split the polygon"));
  EXPECT_THAT(refusal(globe(a), {"output.units.lat=rad"}), HasSubstr("always in degrees"));
  EXPECT_THAT(refusal(globe(a), {"integrator=dopri5"}), HasSubstr("remove the integrator"));
  EXPECT_THAT(run(globe(both, between("line_of_sight"))).warning_codes(), ElementsAre("no_height"));
}

TEST(Actors, ACircleIsCrossedAlongItsChord) {
  const std::string circle =
      R"({"name": "it", "type": "inside", "actor": "a", "circle": {"center": [0, 0], "radius": "5 km"}})";
  const Outcome level =
      run(flat(R"({"name": "a", "waypoints": [[-1e6, 3000], [9000, 3000]], "speed": 1, "step": 1e6})", circle));
  EXPECT_NEAR(level["it.enter_time"], 996'000, 1e-6);
  EXPECT_NEAR(level["it.duration"], 8000, 1e-6);
  EXPECT_NEAR(
      run(globe(R"({"name": "a", "waypoints": [[0, -1], [0, 1]], "speed": 10, "step": 1e6})", circle))["it.duration"],
      1000, 1e-6);
}

TEST(Actors, OneThatHasFinishedMayBeAbsent) {
  const std::string scenario = flat(R"({"name": "a", "waypoints": [[0, 0], [10, 0]], "times": [0, 10], "step": 5},
      {"name": "b", "waypoints": [[10, -5], [10, 5]], "times": [100, 110], "step": 5})",
                                    between("distance", R"("below": 6)"));
  EXPECT_THAT(run(scenario).warning_codes(), ElementsAre("finished_actor"));
  EXPECT_THAT(run(scenario, {"actors[0].present=always"}).warning_codes(), IsEmpty());

  const Outcome apart = run(scenario, {"actors[0].present=while_moving", "actors[1].present=while_moving"});
  EXPECT_THAT(apart.table.column("t"), ElementsAre(0, 5, 10, 100, 105, 110));
  EXPECT_TRUE(std::isnan(apart["it.min"]));
  EXPECT_EQ(apart["it.count"], 0);
  EXPECT_THAT(apart.warning_codes(), IsEmpty());

  // b waits at (10, -5), and a is within 6 of it for its last sqrt(11).
  const Outcome waiting =
      run(scenario, {"actors[0].present=while_moving", R"(measure={"m": {"min": "it", "to": 10}})"});
  EXPECT_NEAR(waiting["it.duration"], std::sqrt(11), 1e-9);
  EXPECT_EQ(waiting["it.leave_time"], 10);
  EXPECT_NEAR(waiting["it.min"], 5, 1e-9);
  EXPECT_NEAR(waiting["m"], 5, 1e-6);
}

TEST(Observers, SeeEveryStepInOrderBeforeTheRunIsComplete) {
  Simulation cars(Scenario::parse(flat(two_steps, between("distance"))));
  cars.advance();
  std::vector<double> times;
  const auto id = cars.attach([&](const Simulation& now) {
    times.push_back(now.time());
    EXPECT_EQ(now.status(), Status::running);
    EXPECT_DOUBLE_EQ(now.value("it"), std::hypot(now.value("a.x") - now.value("b.x"), 5));
    EXPECT_DOUBLE_EQ(now.value("b.x"), 10 * now.time());
  });
  cars.run();
  EXPECT_FALSE(cars.advance());
  EXPECT_THAT(times, ElementsAre(0.5, 0.8, 1, 1.2, 1.3, 1.5, 2, 2.1));
  cars.restart();
  EXPECT_EQ(cars.value("b.x"), 0);
  cars.set("time.stop", 0.4);
  cars.run();
  EXPECT_EQ(times.back(), 0.4);
  EXPECT_TRUE(cars.detach(id));
  EXPECT_FALSE(cars.detach(id));
}

TEST(Observers, MayAttachAndDetachButNotAdvance) {
  Simulation cars(Scenario::parse(flat(two_steps)));
  std::string calls;
  Simulation::ObserverId first{};
  first = cars.attach([&](const Simulation&) {
    cars.detach(first);
    cars.attach([&](const Simulation&) { calls += 'b'; });
    calls += 'a';
  });
  cars.advance();
  cars.advance();
  EXPECT_EQ(calls, "ab");
  const auto rude = cars.attach([&](const Simulation&) { cars.restart(); });
  EXPECT_THAT(message_from<Error>([&] { cars.advance(); }), HasSubstr("an observer cannot call restart()"));
  cars.detach(rude);
  EXPECT_EQ(cars.run().at("finish_time"), 2.1);
}

/// Actor i goes east at 1 m/s from (0, i), and stops after 1 + (i + 1)/256 s.
std::string staggered_fleet(int count) {
  std::string actors;
  for (int i = 0; i < count; ++i) {
    actors += fmt::format(R"({{"name": "a{0}", "waypoints": [[0, {0}], [{1}, {0}]], "speed": 1, "step": 1}},)", i,
                          1 + (i + 1) / 256.0);
  }
  return flat(actors);
}

TEST(ActorSteps, InALargeFleetOnlyTheActorAtAWaypointHasARow) {
  const Outcome own = run(staggered_fleet(101), {"model.waypoint_rows=own"});
  // All have rows at 0, at 1 and at the end, which is when the last one stops.
  ASSERT_EQ(own.table.rows.size(), 3 * 101 + 100);
  for (std::size_t i = 0; i < 100; ++i) {
    const auto actor = static_cast<double>(i);
    const double stop = 1 + (actor + 1) / 256;
    EXPECT_THAT(own.table.rows[202 + i], ElementsAre(stop, actor, stop, actor, 0, 0, testing::_));
  }
  EXPECT_EQ(run(staggered_fleet(101)).table.rows.size(), 101 * 103);
  EXPECT_EQ(run(staggered_fleet(3), {"model.waypoint_rows=own"}).table.rows.size(), 3 * 3 + 2);
  EXPECT_EQ(run(staggered_fleet(101), {"model.waypoint_rows=own", "output.at=[1.125]"}).table.rows.size(), 101);
}

TEST(ActorSteps, DoNotAllocate) {
  Simulation cars(Scenario::parse(flat(two_steps)));
  cars.advance();
  const std::size_t before = allocation_count();
  for (int step = 0; step < 7; ++step) cars.advance();
  EXPECT_EQ(allocation_count(), before);
}

}  // namespace
}  // namespace simrun::tests
