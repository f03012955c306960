#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "api/registry.hpp"
#include "core/statistics/quantile_sketch.hpp"
#include "core/text.hpp"
#include "simrun/simulation.hpp"
#include "study/designs/sampling.hpp"
#include "study/instances/model_cache.hpp"
#include "study/read/study_build_context.hpp"
#include "support/scenarios.hpp"
#include "support/temp_folder.hpp"

namespace simrun::tests {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string decay = R"({"parameters": {"k": 1, "spare": 0}, "time": {"stop": 1},
  "model": {"type": "equations", "states": {"y": 1}, "derivatives": {"y": "-k*y"}}})";

Outcome study_of(const std::string& scenario, const std::string& study, std::vector<std::string> settings = {}) {
  settings.push_back("study=" + study);
  return run(scenario, settings);
}

TEST(Sweep, CrossesItsPathsWithTheLastFastest) {
  const Outcome found =
      study_of(decay, R"({"sweep": {"k": [1, 2], "time.stop": {"from": 0.1, "to": 0.4, "count": 4}}})");
  EXPECT_THAT(found.table.header(),
              ElementsAre("member", "k", "time.stop", "status", "final.t", "final.y", "warnings", "reason"));
  EXPECT_THAT(found.table.column("time.stop"), ElementsAre(0.1, 0.2, 0.3, 0.4, 0.1, 0.2, 0.3, 0.4));
  for (const std::vector<double>& row : found.table.rows) EXPECT_NEAR(row[5], std::exp(-row[1] * row[2]), 1e-8);
  EXPECT_EQ(found["members"], 8);
  EXPECT_EQ(found["final.y.min_member"], 7);
  EXPECT_EQ(found["final.y.max"], found.table.rows[0][5]);
}

TEST(Sweep, CanBeChangedByAPathThatHoldsAPath) {
  const Outcome found = run(decay, {R"(study={"sweep": {"time.stop": [1]}})", "study.sweep.time.stop=[2, 3]"});
  EXPECT_THAT(found.table.column("final.t"), ElementsAre(2, 3));
}

TEST(Sweep, SpacesByRatios) {
  const Outcome found = study_of(decay, R"({"sweep": {"k": {"from": 0.001, "to": 10, "count": 5, "log": true}}})");
  EXPECT_THAT(found.table.column("k"), ElementsAre(0.001, 0.01, 0.1, 1, 10));
}

TEST(Sweep, MayGiveWhatTheScenarioLacks) {
  const Outcome found = study_of(
      decay, R"({"sweep": {"integrator.method": ["euler", "heun"], "integrator.step": [0.5]}})", {"integrator=rk4"});
  EXPECT_THAT(found.table.headings[1].labels, ElementsAre("euler", "heun"));
  EXPECT_THAT(found.table.column("final.y"), ElementsAre(0.25, 0.625 * 0.625));
}

TEST(Sweep, ReadsATableOfDesigns) {
  const TempFolder folder;
  folder.write("designs.csv", "K;Time.Stop [ms];Integrator.Method;Notes\n1;500;dopri5;first\n2,5;1000;radau5;second\n");
  const Outcome found = study_of(decay, R"({"sweep": {"file": ")" + folder.path("designs.csv") + "\"}}");
  EXPECT_THAT(found.table.column("final.y"),
              ElementsAre(DoubleNear(std::exp(-0.5), 1e-7), DoubleNear(std::exp(-2.5), 1e-7)));
}

TEST(Sweep, GathersTheResultsOfEverySize) {
  const Outcome found = run(R"({"parameters": {"N": 1}, "time": {"stop": 1}, "study": {"sweep": {"N": [1, 3]}},
    "model": {"type": "equations", "states": {"x[i=0..N-1]": 0}, "derivatives": {"x[i=0..N-1]": "i"}}})");
  EXPECT_NEAR(found["final.x[2].max"], 2, 1e-12);
  EXPECT_EQ(found["final.x[2].missing"], 1);
}

