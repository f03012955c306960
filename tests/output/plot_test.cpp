#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <tuple>

#include "api/registry.hpp"
#include "core/random/random.hpp"
#include "output/plot/decimation.hpp"
#include "output/plot/globe.hpp"
#include "output/plot/recorder.hpp"
#include "output/plot/svg/markup.hpp"
#include "output/plot/ticks.hpp"
#include "support/scenarios.hpp"

namespace simrun::tests {
namespace {

using namespace plot;

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Kind = Item::Kind;

std::vector<Chart> charts_of(const std::string& scenario) {
  const CompiledScenario compiled(Document::parse(scenario, "test.json", registry().schema), registry());
  Recorder recorder(compiled, {});
  Execution execution(compiled, recorder.sinks());
  while (execution.advance(1000)) {
  }
  return recorder.finish(execution.results());
}

/// A unit oscillator, x = cos t, with more keys.
std::string oscillator(const std::string& more = "") {
  return R"({"model": {"type": "equations", "states": {"x": "1 m", "v": "0 m/s"},
                       "derivatives": {"x": "v", "v": "-x/1[s^2]"}}, "time": {"stop": 10})" +
         (more.empty() ? "" : ", " + more) + "}";
}

const Item& item_of(const Chart& chart, Kind kind, const std::string& name) {
  const auto found =
      std::ranges::find_if(chart.items, [&](const Item& item) { return item.kind == kind && item.name == name; });
  if (found == chart.items.end()) throw std::runtime_error("no item is called '" + name + "'");
  return *found;
}

AxisRange span_of(const Points& points, double Point::* along) {
  AxisRange range;
  for (const Point& point : points) range.include(point.*along);
  return range;
}

std::vector<std::string> labels(const Scale& scale, double room) {
  std::vector<std::string> texts;
  for (const Tick& tick : ticks(scale, room)) texts.push_back(tick.label);
  return texts;
}

TEST(Ticks, AreRoundAndSayNoMoreThanTheyMust) {
  EXPECT_THAT(labels({{-0.31, 0.29}}, 4), ElementsAre("−0.2", "0", "0.2"));
  EXPECT_THAT(labels({{0, 3e-7}}, 3), ElementsAre("0", "1×10⁻⁷", "2×10⁻⁷", "3×10⁻⁷"));
  EXPECT_THAT(labels({{1000.0001, 1000.00031}}, 3), ElementsAre("1000.0001", "1000.0002", "1000.0003"));
  EXPECT_THAT(labels({{-9, -6}, "", "", true}, 5), ElementsAre("10⁻⁹", "10⁻⁸", "10⁻⁷", "10⁻⁶"));
  EXPECT_THAT(labels({{0, 1}, "", "", true}, 5), ElementsAre("1", "2", "5", "10"));
  EXPECT_THAT(labels({{0, 2}, "", "", false, true}, 10), ElementsAre("0", "1", "2"));
}

TEST(Ticks, AnyRangeGetsAFewThatDiffer) {
  RandomStream random({1}, "ranges");
  for (int trial = 0; trial < 2000; ++trial) {
    const double min = random.normal() * std::pow(10, 60 * random.normal());
    const Scale scale{{min, min + std::abs(min) * std::pow(10, 13 * random.uniform() - 11)}};
    const std::vector<std::string> texts = labels(scale, 6);
    ASSERT_GE(texts.size(), 2U) << scale.min << " " << scale.max;
    ASSERT_LE(texts.size(), 7U);
    ASSERT_EQ(std::ranges::adjacent_find(texts), texts.end()) << texts.front();
  }
}

