#include "models/nbody/common/placement/hierarchical_hash_grid.hpp"
#include "ode/checks.hpp"
#include "support/temp_folder.hpp"

namespace simrun::tests {
namespace {

std::string in_box(const std::string& bodies, const std::string& rest = "") {
  return fmt::format(R"({{"model": {{"type": "balls", "box": {{"min": [0, 0], "max": [10, 10]}}, "bodies": {}}},
                          "time": {{"stop": 0}}, {}}})",
                     bodies, rest);
}

const Settings in_a_cube{"box.min=[0, 0, 0]", "box.max=[10, 10, 10]", "box.periodic=true"};

/// The least distance between two rows of a table, by trying every pair.
double least_distance(const Outcome& outcome, std::size_t dimensions, double period = infinity) {
  double min = infinity;
  for (const auto& a : outcome.table.rows) {
    for (const auto* b = outcome.table.rows.data(); b != &a; ++b) {
      Vec3 apart;
      for (std::size_t k = 0; k < dimensions; ++k) apart[k] = std::remainder(a[2 + k] - (*b)[2 + k], period);
      min = std::min(min, norm(apart));
    }
  }
  return min;
}

TEST(HierarchicalHashGrid, AgreesWithALoopOverAllBodies) {
  Draws draws(3);
  for (std::size_t variant = 0; variant < 9; ++variant) {
    World world;
    world.dimensions = 1 + variant % 3;
    std::vector<Vec3> centres(300);
    for (std::size_t k = 0; k < world.dimensions; ++k) {
      for (Vec3& centre : centres) centre[k] = draws.between(-3, 7);
      if (variant < 3) continue;
      world.box.min[k] = -3;
      world.box.max[k] = 7;
      world.box.periodic[k] = variant >= 6;
    }
    for (std::size_t id = 0; id < centres.size(); ++id)
      world.bodies.push_back({.radius = id % 10 == 0 ? 0 : 3 * std::pow(draws.between(0, 1), 6)});
    HierarchicalHashGrid finder(world);
    for (std::size_t id = 0; id < centres.size(); ++id) finder.insert(id, centres[id]);
    for (std::size_t id = 0; id < centres.size(); ++id) {
      finder.remove(id);
      std::vector<std::uint32_t> expected;
      const double radius = world.bodies[id].radius;
      const auto found = finder.overlapping(centres[id], radius);
      for (std::size_t other = id + 1; other < centres.size(); ++other) {
        if (norm(world.box.nearest_image(centres[other] - centres[id])) < radius + world.bodies[other].radius)
          expected.push_back(static_cast<std::uint32_t>(other));
      }
      ASSERT_THAT(std::vector(found.begin(), found.end()), testing::UnorderedElementsAreArray(expected));
    }
  }
}

TEST(Bodies, TakeValuesFromTheirIndex) {
  const Outcome outcome = solved(in_box(R"([{"position": [9, 9]}, {"count": 3, "position": ["1 + i", "50 cm"],
      "mass": "masses[i]", "velocity": [1, "i*2[km/h]*1.8"], "fixed": "i == 1"}])",
                                        R"("parameters": {"masses": [4, 5, 6]},
      "output": {"columns": ["x", "y", "vx", "vy", "mass"]})"));
  EXPECT_THAT(outcome.table.header(), ElementsAre("t", "id", "x", "y", "vx", "vy", "mass"));
  EXPECT_THAT(outcome.table.rows,
              ElementsAre(all_near({0, 0, 9, 9, 0, 0, 1}, 0), all_near({0, 1, 1, 0.5, 1, 0, 4}, 0),
                          all_near({0, 2, 2, 0.5, 0, 0, 5}, 0), all_near({0, 3, 3, 0.5, 1, 2, 6}, 1e-15)));
}

TEST(Bodies, AreScatteredWithoutOverlapEvenWhenDense) {
  const Outcome discs = solved(in_box(R"([{"count": 380, "radius": 0.25}])"));
  EXPECT_GE(least_distance(discs, 2), 0.5);
  EXPECT_GE(std::ranges::min(discs.table.column("x")), 0.25);
  EXPECT_GE(least_distance(solved(in_box(R"([{"count": 1000, "radius": 0.5}])"), in_a_cube), 3, 10), 1);
  const Outcome few = solved(in_box(R"([{"count": 30, "radius": 0.2, "region": {"min": [2, 4], "max": [6, 7]}}])"));
  EXPECT_THAT(few.table.column("y"), testing::Each(AllOf(testing::Ge(4.2), testing::Le(6.8))));
}