TEST(Sweep, GoesOnPastAMemberThatFails) {
  const Outcome found = study_of(decay, R"({"sweep": {"k": [-0.5, -2, 1]}})", {"derivatives.y=-k*y^2"});
  EXPECT_FALSE(found.complete);
  EXPECT_THAT(found.results.error, HasSubstr("member 1 failed"));
  EXPECT_THAT(found.table.column("status"), ElementsAre(0, 1, 0));
  EXPECT_EQ(found["failed"], 1);
  EXPECT_EQ(found["final.y.missing"], 1);
  EXPECT_NEAR(found["final.y.max"], 2, 1e-6);
}

TEST(Sweep, FailsOnlyTheMembersWhoseScenarioCannotBe) {
  const Outcome found =
      study_of(R"({"model": "derby"})", R"({"sweep": {"car.cg[0]": ["9 in", "1 in", "0 in", "8 in"]}})");
  EXPECT_THAT(found.table.column("status"), ElementsAre(1, 0, 0, 1));
  EXPECT_THAT(found.results.error, HasSubstr("ahead of the nose"));
  EXPECT_THAT(found.results.warnings.at(0).message, HasSubstr("member 2 warned"));
}

TEST(Sweep, ChecksEachMemberAndEachStatistic) {
  const Outcome found = study_of(
      decay, R"({"sweep": {"k": [1, 2, 3]}})",
      {R"json(expect={"final.y": {"near": "exp(-k)", "rel": 1e-6}, "final.t": {"max": "k - 1.5"}, "final.y.max": {"min": 0.5}})json"});
  ASSERT_EQ(found.results.checks.size(), 3);
  EXPECT_TRUE(found.results.checks[0].passed);
  EXPECT_THAT(found.results.checks[1].message, HasSubstr("2 of 3 members missed (0, 1)"));
  EXPECT_FALSE(found.results.checks[2].passed);
}

TEST(Study, RefusesSlipsBeforeItRuns) {
  const std::vector<std::pair<std::string, std::string>> slips{
      {R"({})", "needs one of"},
      {R"({"sweep": {"kk": [1]}})", "did you mean 'k'"},
      {R"({"sweep": {"spare": [1]}})", "nothing uses 'spare'"},
      {R"({"sweep": {"k": [1], "parameters.k": [2]}})", "same field"},
      {R"({"sweep": {"time.stop": [1, "2 kg"]}})", "must be a time"},
      {R"({"sweep": {"integrator.rtol": [0.1, 2]}})", "must be from"},
      {R"({"sweep": {"integrator.method": ["dopri5", "dopri6"]}})", "dopri6"},
      {R"({"sweep": {"k": {"from": 0, "to": 1, "count": 3, "log": true}}})", "same side of 0"},
      {R"({"sweep": {"seed": {"from": 0, "to": 1, "count": 3}}})", "whole number"},
      {R"({"sweep": {"k": {"from": 0, "to": 1, "count": 1e5}, "seed": {"from": 1, "to": 1e5, "count": 1e5}}})",
       "limit"},
      {R"({"variants": {"base": {"k": 2}}})", "reserved"},
      {R"({"variants": {"a": {"states.z": 2}}})", "'z'"},
      {R"({"variants": {"a": {"k": 2}}, "replications": 2, "sample": {"k": 1}})", "would undo"},
      {R"({"sample": {"k": 1}})", "replications"},
      {R"({"convergence": {}})", "fixed step"},
      {R"({"replications": 9, "table": "bands"})", "every"},
      {R"({"sensitivity": {"of": ["y"], "to": ["k"]}})", "final.y"},
      {R"({"sensitivity": {"of": ["final.y"], "to": ["integrator.method"]}})", "not a number"},
  };
  for (const auto& [study, message] : slips)
    EXPECT_THAT(refusal(decay, {"study=" + study}), HasSubstr(message)) << study;
}