TEST(Thinning, ALineOverTimeKeepsEverySpike) {
  Decimator thinner(true);
  for (int i = 0; i < 300'000; ++i) {
    const int height = i % 2 == 0 ? i : -i;
    const int spike = i % 9973 == 5000 ? height : 0;
    thinner.add({1.0 * i, std::sin(i) + spike}, 1000);
  }
  const Points kept = thinner.finish(1000);
  EXPECT_LE(kept.size(), 1010U);
  EXPECT_EQ(std::ranges::count_if(kept, [](const Point& point) { return std::abs(point.y) > 2; }), 30);
  EXPECT_TRUE(std::ranges::is_sorted(kept, {}, &Point::x));
  EXPECT_EQ(kept.back().x, 299'999);
}

TEST(Thinning, AnOrbitGetsNoChordsAndKeepsItsExtremes) {
  Decimator thinner(true);
  Points all;
  for (int i = 0; i < 200'000; ++i) all.push_back((1 + 1e-6 * i) * Point{std::cos(0.01 * i), std::sin(0.01 * i)});
  for (const Point& point : all) thinner.add(point, 3000);
  const Points kept = thinner.finish(3000);
  EXPECT_LE(kept.size(), 3000U);
  EXPECT_GT(kept.size(), 300U);
  for (std::size_t i = 1; i < kept.size(); ++i) {
    const Point middle = 0.5 * (kept[i] + kept[i - 1]);
    ASSERT_FALSE(std::hypot(middle.x, middle.y) < 0.99);
  }
  for (const auto along : {&Point::x, &Point::y}) {
    EXPECT_EQ(span_of(kept, along).min, span_of(all, along).min);
    EXPECT_EQ(span_of(kept, along).max, span_of(all, along).max);
  }
}

TEST(Thinning, AScatterKeepsItsOutliers) {
  RandomStream random({2}, "scatter");
  Decimator thinner(false);
  for (int i = 0; i < 100'000; ++i) {
    thinner.add(i == 777 ? Point{3.9, -3.9} : Point{random.normal(), random.normal()}, 2000);
  }
  const Points kept = thinner.finish(2000);
  EXPECT_LE(kept.size(), 2000U);
  EXPECT_TRUE(std::ranges::any_of(kept, [](const Point& point) { return point.x == 3.9; }));
}

TEST(Markup, TextStaysText) {
  EXPECT_EQ(escaped("<a href=\"x\">&'\x01θ\xEF\xBF\xBF"), "&#60;a href=&#34;x&#34;&#62;&#38;&#39; θ ");
  EXPECT_EQ(shortened("αβγδε", 4), "αβγ…");
  EXPECT_EQ(shortened("αβγδ", 4), "αβγδ");
}

TEST(Figures, TwoStatesGetSeriesAndAPhasePlotOverTheirField) {
  const std::vector<Chart> charts = charts_of(oscillator(R"("output": {"every": 5, "units": {"x": "cm"}})"));
  ASSERT_EQ(charts.size(), 3U);
  EXPECT_EQ(charts[0].y.label(), "x (cm)");
  EXPECT_EQ(charts[1].y.label(), "v (m/s)");
  const Points& curve = item_of(charts[0], Kind::line, "x").points;
  EXPECT_GT(curve.size(), 50U);
  for (const Point& point : curve) EXPECT_NEAR(point.y, 100 * std::cos(point.x), 1e-4);
  // Each arrow is a shaft, a gap, a head and a gap. The flow is round the origin, so its shaft is across the radius.
  const Points& arrows = item_of(charts[2], Kind::line, "").points;
  ASSERT_GT(arrows.size(), 700U);
  for (std::size_t i = 0; i < arrows.size(); i += 7) {
    const auto in_metres = [](const Point& point) { return Point{point.x / 100, point.y}; };
    const Point middle = in_metres(0.5 * (arrows[i] + arrows[i + 1]));
    const Point shaft = in_metres(arrows[i + 1] - arrows[i]);
    EXPECT_NEAR(dot(middle, shaft), 0, 1e-12);
    EXPECT_LE(dot(middle.left(), shaft), 0);
  }
}

TEST(Figures, EventsAreMarkedAndBareNumbersHaveNoUnit) {
  const std::vector<Chart> charts = charts_of(R"({"time": {"stop": 3.5}, "model": {"type": "equations",
      "states": {"x": 0}, "derivatives": {"x": 1}, "events": [{"name": "drop", "when": "x > 1", "set": {"x": 0}}]}})");
  const Points& marks = item_of(charts.at(0), Kind::rules, "drop").points;
  ASSERT_EQ(marks.size(), 3U);
  EXPECT_NEAR(marks[2].x, 3, 1e-9);
  EXPECT_EQ(charts[0].x.label(), "t");
}

