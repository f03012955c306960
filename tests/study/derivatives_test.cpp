#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <random>

#include "api/registry.hpp"
#include "core/text.hpp"
#include "sim/graph/sensitivity/differentiator.hpp"
#include "support/scenarios.hpp"
#include "support/temp_folder.hpp"

namespace simrun::tests {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string equations(const std::string& parameters, const std::string& model, const std::string& rest) {
  return R"({"parameters": {)" + parameters + R"(}, "model": {"type": "equations", )" + model + "}, " + rest + "}";
}

Outcome differentiate(const std::string& scenario, const std::string& of, const std::string& to,
                      const std::string& method) {
  return run(scenario,
             {fmt::format(R"(study={{"sensitivity": {{"of": {}, "to": {}, "method": "{}"}}}})", of, to, method)});
}

class ExactSlopes : public testing::TestWithParam<const char*> {
 protected:
  static void expect(const std::string& scenario, const std::string& of, const std::string& to, double slope,
                     double share = 1e-6) {
    const Outcome found = differentiate(scenario, '"' + of + '"', "[\"" + to + "\"]", GetParam());
    EXPECT_NEAR(found["d(" + of + ")/d(" + to + ")"], slope, share * std::abs(slope) + 1e-9) << of << " by " << to;
    EXPECT_THAT(found.results.notes, ElementsAre(HasSubstr(std::string("exact, by the ") + GetParam()))) << of;
    EXPECT_THAT(found.warning_codes(), IsEmpty()) << of;
    EXPECT_EQ(found[of], run_without_tables(scenario)[of]);
  }
};

TEST_P(ExactSlopes, FollowParametersThroughExpressionsAndInitialValues) {
  const std::string scenario =
      equations(R"("a": 0.5, "k": "2*a")", R"("states": {"y": "a^2"}, "derivatives": {"y": "-k*y"})",
                R"json("time": {"stop": 1}, "measure": {"both": {"formula": "a*log(final.y)"}})json");
  expect(scenario, "final.y", "a", 0.5 * std::exp(-1));
  expect(scenario, "final.y", "k", -0.25 * std::exp(-1));
  expect(scenario, "final.y", "states.y", std::exp(-1));
  expect(scenario, "both", "a", std::log(0.25));
}

TEST_P(ExactSlopes, HoldForEveryKindOfMeasure) {
  const std::string scenario = equations(
      R"("w": 2, "A": 3)", R"("states": {"x": 0, "v": "A*w"}, "derivatives": {"x": "v", "v": "-w^2*x"})",
      R"json("time": {"stop": 2}, "measure": {"top": {"max": "x"}, "low": {"min": "x"}, "when": {"time_of_max": "x"},
         "area": {"integral": "x", "to": 1}, "mean": {"mean": "x", "from": 1}, "rms": {"rms": "x"}, "at": {"value": "v", "at": 0.3},
         "first": {"first_time": "x > 1.5"}, "last": {"last_time": "x > 1.5"},
         "corner": {"max": "min(x, v)"}})json");
  expect(scenario, "top", "A", 1);
  expect(scenario, "low", "w", 6 * std::cos(4));
  expect(scenario, "when", "w", -std::numbers::pi / 8, 1e-5);
  expect(scenario, "area", "A", (1 - std::cos(2)) / 2);
  expect(scenario, "mean", "A", (std::cos(2) - std::cos(4)) / 2);
  expect(scenario, "rms", "A", std::sqrt(0.5 - std::sin(8) / 16));
  expect(scenario, "at", "w", 3 * std::cos(0.6) - 1.8 * std::sin(0.6));
  expect(scenario, "first", "w", -std::numbers::pi / 24);
  expect(scenario, "last", "w", -5 * std::numbers::pi / 24);
  expect(scenario, "corner", "A", 2 / std::sqrt(5));
}

