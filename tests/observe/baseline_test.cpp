#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/random/random.hpp"
#include "observe/baseline/mismatches.hpp"
#include "support/scenarios.hpp"
#include "support/temp_folder.hpp"

namespace simrun::tests {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// x goes from 0 to 4 m at 1 m/s, and u jumps from 0 to 1 at `when`.
const char* const ramp = R"({
  "parameters": {"when": 2.5},
  "model": {"type": "equations", "states": {"x": "0 m", "u": 0}, "derivatives": {"x": 1},
            "events": [{"name": "jump", "at": "when", "set": {"u": 1}}]},
  "integrator": {"method": "euler", "step": 0.25},
  "time": {"stop": 4},
  "output": {"every": 1}
})";
const char* const ramp_table = "t,x,u\n0,0,0\n1,1,0\n2,2,0\n3,3,1\n4,4,1\n";

class Baselines : public testing::Test {
 protected:
  std::vector<std::string> with_file(const std::string& table, std::vector<std::string> settings) const {
    folder_.write("b.csv", table);
    settings.insert(settings.begin(), "baseline=" + folder_.path("b.csv"));
    return settings;
  }

  /// Each as "name: message".
  std::vector<std::string> failures(const std::string& table, const std::vector<std::string>& settings = {},
                                    const std::string& scenario = ramp) const {
    const Outcome outcome = run_without_tables(scenario, with_file(table, settings));
    EXPECT_FALSE(outcome.results.checks.empty());
    std::vector<std::string> failed;
    for (const Check& check : outcome.results.checks) {
      if (!check.passed) failed.push_back(check.name + ": " + check.message);
    }
    return failed;
  }

  std::string diagnostic(const std::string& table, const std::vector<std::string>& settings = {}) const {
    return refusal(ramp, with_file(table, settings));
  }

 private:
  TempFolder folder_;
};

TEST_F(Baselines, PassTheTableOnUnchanged) {
  const Outcome outcome = run(ramp, with_file(ramp_table, {"baseline.abs=0", "baseline.time=0"}));
  EXPECT_EQ(outcome.table.rows, run(ramp).table.rows);
  EXPECT_EQ(outcome.results.checks.size(), 3);
  EXPECT_TRUE(outcome.results.checks_passed());
}

TEST_F(Baselines, SayWhereAndByHowMuchAColumnStrays) {
  EXPECT_THAT(failures(ramp_table, {"derivatives.x=1.25", "baseline.abs=0.3", "baseline.time=0"}),
              ElementsAre("baseline.x: x is 2.5 at t = 2, and the baseline has 2; the gap reaches 1 at t = 4, and may "
                          "be 0.3"));
}

TEST_F(Baselines, AddTheTwoMarginsOfValue) {
  const std::string off = "states.x=0.1";
  EXPECT_THAT(failures(ramp_table, {"states.x=3e-6"}), IsEmpty());
  EXPECT_EQ(failures(ramp_table, {"states.x=5e-6"}).size(), 1);
  EXPECT_THAT(failures(ramp_table, {off, "baseline.rel=0.026"}), IsEmpty());
  EXPECT_EQ(failures(ramp_table, {off, "baseline.rel=0.024"}).size(), 1);
  EXPECT_THAT(failures(ramp_table, {off, "baseline.rel=0.024", "baseline.abs.x=5 mm"}), IsEmpty());
  EXPECT_EQ(failures(ramp_table, {off, "baseline.abs.u=1"}).size(), 1);
  EXPECT_THAT(failures(ramp_table, {off, R"(baseline.columns=["u"])"}), IsEmpty());
}

TEST_F(Baselines, LetAJumpMoveWithinTheMarginOfTime) {
  const std::string table = "t,x,u\n0,0,0\n2.5,2.5,0\n2.5,2.5,1\n4,4,1\n";
  EXPECT_THAT(failures(table, {"output=null"}), IsEmpty());
  for (const char* moved : {"when=2.4", "when=2.6"}) {
    EXPECT_THAT(failures(table, {"output=null", moved, "baseline.time=110 ms"}), IsEmpty());
    EXPECT_THAT(failures(table, {"output=null", moved, "baseline.time=90 ms"}), ElementsAre(HasSubstr("baseline.u")));
  }
}

TEST_F(Baselines, MissNoSpikeOnEitherSide) {
  EXPECT_THAT(failures("t,x,u\n0,0,0\n1,1,0\n1.5,1.5,7\n2,2,0\n3,3,1\n4,4,1\n", {"baseline.time=0.6"}),
              ElementsAre(HasSubstr("the baseline has 7")));
  EXPECT_THAT(failures(ramp_table, {"events[0].set.u=7", "baseline.time=1.5"}), ElementsAre(HasSubstr("u is 7")));
}

TEST_F(Baselines, DoNotFillAnEmptyCellFromItsNeighbours) {
  EXPECT_THAT(failures("t,x,u\n0,0,\n1,1,0\n2,2,0\n3,3,1\n4,4,1\n"),
              ElementsAre("baseline.u: u is 0 at t = 0, and the baseline has none"));
}

TEST_F(Baselines, KeepBodiesApart) {
  const std::string pair = R"({"model": {"type": "balls", "bodies": [
    {"position": [0], "velocity": [0], "radius": 1}, {"position": [5], "velocity": [1], "radius": 1}]},
    "time": {"stop": 1}, "output": {"every": 1}, "baseline": {"columns": ["x"]}})";
  EXPECT_THAT(failures("t,id,x\n0,1,5\n1,1,6\n0,0,0\n1,0,0\n", {}, pair), IsEmpty());
  EXPECT_THAT(failures("t,id,x\n0,0,0\n0,1,5\n1,0,6\n1,1,0\n", {}, pair), ElementsAre(HasSubstr("x of id 0 is 0")));
  EXPECT_THAT(failures("t,id,x\n0,0,0\n1,0,0\n", {}, pair), ElementsAre(HasSubstr("no rows of id 1")));
}