TEST(Study, WarnsOnceOfBareNumbersAndOnlyOfTheUsers) {
  const std::string derby = R"({"model": "derby"})";
  EXPECT_THAT(study_of(derby, R"({"sweep": {"car.mass": [0.14]}})").warning_codes(), ElementsAre("bare_number"));
  EXPECT_THAT(study_of(derby, R"({"sweep": {"car.cg[1]": {"from": 0, "to": "1 cm", "count": 3}}})").warning_codes(),
              IsEmpty());
}

// A model that used a value without saying so would give a member the results of another.
TEST(Study, GivesEachMemberTheBitsOfARunOfItsOwnInEveryModel) {
  for (const ModelType& type : registry().models) {
    const Document document = Document::parse(sample_of(type).json(), "new.json", registry().schema);
    BuildContext reader;
    study::StudyBuildContext build_context(reader, document, registry(), {});
    const std::vector<std::string> paths = build_context.numeric_paths();
    for (std::size_t k = 0; k < paths.size(); k += 1 + paths.size() / 8) {
      const std::string& path = paths[k];
      const double value =
          build_context.value_of(build_context.full_path(path, ConfigNode(document.root, registry().schema)))
              ->term.expr.declared_value();
      const std::string other = exact_text(value != 0 ? 0.97 * value : 0.01);
      const std::string text = to_text(document.root);
      const std::string change = fmt::format("{}={}", path, other);
      if (refusal(text, {change}) != "accepted") continue;
      const Outcome alone = run_without_tables(text, {change});
      const Outcome swept =
          study_of(text, fmt::format(R"({{"sweep": {{"{}": [{}, {}]}}}})", path, exact_text(value), other));
      for (const Result& result : alone.results.values) {
        const double member = swept.table.column(result.name).back();
        EXPECT_TRUE(result.value ? member == *result.value : std::isnan(member))
            << type.declaration.name << ": " << path << ", " << result.name;
      }
    }
  }
}

TEST(ModelCache, ReadsAgainOnlyForAChangeOfStructure) {
  const Document document = Document::parse(R"({"model": "derby"})", "test.json", registry().schema);
  study::ModelCache model_cache(document, registry(), {{"mass", "model.car.mass"}, {"stop", "time.stop"}});
  const auto specimen_at = [&](double mass, double stop) {
    study::ModelInstance subject;
    model_cache.prepare(std::vector{mass, stop, 0.0}, subject);
    return subject.specialized;
  };
  EXPECT_EQ(specimen_at(0.1, 1), specimen_at(0.2, 1));
  EXPECT_NE(specimen_at(0.1, 1), specimen_at(0.1, 2));
  EXPECT_EQ(specimen_at(0.1, 2), specimen_at(0.2, 2));
  EXPECT_THROW(specimen_at(-0.1, 1), InputError);
}

TEST(ModelCache, DoesNotReadAgainForTheTimesOfEvents) {
  const std::string scenario = R"({"parameters": {"T": 1, "P": 1}, "time": {"stop": 4}, "model": {"type": "equations",
    "states": {"sum": 0}, "events": [{"name": "listed", "at": ["T", 2], "set": {"sum": "10*sum + t"}},
                                     {"name": "periodic", "every": "P", "offset": "P/2", "until": "T"}]}})";
  const Document document = Document::parse(scenario, "test.json", registry().schema);
  study::ModelCache model_cache(document, registry(), {{"T", "parameters.T"}, {"P", "parameters.P"}});
  const auto specimen_at = [&](double time, double period) {
    study::ModelInstance subject;
    model_cache.prepare(std::vector{time, period, 0.0}, subject);
    return subject.specialized;
  };
  EXPECT_EQ(specimen_at(1, 1), specimen_at(3, 0.5));
  EXPECT_THROW(specimen_at(1, 1e-12), InputError);
  EXPECT_THROW(specimen_at(1, -1), InputError);

  const Outcome swept = study_of(scenario, R"({"sweep": {"T": [-1, 1, 2, 3]}})");
  EXPECT_EQ(swept.table.column("final.sum"), (std::vector<double>{2, 12, 2, 23}));
  EXPECT_EQ(swept.table.column("periodic.count"), (std::vector<double>{0, 1, 2, 3}));
}