TEST_P(ExactSlopes, PassThroughBouncesToAMovingEnd) {
  const std::string scenario =
      equations(R"("H": 20, "g": 10, "e": 0.5)",
                R"("states": {"y": "H", "v": 0}, "derivatives": {"y": "v", "v": "-g"}, "events": [
          {"name": "hit", "when": "y < 0", "set": {"v": "-e*v"}}, {"name": "apex", "when": "v < 0 and y < H/2 and t > 2.5", "stop": true}])",
                R"("time": {"stop": 9}, "measure": {"fastest": {"min": "v"}, "rebound": {"max": "v"}})");
  expect(scenario, "hit.first", "H", 0.05);
  expect(scenario, "final.t", "e", 2);
  expect(scenario, "final.y", "e", 20);
  expect(scenario, "fastest", "H", -0.5);
  expect(scenario, "rebound", "H", 0.25);
  expect(scenario, "hit.count", "H", 0);
}

TEST_P(ExactSlopes, PassThroughSwitchesAndSliding) {
  expect(equations(R"("T": 0.7)", R"json("states": {"x": 0}, "derivatives": {"x": "if(t < T, 3, 1)"})json",
                   R"("time": {"stop": 2})"),
         "final.x", "T", 2);
  expect(equations(R"("mu": 2)", R"json("states": {"x": 0, "v": 2}, "derivatives": {"x": "v", "v": "-mu*sign(v)"})json",
                   R"("time": {"stop": 3})"),
         "final.x", "mu", -0.5);
}

/// A decay at the rate k, which an event with this trigger tops up by 100.
std::string dosed(const std::string& parameters, const std::string& trigger, const std::string& rest) {
  return equations(parameters,
                   R"("states": {"y": 0}, "derivatives": {"y": "-k*y"},
                      "events": [{"name": "dose", "set": {"y": "y + 100"}, )" +
                       trigger + "}]",
                   rest);
}

const std::string late_dose =
    dosed(R"("T": "300.9 d", "k": "1 per h")", R"("at": "T")", R"("time": {"stop": "301 d"})");
const double late_slope = 100 * std::exp(-2.4) / 3600;

TEST_P(ExactSlopes, FollowTheTimesOfAnEvent) {
  expect(late_dose, "final.y", "T", late_slope);
  expect(late_dose, "dose.first", "T", 1);
  const std::string listed = dosed(R"("T": 1, "k": 1)", R"("at": ["2*T", 0.5, "T", "9*T", -1])",
                                   R"("time": {"stop": 3}, "measure": {"area": {"integral": "y"}, "top": {"max": "y"},
                                      "peak": {"time_of_max": "y"}})");
  expect(listed, "final.y", "T", 200 * std::exp(-1) + 100 * std::exp(-2));
  expect(listed, "final.y", "model.events[0].at[1]", 100 * std::exp(-2.5));
  expect(listed, "area", "T", -200 * std::exp(-1) - 100 * std::exp(-2));
  expect(listed, "top", "T", -100 * std::exp(-0.5));
  expect(listed, "peak", "T", 1);
  expect(dosed(R"("T": 2, "k": 1)", R"("at": "T", "stop": true)", R"("title": "ends by the event")"), "final.t", "T",
         1);
}

TEST_P(ExactSlopes, FollowThePeriodAndOffsetOfAnEvent) {
  const auto periodic = [](double offset, double stop) {
    return dosed(fmt::format(R"("P": 1, "first": {}, "last": 2000.6, "k": 1)", offset),
                 R"("every": "P", "offset": "first", "until": "last")", fmt::format(R"("time": {{"stop": {}}})", stop));
  };
  for (const auto& [offset, stop] : {std::pair(0.25, 2.5), {0.0, 2.5}, {0.25, 2002.0}, {0.25, -2.5}}) {
    const double direction = stop > 0 ? 1 : -1;
    double by_offset = 0;
    double by_period = 0;
    for (int tick = 0; offset + tick < std::min(std::abs(stop), 2000.6); ++tick) {
      const double slope = direction * 100 * std::exp(direction * (offset + tick) - stop);
      by_offset += slope;
      by_period += tick * slope;
    }
    std::string scenario = periodic(offset, stop);
    if (stop < 0) scenario.insert(scenario.find("2000.6"), "-");
    expect(scenario, "final.y", "first", by_offset);
    expect(scenario, "final.y", "P", by_period);
    expect(scenario, "final.y", "last", 0);
  }
}