TEST(Figures, ADwarfedSeriesGetsAFigureOfItsOwn) {
  const std::vector<Chart> charts = charts_of(R"x({"time": {"stop": 6}, "model": {"type": "equations",
      "define": {"small": "1e-5*sin(t)", "a": "sin(t)", "b": "cos(t)"}}})x");
  ASSERT_EQ(charts.size(), 2U);
  EXPECT_EQ(charts[0].y.name, "small");
  EXPECT_LT(charts[0].y.max, 2e-5);
  EXPECT_EQ(charts[1].y.name, "a, b");
}

TEST(Figures, AnArrayIsAHeatMapOverTime) {
  const std::vector<Chart> charts = charts_of(R"({"time": {"stop": 2}, "model": {"type": "equations",
      "states": {"u[i=1..20]": "i"}, "derivatives": {"u[i=1..20]": "-u[i]"}}})");
  ASSERT_EQ(charts.size(), 2U);
  const Heat& heat = charts[0].heat;
  ASSERT_EQ(heat.y_edges.size(), 21U);
  const std::size_t across = heat.x_edges.size() - 1;
  for (std::size_t k = 0; k < heat.values.size(); ++k) {
    const std::size_t row = k / across;
    const double expected = (heat.y_edges[row] + 0.5) * std::exp(-heat.x_edges[k % across]);
    ASSERT_NEAR(heat.values[k] / expected, 1, 0.03);
  }
  for (const Point& point : item_of(charts[1], Kind::line, "u").points)
    EXPECT_NEAR(point.y, point.x * std::exp(-2), 1e-6);
}

TEST(Figures, TheHistogramOfWaitsCountsEveryCustomer) {
  // One arrives each minute and takes two, so customer k waits k minutes.
  const std::vector<Chart> charts = charts_of(R"({"model": {"type": "queue", "warmup": 0,
      "arrivals": [{"to": "desk", "interval": "1 min", "until": "100.5 min"}],
      "stations": {"desk": {"service": "2 min"}}}})");
  const Chart& waits = charts.at(1);
  EXPECT_EQ(waits.x.label(), "wait (min)");
  const Points& boxes = item_of(waits, Kind::area, "customers").points;
  ASSERT_EQ(boxes.size(), 5U * 10);
  for (std::size_t i = 0; i < boxes.size(); i += 5) EXPECT_EQ(boxes[i + 2].y, 10);
}

TEST(Figures, TheDerbysEnergyStacksToAConstantAndItsCarRollsOnTheTrack) {
  const std::vector<Chart> charts = charts_of(R"({"model": "derby"})");
  const Points& top = charts.back().items.back().points;
  for (std::size_t i = 0; i < top.size() / 2; ++i) ASSERT_NEAR(top[i].y / top[0].y, 1, 1e-5);
  const Animation& race = charts.front().motion;
  EXPECT_NEAR(race.instants.back().positions.at(0).y + span_of(race.outline, &Point::y).min, 0, 1e-9);
}

TEST(Figures, NewtonsIteratesLieOnTheCurve) {
  const Chart chart = charts_of(R"({"model": {"type": "root", "unknowns": {"x": 3}, "equations": ["x^2 - 2"]}})").at(0);
  for (const Item* item : {&item_of(chart, Kind::dots, "iterates"), &item_of(chart, Kind::line, "equation")}) {
    ASSERT_GT(item->points.size(), 4U);
    for (const Point& point : item->points) EXPECT_NEAR(point.y, point.x * point.x - 2, 1e-12);
  }
}

TEST(Figures, ALongAnimationKeepsBothEnds) {
  const Animation walk = charts_of(R"({"model": {"type": "random_walk", "steps": 50000}})").at(0).motion;
  EXPECT_GT(walk.instants.size(), 1000U);
  EXPECT_LE(walk.instants.size(), 2402U);
  EXPECT_EQ(walk.instants.front().time, 0);
  EXPECT_EQ(walk.instants.back().time, 50000);
}