TEST_F(Baselines, FailARunThatIsShorterOrLonger) {
  for (const char* stop : {"time.stop=3", "time.stop=5"})
    EXPECT_THAT(failures(ramp_table, {stop}), ElementsAre(AllOf(HasSubstr("baseline.t"), HasSubstr("from 0 to 4"))));
  EXPECT_THAT(failures(ramp_table, {"output=null", "output.at=[9]"}), ElementsAre(HasSubstr("has no rows")));
}

TEST_F(Baselines, FollowTimeBackward) {
  const std::string table = "t,x,u\n0,0,0\n-1,-1,0\n-2,-2,0\n";
  EXPECT_THAT(failures(table, {"time.stop=-2"}), IsEmpty());
  EXPECT_THAT(failures(table, {"time.stop=-2", "derivatives.x=2"}), ElementsAre(HasSubstr("x is -2 at t = -1,")));
}

TEST_F(Baselines, ConvertUnitsBothWays) {
  const std::string in_cm = "U;x [cm];t [ms]\r\n0;0;0\r\n0;200,0;2000\r\n1;300;3000\r\n1;400;4000\r\n";
  EXPECT_THAT(failures(in_cm), IsEmpty());
  EXPECT_THAT(failures(in_cm, {"output.units.x=cm", "states.x=9 mm", "baseline.abs.x=1 cm"}), IsEmpty());
  EXPECT_EQ(failures(in_cm, {"output.units.x=cm", "states.x=11 mm", "baseline.abs.x=1 cm"}).size(), 1);
  EXPECT_THAT(failures(ramp_table, {"output.units.x=ft", "output.units.t=min"}), IsEmpty());
}

TEST_F(Baselines, CompareStepsRowByRow) {
  const std::string doubling =
      R"({"model": {"type": "recurrence", "states": {"x": 1}, "update": {"x": "2*x"}, "steps": 2}})";
  EXPECT_THAT(failures("n,x\n0,1\n1,2\n2,4\n", {}, doubling), IsEmpty());
  EXPECT_THAT(failures("n,x\n0,1\n1,\n2,4\n", {}, doubling),
              ElementsAre("baseline.x: x is 2 at n = 1, and the baseline has none"));
  EXPECT_THAT(failures("n,x\n0,1\n1,2\n", {}, doubling), ElementsAre(HasSubstr("has 3 rows, and the baseline has 2")));
}

TEST_F(Baselines, RefuseWhatCouldNotBeCompared) {
  EXPECT_THAT(diagnostic(ramp_table, {"baseline=absent.csv"}),
              AllOf(HasSubstr("absent"), HasSubstr("--update-baselines")));
  EXPECT_THAT(diagnostic("t,x\n0,0\n"), AllOf(HasSubstr("'u'"), HasSubstr("--update-baselines")));
  EXPECT_THAT(diagnostic("t,x,u\n0,0,0\n2,2,0\n1,1,0\n"), HasSubstr("b.csv:4"));
  EXPECT_THAT(diagnostic("t,x [kg],u\n0,0,0\n"), HasSubstr("in the file it is a mass"));
  EXPECT_THAT(diagnostic(ramp_table, {"baseline.abs.xx=1"}), HasSubstr("did you mean 'x'"));
  EXPECT_THAT(diagnostic(ramp_table, {"baseline.abs.t=1"}), HasSubstr("baseline.time"));
  EXPECT_THAT(diagnostic(ramp_table, {"baseline.abs.x=1 kg"}), HasSubstr("must be a length"));
  EXPECT_THAT(diagnostic(ramp_table, {R"(baseline.columns=["y"])"}), HasSubstr("no column 'y'"));
}

/// A point's distance from all that a curve does within the slack, by looking at every line of it.
double plain_gap(const Polyline& points, const Polyline& other, double slack) {
  double largest = 0;
  for (std::size_t p = 0; p < points.times.size(); ++p) {
    double min = infinity;
    for (std::size_t i = 1; i < other.times.size(); ++i) {
      const double from = std::max(other.times[i - 1], points.times[p] - slack);
      const double to = std::min(other.times[i], points.times[p] + slack);
      const auto at = [&](double t) {
        return std::lerp(other.values[i - 1], other.values[i],
                         (t - other.times[i - 1]) / (other.times[i] - other.times[i - 1]));
      };
      const double nearest = std::clamp(points.values[p], std::min(at(from), at(to)), std::max(at(from), at(to)));
      if (from <= to) min = std::min(min, std::abs(points.values[p] - nearest));
    }
    if (min < infinity) largest = std::max(largest, min);
  }
  return largest;
}

TEST(Curves, TheMovingWindowFindsWhatAPlainSearchDoes) {
  RandomStream random({1}, "curves");
  const auto random_curve = [&] {
    Polyline curve;
    for (int i = 0; i < 30; ++i) {
      curve.times.push_back(i + 0.9 * random.uniform());
      curve.values.push_back(random.uniform());
    }
    return curve;
  };
  for (int trial = 0; trial < 200; ++trial) {
    const Polyline a = random_curve();
    const Polyline b = random_curve();
    const double slack = trial % 4 == 0 ? 0 : 4 * random.uniform();
    MismatchTracker misses(0);
    compare_curves(a, b, slack, misses);
    EXPECT_NEAR(misses.worst.value_or(Mismatch{}).gap, std::max(plain_gap(a, b, slack), plain_gap(b, a, slack)), 1e-12);
  }
}

}  // namespace
}  // namespace simrun::tests