TEST_P(ExactSlopes, LeaveToDifferencesOnlyWhatWouldPartTwoEvents) {
  const Outcome found =
      differentiate(dosed(R"("T": 1, "k": 1)", R"("at": "T"}, {"name": "other", "at": 1)", R"("time": {"stop": 3})"),
                    R"("final.y")", R"(["k", "T"])", GetParam());
  EXPECT_NEAR(found["d(final.y)/d(k)"], -200 * std::exp(-2), 1e-5);
  EXPECT_NEAR(found["d(final.y)/d(T)"], 100 * std::exp(-2), 1e-4);
  EXPECT_THAT(found.results.notes, ElementsAre(HasSubstr("are exact"), HasSubstr("by T are central differences")));
}

TEST_P(ExactSlopes, DoNotMoveAFixedReadingWithAnEvent) {
  const std::string scenario = dosed(R"("T": 1, "k": 1)", R"("at": "T")", R"("time": {"stop": 3},
      "measure": {"before": {"value": "t^2", "at": 1, "before": true}, "edge": {"max": "t^2", "to": 1}})");
  expect(scenario, "before", "T", 0);
  EXPECT_NEAR(differentiate(scenario, R"("edge")", R"("T")", GetParam())["d(edge)/d(T)"], 0, 1e-9);
}

TEST_P(ExactSlopes, HoldByAnExponentFromZeroAndByARateInPieces) {
  expect(equations(R"("h": 2)", R"("states": {"c": 0, "y": 0}, "derivatives": {"c": 1, "y": "c^h"})",
                   R"("time": {"stop": 1})"),
         "final.y", "h", -1.0 / 9);
  expect(equations(R"("p": [0.5, 0.5, 0.5])",
                   R"("states": {"y": 1}, "derivatives": {"y": "if(t <= 1, p[0], if(t <= 2, p[1], p[2]))*y"})",
                   R"("time": {"stop": 3}, "measure": {"s": {"integral": "y"}})"),
         "s", "p[2]", 4 * std::numbers::e - 2 * std::exp(1.5));
}

TEST_P(ExactSlopes, DoNotTakeAnUpdateOfZeroForADraw) {
  expect(R"({"parameters": {"a": 0.5}, "model": {"type": "recurrence", "states": {"x": 1, "kick": 1},
             "update": {"x": "if(x > 0, a*x, 0) + kick", "kick": "0"}, "steps": 3}})",
         "final.x", "a", 1.75, 1e-12);
}

TEST_P(ExactSlopes, ControlTheirOwnErrorAtAnEquilibrium) {
  expect(equations(R"("a": 0)", R"("states": {"x": "a", "v": 0}, "derivatives": {"x": "v", "v": "-x"})",
                   R"("time": {"stop": 20})"),
         "final.x", "a", std::cos(20), 1e-5);
}

TEST_P(ExactSlopes, WorkOnStiffProblemsAndBackwardInTime) {
  expect(equations(R"("k": 1, "fast": 1e7)",
                   R"json("states": {"x": 1, "y": 0}, "derivatives": {"x": "-k*y", "y": "fast*(x - y)"})json",
                   R"("time": {"stop": 2})"),
         "final.y", "k", -2 * std::exp(-2), 1e-5);
  expect(equations(R"("k": 1)", R"("states": {"y": 1}, "derivatives": {"y": "-k*y"})", R"("time": {"stop": -1})"),
         "final.y", "k", std::numbers::e);
}