TEST(Figures, AMapKeepsDistancesAcrossThePoleAndTheAntimeridian) {
  constexpr double two_degrees = 6371008.8 * std::numbers::pi / 90;
  for (const Points& ends : {Points{{0, 89}, {180, 89}}, Points{{179, 0}, {-179, 0}}}) {
    Chart chart;
    chart.items = {{.points = ends, .name = "track"}};
    make_map(chart);
    const Points& track = item_of(chart, Kind::line, "track").points;
    EXPECT_NEAR(std::hypot(track[1].x - track[0].x, track[1].y - track[0].y), two_degrees, 1);
    EXPECT_GE(std::ranges::count(chart.items, Kind::text, &Item::kind), 4);
  }
}

TEST(Figures, APathToScaleHasOneUnit) {
  const Chart path = charts_of(R"({"model": {"type": "projectile", "velocity": [10, 10], "gravity": 10},
      "output": {"units": {"x": "ft", "y": "in"}}})")
                         .at(0);
  EXPECT_EQ(path.y.label(), "y (ft)");
  EXPECT_NEAR(span_of(path.items.at(0).points, &Point::y).max, 5 / 0.3048, 0.02);
}

/// x = 1/(1 - k t), which has no value at t = 1 from k = 1 on.
std::string blowing_up(const std::string& more) {
  return R"({"parameters": {"k": 0.5, "start": "1 m"}, "time": {"stop": 1}, "model": {"type": "equations",
      "states": {"x": "start"}, "derivatives": {"x": "k*x^2"}}, )" +
         more + "}";
}

TEST(StudyFigures, ASweepMarksTheMembersThatFailed) {
  const Chart chart = charts_of(blowing_up(R"("study": {"sweep": {"k": [0.25, 0.5, 2]}})")).at(0);
  EXPECT_NEAR(item_of(chart, Kind::line, "final.x").points.at(1).y, 2, 1e-6);
  const Points& failed = item_of(chart, Kind::crosses, "failed").points;
  ASSERT_EQ(failed.size(), 1U);
  EXPECT_EQ(failed[0].x, 2);
  EXPECT_GT(chart.x.max, 2);
}

TEST(StudyFigures, TwoPathsGiveAHeatMap) {
  const Chart chart = charts_of(blowing_up(R"("study": {"sweep": {"k": {"from": 0, "to": 0.5, "count": 6},
      "start": {"from": 0.2, "to": 1, "count": 5}}})"))
                          .at(0);
  ASSERT_EQ(chart.heat.values.size(), 30U);
  EXPECT_NEAR(chart.heat.values.front(), 0.2, 1e-6);
  EXPECT_NEAR(chart.heat.values.back(), 2, 1e-6);
}

TEST(StudyFigures, RunsAreOverlaidInTheirUnits) {
  for (const auto& [units, label, last] :
       {std::tuple{"{}", "x (m)", 2}, {R"({"x": "cm", "t": "ms"})", "x (cm)", 200}}) {
    const Chart chart = charts_of(blowing_up(R"("study": {"table": "trajectories", "sweep": {"k": [0.25, 0.5]}},
        "output": {"every": 0.1, "units": )" +
                                             std::string(units) + "}"))
                            .at(0);
    EXPECT_EQ(chart.y.label(), label);
    EXPECT_NEAR(item_of(chart, Kind::line, "k = 0.5").points.back().y, last, 1e-4);
  }
}