TEST(Bodies, FollowTheSeed) {
  const std::string gas = in_box(R"([{"count": 5, "radius": 0.2, "velocity": [{"normal": {"mean": 0, "sd": 1}}, 3]}])");
  EXPECT_EQ(solved(gas).table.rows, solved(gas).table.rows);
  for (const char* column : {"x", "vx"})
    EXPECT_NE(solved(gas).table.column(column), solved(gas, {"seed=1"}).table.column(column));
  EXPECT_THAT(solved(gas).table.column("vy"), testing::Each(3));
}

TEST(Bodies, SitOnLattices) {
  const Outcome square = solved(in_box(R"([{"count": 25, "radius": 1, "lattice": "square"}])"));
  EXPECT_THAT(square.table.rows[7], ElementsAre(0, 7, 5, 3, 0, 0));
  const Outcome fcc = solved(in_box(R"([{"count": 500, "lattice": "fcc"}])"), in_a_cube);
  EXPECT_NEAR(least_distance(fcc, 3, 10), std::sqrt(2), 1e-12);
  const Outcome hex =
      solved(in_box(R"([{"count": 120, "lattice": "hex"}])"), {"box.periodic=true", R"j(box.max=[10, "6*sqrt(3)"])j"});
  EXPECT_NEAR(least_distance(hex, 2), 1, 1e-12);
  const Outcome around = solved(in_box(R"([{"count": 50, "radius": 0.3, "lattice": "hex"},
                                           {"position": [5, 5], "radius": 3}])"));
  EXPECT_EQ(around.table.rows.size(), 51U);
  EXPECT_EQ(around["max_overlap"], 0);
}

TEST(Bodies, StartAtExactlyTheirTemperature) {
  const Outcome outcome = solved(in_box(R"([{"count": 2000, "kT": 3, "mass": "9 - floor(i/1000)*8"}])"));
  EXPECT_NEAR(outcome["final.temperature"], 3, 1e-12);
  EXPECT_NEAR(outcome["final.momentum"], 0, 1e-10);
  double heavy_energy = 0;
  for (std::size_t id = 0; id < 1000; ++id) heavy_energy += 9 * std::pow(outcome.table.rows[id][4], 2) / 1000;
  EXPECT_NEAR(heavy_energy, 3, 0.4);
}

TEST(Bodies, AreReadFromAFile) {
  const TempFolder folder;
  const std::string scenario = in_box(fmt::format(R"({{"file": "{}", "radius": 0.1}})", folder.path("bodies.csv")));
  folder.write("bodies.csv", "name,X [cm],y,vy,mass\r\na,100,2,3,4\r\nb,500,6,7,8\r\n");
  const Outcome outcome = solved(scenario);
  EXPECT_THAT(outcome.table.rows[1], ElementsAre(0, 1, 5, 6, 0, 7));
  EXPECT_EQ(outcome["final.momentum_y"], 68);
  folder.write("bodies.csv", "x,y,mass\n1,1,1\n2,2,0\n");
  EXPECT_THAT(refusal(scenario), HasSubstr("bodies.csv:3: the mass must be above 0"));
  folder.write("bodies.csv", "x\n1\n");
  EXPECT_THAT(refusal(scenario), HasSubstr("in 1 dimensions, but the model has 2"));
}

TEST(Bodies, ThatCannotStartAreRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"([{"position": [1, 1], "radius": 1}, {"position": [2, 1], "radius": 0.5}])",
       "body 1 overlaps body 0 (model.bodies[0])"},
      {R"([{"position": [1, 9.5], "radius": 1}])", "body 0 is outside the box: its y is 9.5"},
      {R"([{"count": 1000000, "radius": 1}])", "count: 1000000 bodies do not fit"},
      {R"([{"count": 27, "radius": 1}])", "count: found no way to fit 27"},
      {R"([{"count": 26, "radius": 1, "lattice": "square"}])", "do not fit on a square lattice"},
      {R"([{"count": 1, "radius": 6}])", "does not fit in the box"},
      {R"([{"count": 4, "lattice": "fcc"}])", "use square or hex"},
      {R"([{"position": [1, 1, 1]}])", "has 3 components"},
      {R"([{"count": 3, "mass": "2 - i"}])", "must be above 0, but is 0 where i = 2"},
      {R"([{"count": 3, "mass": "i + 1[m]"}])", "must be a mass"},
      {R"([{"position": [1, 1], "velocity": [1, 0], "fixed": true}])", "cannot move"},
      {R"([{"radius": 1}])", "needs a 'position'"},
      {R"([{"count": 0}])", "makes no bodies"},
      {R"([{"count": 2, "region": {"min": [11, 0], "max": [12, 1]}}])", "outside the box"},
  };
  for (const auto& [bodies, message] : cases) EXPECT_THAT(refusal(in_box(bodies)), HasSubstr(message));
  EXPECT_THAT(refusal(in_box(R"([{"count": 2}])"), {"box=null"}), HasSubstr("somewhere to put them"));
}