// Each jump magnifies the run's error a millionfold. The value is that of differences at a tolerance of 1e-12.
TEST_P(ExactSlopes, AreRefinedWhereTheyAreIllConditioned) {
  expect(
      equations(R"("mu": 1000)", R"("states": {"x": 2, "v": 0}, "derivatives": {"x": "v", "v": "mu*(1 - x^2)*v - x"})",
                R"("time": {"stop": 2000})"),
      "final.x", "mu", 0.00178479372, 1e-5);
}

TEST_P(ExactSlopes, AreThoseOfAFixedStepsOwnAnswerAndOfARecurrence) {
  expect(equations(R"("k": 1)", R"("states": {"y": 1}, "derivatives": {"y": "-k*y"})",
                   R"("time": {"stop": 1}, "integrator": {"method": "euler", "step": 0.1})"),
         "final.y", "k", -std::pow(0.9, 9), 1e-12);
  const std::string loan =
      R"({"parameters": {"r": 1.1}, "measure": {"total": {"integral": "x"}, "most": {"max": "x", "to": 2}},
    "model": {"type": "recurrence", "states": {"x": 1}, "update": {"x": "r*x"}, "steps": 3}})";
  expect(loan, "final.x", "r", 3 * 1.21, 1e-12);
  expect(loan, "total", "r", 3.2, 1e-12);
  expect(loan, "most", "r", 2.2, 1e-12);
}

TEST_P(ExactSlopes, ReachTheElementsOfArrays) {
  expect(
      equations(R"("k": [1, 2, 3])", R"("states": {"y[i=0..2]": "i + 1"}, "derivatives": {"y[i=0..2]": "-k[i]*y[i]"})",
                R"("time": {"stop": 1})"),
      "final.y[1]", "k[1]", -2 * std::exp(-2));
}

INSTANTIATE_TEST_SUITE_P(Methods, ExactSlopes, testing::Values("forward", "adjoint"));

std::string random_model(std::mt19937& random) {
  const auto number = [&] { return 0.5 + static_cast<double>(random() % 1000) / 1000; };
  const std::vector<std::string> forces{"a*sin(b*t)", "-a*abs(v)*v/4", "if(x > b/4, -a, 0)", "a*tanh(b*x)/2",
                                        "clamp(-a*v, -b/3, b/3)"};
  const std::vector<std::string> changes{R"("v": "-c*v/1.6")", R"("v": "-v - c/5", "z": "z + x*t")",
                                         R"("v": "-v", "z": "c*z")"};
  const std::string parameters = fmt::format(R"("a": {}, "b": {}, "c": {})", number(), number(), number());
  const std::string& force = forces[random() % forces.size()];
  const std::string& change = changes[random() % changes.size()];
  return equations(
      parameters,
      fmt::format(
          R"json("states": {{"x": "2 + a", "v": "b", "z": 1}}, "derivatives": {{"x": "v", "v": "-2*x + {}", "z": "x - c*z"}},
                     "events": [{{"name": "wall", "when": "x < -c/4", "set": {{{}}}}}, {{"name": "kick", "every": 1.7, "set": {{"z": "z + a*uniform(0, 1)"}}}}])json",
          force, change),
      R"("time": {"stop": 4.5}, "integrator": {"method": "auto", "rtol": 1e-11}, "measure": {"top": {"max": "v"}, "area": {"integral": "x*z"}})");
}