const std::string walk = R"({"model": {"type": "random_walk", "dimensions": 1, "steps": 4, "gaussian": {"sd": 1}}})";

TEST(Replications, GiveTheTextbookStatisticsOfTheirRows) {
  const Outcome found = study_of(walk, R"({"replications": 11})");
  std::vector<double> x = found.table.column("final.x");
  const double mean = std::accumulate(x.begin(), x.end(), 0.0) / 11;
  const double sd = std::sqrt((std::inner_product(x.begin(), x.end(), x.begin(), 0.0) - 11 * mean * mean) / 10);
  EXPECT_EQ(x.front(), run(walk)["final.x"]);
  std::ranges::sort(x);
  EXPECT_NEAR(found["final.x.mean"], mean, 1e-14);
  EXPECT_NEAR(found["final.x.sd"], sd, 1e-14);
  EXPECT_NEAR(found["final.x.ci_high"], mean + 2.228138852 * sd / std::sqrt(11), 1e-8);
  EXPECT_EQ(found["final.x.p50"], x[5]);
  EXPECT_NEAR(found["final.x.p05"], (x[0] + x[1]) / 2, 1e-14);
}

TEST(Replications, StopAtThePrecisionOrSayThatTheyDidNot) {
  const Outcome found = study_of(walk, R"({"replications": 1e5, "precision": {"of": "final.x", "abs": 0.2}})");
  EXPECT_LE(found["final.x.ci_high"] - found["final.x.mean"], 0.2);
  EXPECT_NEAR(found["members"], 4 * 1.96 * 1.96 / 0.04, 120);
  EXPECT_EQ(found.table.rows.size(), found["members"]);
  EXPECT_THAT(study_of(walk, R"({"replications": 50, "precision": {"of": "final.x", "abs": 0.2}})").warning_codes(),
              ElementsAre("imprecise"));
}

TEST(Replications, FailAMemberWhoseDrawIsOutOfRange) {
  const Outcome found = study_of(
      R"({"model": {"type": "projectile", "speed": 1, "angle": 1}})",
      R"({"replications": 40, "sample": {"speed": {"uniform": {"min": -1, "max": 3}}}, "sampling": "latin_hypercube"})");
  EXPECT_EQ(found["failed"], 10);
}

TEST(Replications, TakeASpreadInDegreesAsADifference) {
  const Outcome found = study_of(
      decay,
      R"({"replications": 256, "sampling": "sobol", "sample": {"states.y": {"normal": {"mean": "20 degC", "sd": "2 degC"}}}})",
      {"k=0"});
  EXPECT_NEAR(found["final.y.mean"], 293.15, 0.05);
  EXPECT_NEAR(found["final.y.sd"], 2, 0.05);
}

TEST(Replications, WarnWhenACheckedStatisticLeavesMembersOut) {
  const std::vector<std::string> settings{R"(measure={"up": {"first_time": "x > 1"}})",
                                          R"(expect={"up.max": {"max": 9}})"};
  EXPECT_THAT(study_of(walk, R"({"replications": 20})", settings).warning_codes(), ElementsAre("missing"));
  EXPECT_THAT(study_of(walk, R"({"replications": 20})", {settings[0]}).warning_codes(), IsEmpty());
}