TEST(StudyFigures, OwnPlotsNameTheStudysColumns) {
  const Chart chart = charts_of(blowing_up(R"("study": {"sweep": {"k": [0.25, 0.5]}},
      "plots": [{"x": "final.x", "y": "k"}])"))
                          .at(0);
  EXPECT_NEAR(chart.items.at(0).points.at(1).x, 2, 1e-6);
}

TEST(StudyFigures, OwnPlotsKeepMembersApart) {
  const Chart chart = charts_of(blowing_up(R"("study": {"table": "trajectories", "sweep": {"k": [0.25, 0.5]}},
      "output": {"every": 0.1}, "plots": [{"y": "x"}])"))
                          .at(0);
  EXPECT_EQ(item_of(chart, Kind::line, "k = 0.5").points.size(), 11U);
}

TEST(StudyFigures, AResultThatNeverVariesIsInTheMiddleOfItsBar) {
  const Chart chart = charts_of(R"({"time": {"stop": 1}, "study": {"replications": 3},
      "model": {"type": "equations", "define": {"y": 501}}})")
                          .at(0);
  EXPECT_EQ(chart.items.at(0).points.at(0).x, 500.5);
  EXPECT_EQ(chart.items.at(0).points.at(2).x, 501.5);
}

TEST(OwnPlots, TakeAnyColumnsUnitsAndScales) {
  const std::vector<Chart> charts = charts_of(oscillator(R"("output": {"columns": ["x"]}, "plots": [
      {"title": "Orbit", "x": "v", "y": "x", "aspect": "equal", "units": {"x": "ft"}},
      {"y": "x", "log": "y", "x_range": [0, "1500 ms"]}])"));
  ASSERT_EQ(charts.size(), 2U);
  EXPECT_TRUE(charts[0].is_equal);
  for (const Point& point : charts[0].items.at(0).points) EXPECT_NEAR(std::hypot(point.x, 0.3048 * point.y), 1, 1e-6);
  EXPECT_EQ(charts[1].x.max, 1.5);
  for (const Point& point : charts[1].items.at(0).points) {
    if (point.x <= 1.5) {
      EXPECT_NEAR(point.y, std::log10(std::cos(point.x)), 1e-5);
    }
  }
}

TEST(OwnPlots, CanDrawJustTheRowsOfTheTable) {
  const std::vector<Chart> charts = charts_of(oscillator(
      R"("output": {"every": 2, "units": {"x": "cm"}},
         "plots": [{"y": "x", "rows": "table", "style": "points", "units": {"x": "mm"}}])"));
  const Points& points = charts.at(0).items.at(0).points;
  ASSERT_EQ(points.size(), 6U);
  EXPECT_NEAR(points[1].y, 1000 * std::cos(2), 1e-3);
}

TEST(OwnPlots, ANarrowRangeOfALongRunIsNotThinned) {
  const std::vector<Chart> charts = charts_of(R"({"plots": [{"y": "x", "x_range": [50000, 50100]}],
      "model": {"type": "random_walk", "dimensions": 1, "steps": 100000}})");
  EXPECT_EQ(std::ranges::count_if(charts.at(0).items.at(0).points, std::not_fn(is_gap)), 103);
  EXPECT_TRUE(charts.at(1).is_only_played);
}

TEST(OwnPlots, SayWhatALogarithmLeavesOut) {
  EXPECT_THAT(charts_of(oscillator(R"("plots": [{"y": "x", "log": "y"}])")).at(0).note, HasSubstr("0 or less"));
}

TEST(OwnPlots, FaultsAreNamed) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"y": "vv"})", "plots[0].y: there is no column 'vv'; did you mean 'v'?"},
      {R"({"x": "x"})", "needs 'y'"},
      {R"({"y": "x", "units": {"x": "kg"}})", "x is a length"},
      {R"({"y": "x", "units": {"v": "mph"}})", "'v' is not in this plot"},
      {R"({"y": ["x", "v"], "units": {"x": "ft", "v": "mph"}})", "shares its axis"},
      {R"({"y": "x", "y_range": [1, 0]})", "must be below"},
      {R"({"y": "x", "y_range": [0, "1 s"]})", "plots[0].y_range[1]"},
      {R"({"y": "x", "log": "y", "y_range": [0, 1]})", "must be above 0"},
      {R"({"y": "x", "log": "x", "aspect": "equal"})", "both axes"},
      {R"({"y": "x", "style": "histogram"})", "name it as 'x'"},
      {R"({"y": "x", "value": "v"})", "goes only with"},
      {R"({"y": "x", "style": "stack", "by": "v"})", "does not go with"},
  };
  for (const auto& [plot, message] : cases)
    EXPECT_THAT(refusal(oscillator(R"("plots": [)" + plot + "]")), HasSubstr(message));
}

}  // namespace
}  // namespace simrun::tests