TEST(Slopes, AgreeByAllThreeMethodsOnRandomModelsWithEvents) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const std::string scenario = random_model(random);
    const auto by = [&](const char* method) {
      return differentiate(scenario, R"(["final.x", "final.z", "wall.last", "top", "area"])",
                           R"(["a", "b", "c", "states.x", "states.z"])", method);
    };
    const Outcome forward = by("forward");
    const Outcome adjoint = by("adjoint");
    const Outcome differences = by("differences");
    ASSERT_THAT(forward.results.notes, ElementsAre(HasSubstr("exact"))) << scenario;
    ASSERT_GT(forward["wall.count"], 0) << scenario;
    for (const Result& result : forward.results.values) {
      if (!result.name.starts_with("d(") || result.name.ends_with("relative")) continue;
      const double slope = forward[result.name];
      EXPECT_NEAR(adjoint[result.name], slope, 1e-7 * (1 + std::abs(slope))) << result.name << ", seed " << seed;
      EXPECT_NEAR(differences[result.name], slope, 1e-5 * (1 + std::abs(slope))) << result.name << ", seed " << seed;
    }
  }
}

TEST(Slopes, AreTheSameFromCheckpointsAsFromMemory) {
  std::mt19937 random(1);
  const std::string map =
      R"({"parameters": {"a": 0.9}, "model": {"type": "recurrence", "states": {"x": 1}, "update": {"x": "a*x + n"}, "steps": 99}})";
  for (const std::string& scenario : {random_model(random), map}) {
    const CompiledScenario compiled(Document::parse(scenario, "test.json", registry().schema), registry());
    const Differentiator differentiator(
        compiled, {1}, {{1, 3}}, {{std::ranges::find(compiled.values, "parameters.a", &FieldValue::path)->handle}});
    const auto slopes = [&](std::size_t budget) {
      const auto drive = [](sim::Run& run, RunResults& /*report*/) {
        while (run.advance(100)) {
        }
        run.finish(true);
      };
      RunResults report;
      return differentiator
          .find({{{}, compiled.graph->parameters(), {}, report},
                 Differentiator::Method::adjoint,
                 {1},
                 drive,
                 [] {},
                 budget})
          .partials;
    };
    ASSERT_EQ(slopes(1U << 20U).size(), 2);
    EXPECT_THAT(slopes(100), testing::Pointwise(testing::DoubleNear(1e-8), slopes(1U << 20U)));
  }
}

TEST(Slopes, FallBackToDifferencesAndSaySo) {
  const std::string decay =
      equations(R"("k": 1)", R"("states": {"y": 1}, "derivatives": {"y": "-k*y"})", R"("time": {"stop": 1})");
  const Outcome found = differentiate(decay, R"("final.y")", R"(["k", "time.stop"])", "auto");
  EXPECT_NEAR(found["d(final.y)/d(time.stop)"], -std::exp(-1), 1e-6);
  EXPECT_NEAR(found["d(final.y)/d(k).relative"], -1, 1e-6);
  EXPECT_THAT(found.results.notes,
              ElementsAre(HasSubstr("are exact"), HasSubstr("by time.stop are central differences")));

  const Outcome queue = differentiate(R"({"parameters": {"s": 0.5}, "time": {"stop": 1e5}, "model": {"type": "queue",
    "arrivals": [{"to": "q", "rate": 1}], "stations": {"q": {"service": {"exponential": {"mean": "s"}}}}}})",
                                      R"("q.mean_sojourn")", R"("s")", "auto");
  EXPECT_NEAR(queue["d(q.mean_sojourn)/d(s)"], 4, 0.3);
}

TEST(Slopes, ByALateTimeTakeAStepThatSuitsWhatHappensThen) {
  const std::string bare = dosed(R"("T": 1e6, "k": 1)", R"("at": "T")", R"("time": {"stop": 1000002})");
  for (const auto& [scenario, path, slope] : {std::tuple<std::string, std::string, double>(late_dose, "T", late_slope),
                                              {late_dose, "time.stop", -late_slope},
                                              {bare, "T", 100 * std::exp(-2)},
                                              {bare, "time.stop", -100 * std::exp(-2)}}) {
    const Outcome found = differentiate(scenario, R"("final.y")", '"' + path + '"', "differences");
    EXPECT_NEAR(found["d(final.y)/d(" + path + ")"], slope, 1e-4 * std::abs(slope)) << path;
    EXPECT_THAT(found.warning_codes(), IsEmpty()) << path;
  }
  const Outcome noisy = run(late_dose, {"model.noise.y=1e-9", "integrator.method=euler_maruyama", "integrator.step=36",
                                        R"(study={"sensitivity": {"of": "final.y", "to": "T"}})"});
  EXPECT_NEAR(noisy["d(final.y)/d(T)"], late_slope, 0.02 * late_slope);
}