TEST(Sampling, PutsOnePointInEachStratum) {
  using Method = study::Sampler::Method;
  for (const std::uint64_t count : {1, 7, 100, 1025}) {
    const study::Sampler sampler(Method::latin_hypercube, 3, "k", 0, count);
    std::set<double> strata;
    for (std::uint64_t i = 0; i < count; ++i)
      strata.insert(std::floor(sampler.fraction(i) * static_cast<double>(count)));
    EXPECT_EQ(strata.size(), count);
  }
  const study::Sampler across(Method::sobol, 3, "a", 0, 256);
  const study::Sampler down(Method::sobol, 3, "b", 1, 256);
  std::set<std::pair<double, double>> squares;
  for (std::uint64_t i = 0; i < 256; ++i)
    squares.emplace(std::floor(16 * across.fraction(i)), std::floor(16 * down.fraction(i)));
  EXPECT_EQ(squares.size(), 256);
}

TEST(Variants, ShareRandomNumbersAndPairTheirDifferences) {
  const Outcome found = study_of(walk, R"({"variants": {"pushed": {"gaussian.drift": [0.5]}}, "replications": 30})");
  EXPECT_NEAR(found["pushed.final.x.mean.change"], 2, 1e-12);
  EXPECT_NEAR(found["pushed.final.x.mean.change.ci_low"], 2, 1e-12);
  EXPECT_GT(found["pushed.final.x.ci_high"] - found["pushed.final.x.ci_low"], 1);
}

TEST(Convergence, FindsTheOrderAndTheLimit) {
  const Outcome found =
      study_of(decay, R"({"convergence": {"halvings": 4}})", {R"(integrator={"method": "heun", "step": 0.1})"});
  EXPECT_THAT(found.table.column("integrator.step"), ElementsAre(0.1, 0.05, 0.025, 0.0125, 0.00625));
  EXPECT_NEAR(found["final.y.order"], 2, 0.03);
  const double error = found.table.column("final.y").back() - std::exp(-1);
  EXPECT_NEAR(found["final.y.error"], error, 0.03 * error);
  EXPECT_NEAR(found["final.y.extrapolated"], std::exp(-1), 0.03 * error);
}

TEST(Tables, HoldEveryTrajectoryOrTheirBands) {
  const Outcome all = study_of(decay, R"({"sweep": {"k": [0, 1]}, "table": "trajectories"})", {"output.every=0.5"});
  EXPECT_THAT(all.table.header(), ElementsAre("member", "k", "t", "y"));
  EXPECT_THAT(all.table.column("t"), ElementsAre(0, 0.5, 1, 0, 0.5, 1));
  const Outcome bands = study_of(walk, R"({"replications": 50, "table": "bands"})");
  EXPECT_THAT(bands.table.column("members"), Each(50));
  EXPECT_EQ(bands.table.column("x.mean").back(), bands["final.x.mean"]);
  EXPECT_EQ(bands.table.column("x.p95").back(), bands["final.x.p95"]);
}

TEST(QuantileSketch, KeepTheirRankInBoundedMemory) {
  std::vector<double> values(100'000);
  std::iota(values.begin(), values.end(), 0);
  std::ranges::shuffle(values, std::mt19937(1));
  QuantileSketch quantiles(512);
  for (const double value : values) quantiles.add(value);
  const double slack = 1e5 * std::log2(1e5 / 512) / 512;
  EXPECT_THAT(quantiles.at({0.05, 0.5}), ElementsAre(DoubleNear(5000, slack), DoubleNear(50000, slack)));
}

TEST(Library, TakesAStudyOneMemberAtATime) {
  Scenario scenario = Scenario::parse(decay);
  scenario.set("study", R"({"sweep": {"k": [1, 2, 3]}})");
  Simulation simulation(scenario);
  std::vector<double> seen;
  while (simulation.advance()) seen.push_back(simulation.value("k"));
  EXPECT_THAT(seen, ElementsAre(1, 2, 3));
  EXPECT_EQ(simulation.results().at("members"), 3);
}

}  // namespace
}  // namespace simrun::tests