const std::string pair = R"({"model": {"type": "balls", "box": {"min": [0], "max": [10], "periodic": true},
    "bodies": [{"position": [1], "velocity": [2], "radius": 0.5}, {"position": [4], "radius": 0.5}]},
    "time": {"stop": 5}, "output": {"at": [1, 4.5]}})";

TEST(BodyTable, HasChosenBodiesOrTheWholeSystem) {
  EXPECT_THAT(solved(pair, {"output.bodies=[1]"}).table.rows,
              ElementsAre(ElementsAre(1, 1, 4, 2), ElementsAre(4.5, 1, 1, 2)));
  const Outcome whole = solved(
      pair, {R"(output.columns=["energy", "collisions", "speed[1]", "x[0]"])", R"(output.units={"x[0]": "cm"})"});
  EXPECT_THAT(whole.table.rows, ElementsAre(ElementsAre(1, 2, 1, 2, 300), ElementsAre(4.5, 2, 1, 2, 300)));
  EXPECT_EQ(whole.table.headings.back().extent.value_or(Extent{}).max, 1000);
  EXPECT_EQ(whole["final.mean_squared_displacement"], (4 + 64) / 2);
  EXPECT_THAT(refusal(pair, {"output.bodies=[2]"}), HasSubstr("the ids are from 0 to 1"));
  EXPECT_THAT(refusal(pair, {"output.bodies=[1]", R"(output.columns=["energy"])"}), HasSubstr("ignored"));
}

TEST(BodyTable, IsSmoothForAFewAndEvenForMany) {
  const std::string thrown = in_box(R"([{"position": [1, 1], "velocity": [1, 4]}])");
  const Outcome one = solved(thrown, {R"(fields={"gravity": [0, -1]})", "time.stop=8"});
  EXPECT_GT(one.table.rows.size(), 20U);
  EXPECT_LT(worst_error(one, "y", [](double t) { return 1 + 4 * t - t * t / 2; }), 1e-13);
  EXPECT_EQ(solved(in_box(R"([{"count": 30, "kT": 1}])"), {"time.stop=7"}).table.rows.size(), 101U * 30);
}

TEST(BodyTable, NeverChangesTheSolution) {
  const std::string gas = in_box(R"([{"count": 60, "radius": 0.4, "kT": 1}])");
  const Outcome watched = solved(gas, {"time.stop=20", "output.every=0.37", R"(measure={"m": {"mean": "energy"}})"});
  EXPECT_EQ(watched["final.x[7]"], run_without_tables(gas, {"time.stop=20"})["final.x[7]"]);
}

TEST(BodyTable, WarnsOnceOfAColumnThatIsNotFinite) {
  // The square of this momentum overflows.
  const Outcome outcome = run(pair, {"model.bodies[0].mass=1e200", R"(output.columns=["momentum", "x"])"});
  EXPECT_TRUE(outcome.complete);
  EXPECT_EQ(outcome.table.rows.size(), 4U);
  EXPECT_EQ(outcome.warning_codes(), std::vector<std::string>{"not_finite"});
}

TEST(BodyMeasures, FollowTheSolution) {
  const Outcome outcome = solved(pair, {R"(measure={"before": {"value": "vx[0]", "at": 1, "before": true},
      "after": {"value": "vx[0]", "at": 1}, "wraps": {"first_time": "x[1] < 2"}, "top": {"max": "x[1]"},
      "path": {"integral": "speed[1]"}, "mean": {"mean": "x[0]", "to": 2}, "heat": {"rms": "temperature"}})"});
  EXPECT_THAT((std::vector{outcome["before"], outcome["after"], outcome["wraps"], outcome["top"], outcome["path"],
                           outcome["mean"], outcome["heat"]}),
              all_near({2, 0, 4, 10, 8, 2.5, 2}, 1e-12));
  EXPECT_THAT(refusal(pair, {R"(measure={"m": {"max": "x"}})"}), HasSubstr("say whose"));
  EXPECT_THAT(refusal(pair, {R"(measure={"m": {"max": "x[2]"}})"}), HasSubstr("from 0 to 1"));
}

TEST(BodyMeasures, FindAPeakBetweenCollisions) {
  const Outcome outcome =
      solved(in_box(R"([{"position": [1, 1], "velocity": [0, 4]}])", R"("measure": {"top": {"max": "y"},
          "when": {"time_of_max": "potential_energy"}, "far": {"max": "mean_squared_displacement"}})"),
             {R"(fields={"gravity": [0, -1]})", "time.stop=7"});
  EXPECT_THAT((std::vector{outcome["top"], outcome["when"], outcome["far"]}), all_near({9, 4, 64}, 1e-10));
}

}  // namespace
}  // namespace simrun::tests