TEST(Slopes, ByAllLeaveOutCountsSettingsAndWhatIsUnused) {
  const Outcome found = differentiate(R"({"parameters": {"r": 2, "spare": 1}, "seed": 3,
    "model": {"type": "recurrence", "states": {"x": 1}, "update": {"x": "r*x"}, "steps": 3}})",
                                      R"("final.x")", R"("all")", "auto");
  EXPECT_THAT(names_of(found.results.values),
              ElementsAre("final.n", "final.x", "d(final.x)/d(r)", "d(final.x)/d(r).relative", "d(final.x)/d(states.x)",
                          "d(final.x)/d(states.x).relative"));
}

TEST(Slopes, AreOneSidedAtTheEndOfARange) {
  const Outcome found =
      differentiate(R"({"model": {"type": "bouncing_ball", "height": 0, "velocity": 2, "gravity": 10}})",
                    R"("bounce.first")", R"("height")", "auto");
  EXPECT_NEAR(found["d(bounce.first)/d(height)"], 0.5, 1e-5);
}

TEST(Slopes, WarnWhereAnEventOnlyGrazes) {
  const auto warnings_at = [](const char* ceiling, const char* method) {
    return differentiate(
               equations(
                   std::string(R"("H": )") + ceiling,
                   R"("states": {"y": 0, "v": 10}, "derivatives": {"y": "v", "v": -10}, "events": [{"name": "hit", "when": "y > H", "set": {"v": "-v"}}])",
                   R"("time": {"stop": 2})"),
               R"("final.y")", R"("H")", method)
        .warning_codes();
  };
  for (const char* method : {"adjoint", "differences"}) {
    EXPECT_THAT(warnings_at("5", method), Contains("not_differentiable"));
    EXPECT_THAT(warnings_at("4", method), IsEmpty());
  }
}

const std::string valley =
    equations(R"("a": -1.2, "b": 1)", R"json("define": {"f": "(1 - a)^2 + 10*(b - a^2)^2", "r": "a^2 + b^2"})json",
              R"("time": {"stop": 1})");

Outcome optimize(const std::string& scenario, const std::string& keys) {
  return run(scenario, {R"(study={"optimize": {)" + keys + "}}"});
}

TEST(Optimize, FindsAMinimumWithOrWithoutGradients) {
  for (const std::string method : {"auto", "derivative_free"}) {
    const std::string keys =
        R"("minimize": "final.f", "over": {"a": {"min": -2, "max": 2}, "b": {"min": -2, "max": 2}}, "method": ")" +
        method + '"';
    const Outcome free = optimize(valley, keys);
    EXPECT_NEAR(free["best.a"], 1, 1e-4) << method;
    EXPECT_EQ(free.table.column("final.f").at(static_cast<std::size_t>(free["best.member"])), free["final.f"]);

    const Outcome held =
        optimize(valley, R"("maximize": "final.r", "over": {"a": {"min": 0, "max": 1}, "b": {"min": 0, "max": 3}},
        "subject_to": {"final.f": {"max": 10}}, "method": ")" +
                             method + '"');
    EXPECT_NEAR(held["best.b"], 2, 1e-5) << method;
    EXPECT_LE(held["final.f"], 10) << method;
  }
}

TEST(Optimize, LeavesAStationaryStartAndTriesOtherStarts) {
  const std::string wells =
      equations(R"("a": 0)", R"json("define": {"f": "(a^2 - 1)^2 + a^3/10"})json", R"("time": {"stop": 1})");
  const std::string keys = R"("minimize": "final.f", "over": {"a": {"min": -2, "max": 2)";
  EXPECT_LT(optimize(wells, keys + "}}")["final.f"], 0.1);
  EXPECT_LT(optimize(wells, keys + R"(, "start": 0.96}}, "starts": 4)")["best.a"], -1);
}

TEST(Optimize, IsNotMisledByWideBoundsOrASaddle) {
  const Outcome wide = optimize(
      valley,
      R"("minimize": "final.f", "over": {"a": {"min": -1e4, "max": 1e4, "start": 0}, "b": {"min": -1e4, "max": 1e4, "start": 0}})");
  EXPECT_NEAR(wide["best.a"], 1, 1e-3) << wide.results.error;
  const std::string saddle = equations(R"("a": 0, "b": 0)", R"("define": {"f": "a*b"})", R"("time": {"stop": 1})");
  EXPECT_NEAR(
      optimize(saddle,
               R"("minimize": "final.f", "over": {"a": {"min": -1, "max": 1}, "b": {"min": -1, "max": 1}})")["final.f"],
      -1, 1e-9);
}

TEST(Counts, HeldInParametersAreSteppedAndSearchedWhole) {
  const std::string doubling =
      R"({"parameters": {"N": 3}, "model": {"type": "recurrence", "states": {"x": 0}, "update": {"x": "x + 2"}, "steps": "N"}})";
  EXPECT_EQ(differentiate(doubling, R"("final.x")", R"("N")", "auto")["d(final.x)/d(N)"], 2);
  EXPECT_EQ(optimize(doubling, R"("maximize": "final.x", "over": {"N": {"min": 1, "max": 9.5}})")["best.N"], 9);
}

TEST(Slopes, OfAMeanAllowForBranchesThatChanceDecides) {
  const Outcome found = run(
      R"json({"parameters": {"m": 1}, "model": {"type": "recurrence", "states": {"x": 0}, "update": {"x": "x + if(normal(m, 1) > 1, 1, 0)"}, "steps": 1000},
    "study": {"replications": 50, "sensitivity": {"of": "final.x", "to": "m"}}})json");
  EXPECT_NEAR(found["d(final.x)/d(m).mean"], 1000 / std::sqrt(2 * std::numbers::pi), 80);
}

TEST(Optimize, StepsBackFromATrialThatFails) {
  const std::string blowing =
      equations(R"("k": 0.1)", R"("states": {"y": 1}, "derivatives": {"y": "k*y^2"})",
                R"json("time": {"stop": 1}, "measure": {"miss": {"formula": "(final.y - 5)^2"}})json");
  const Outcome found = optimize(blowing, R"("minimize": "miss", "over": {"k": {"min": 0, "max": 10}})");
  EXPECT_TRUE(found.complete) << found.results.error;
  EXPECT_THAT(found.table.column("status"), Contains(1));
  EXPECT_NEAR(found["best.k"], 0.8, 1e-5);
}

TEST(Optimize, NeverCallsAFailureBest) {
  const std::string keys =
      R"("minimize": "final.f", "over": {"a": {"min": -2, "max": 2}, "b": {"min": -2, "max": 2}}, )";
  const Outcome infeasible = optimize(valley, keys + R"("subject_to": {"final.r": {"min": 9}})");
  EXPECT_THAT(infeasible.results.error, HasSubstr("no feasible point"));
  EXPECT_TRUE(std::isnan(infeasible["best.a"]));
  const Outcome cut_short = optimize(valley, keys + R"("max_trials": 4)");
  EXPECT_THAT(cut_short.results.error, HasSubstr("did not converge"));
  EXPECT_TRUE(std::isnan(cut_short["final.f"]));
}

Outcome fit(const std::string& scenario, const std::string& table, const std::string& keys) {
  const TempFolder folder;
  folder.write("data.csv", table);
  return run(scenario, {R"(study={"fit": {"file": ")" + folder.path("data.csv") + "\", " + keys + "}}"});
}

const std::string line =
    equations(R"("a": 0, "b": 0)", R"("states": {"y": "a"}, "derivatives": {"y": "b"})", R"("title": "no stop time")");

TEST(Fit, GivesTheStandardErrorsOfLinearRegression) {
  const Outcome found =
      fit(line, "t,y\n3,5\n0,1\n1,3\n1.5,\n2,2\n2.5,NA\n", R"("match": {"y": "y"}, "over": {"a": {}, "b": {}})");
  EXPECT_NEAR(found["best.a"], 1.1, 1e-7);
  EXPECT_NEAR(found["best.b"], 1.1, 1e-7);
  EXPECT_NEAR(found["best.b.se"], std::sqrt(2.7 / 2 / 5), 1e-7);
  EXPECT_NEAR(found["best.a.se"], std::sqrt(2.7 / 2 * 0.7), 1e-7);
  EXPECT_NEAR(found["rmse"], std::sqrt(2.7 / 4), 1e-7);
}

TEST(Fit, FailsWhereTheModelHasNoValueForTheData) {
  const std::string ratio =
      equations(R"("b": 1)", R"("states": {"y": 0}, "derivatives": {"y": "b"}, "define": {"r": "y/t"})",
                R"("title": "no stop time")");
  EXPECT_FALSE(fit(ratio, "t,r\n0,2\n1,2\n2,2\n", R"("match": {"r": "r"}, "over": {"b": {}})").complete);
  EXPECT_NEAR(fit(ratio, "t,r\n1,2\n2,2\n", R"("match": {"r": "r"}, "over": {"b": {}})")["best.b"], 2, 1e-7);
}

TEST(Fit, HeedsWeightsAndBounds) {
  const std::string table = "t,y,w\n0,0,3\n1,4,1\n2,100,0\n";
  EXPECT_NEAR(fit(line, table, R"("match": {"y": "y"}, "weights": {"y": "w"}, "over": {"a": {}})")["best.a"], 1, 1e-7);
  const Outcome held = fit(line, "t,y\n0,0\n1,2\n2,4\n", R"("match": {"y": "y"}, "over": {"a": {}, "b": {"max": 1}})");
  EXPECT_EQ(held["best.b"], 1);
  EXPECT_NEAR(held["best.a"], 1, 1e-7);
}

TEST(Fit, WarnsOfAPoorFitThatMoreStartsMend) {
  const std::string wave = equations(R"("w": 1)", R"json("define": {"y": "sin(w*t)"})json", R"("time": {"stop": 10})");
  std::string table = "t,y\n";
  for (int k = 0; k <= 40; ++k) table += fmt::format("{},{}\n", k / 4.0, std::sin(3 * k / 4.0));
  const std::string keys = R"("match": {"y": "y"}, "over": {"w": {"min": 0.5, "max": 4}})";
  EXPECT_THAT(fit(wave, table, keys).warning_codes(), ElementsAre("poor_fit"));
  EXPECT_NEAR(fit(wave, table, keys + R"(, "starts": 9)")["best.w"], 3, 1e-7);
}

TEST(Fit, WarnsOfParametersThatCannotBeToldApart) {
  const std::string product =
      equations(R"("a": 1, "b": 2)", R"("states": {"y": 1}, "derivatives": {"y": "-a*b*y"})", R"("time": {"stop": 2})");
  const Outcome found = fit(product, "t,y\n0.5,0.61\n1,0.37\n2,0.13\n",
                            R"("match": {"y": "y"}, "over": {"a": {"min": 0}, "b": {"min": 0}})");
  EXPECT_NEAR(found["best.a"] * found["best.b"], 1, 0.01);
  EXPECT_THAT(found.results.warnings.at(0).message, HasSubstr("cannot tell a and b apart"));
  EXPECT_TRUE(std::isnan(found["best.a.se"]));
}

}  // namespace
}  // namespace simrun::tests
