#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "support/scenarios.hpp"
#include "support/temp_folder.hpp"

namespace simrun::tests {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// A scenario, and a table to fit it to.
class Fitting {
 public:
  Fitting(std::string scenario, const std::string& table) : scenario_(std::move(scenario)) {
    folder_.write("data.csv", table);
  }

  Outcome with(const std::string& keys) const { return run(scenario_, {study(keys)}); }
  std::string refusal_of(const std::string& keys) const { return refusal(scenario_, {study(keys)}); }

 private:
  std::string study(const std::string& keys) const {
    return fmt::format(R"(study={{"fit": {{"file": "{}", {}}}}})", folder_.path("data.csv"), keys);
  }

  TempFolder folder_;
  std::string scenario_;
};

std::string formula_of(const std::string& parameters, const std::string& y) {
  return fmt::format(R"({{"parameters": {{{}}}, "model": {{"type": "equations", "define": {{"y": "{}"}}}}}})",
                     parameters, y);
}

std::string table_of_y(double first, double spacing, const std::vector<double>& values) {
  std::string table = "t,y\n";
  for (std::size_t k = 0; k < values.size(); ++k)
    table += fmt::format("{},{}\n", first + spacing * static_cast<double>(k), values[k]);
  return table;
}

/// The data, the first start and the certified values are those of NIST's Statistical Reference Datasets.
TEST(Fit, ReachesCertifiedValuesFromAFarStart) {
  const Outcome found =
      Fitting(formula_of(R"("b": [50, 150, -100, 1, 2])", "b[0] + b[1]*exp(-t*b[3]) + b[2]*exp(-t*b[4])"),
              table_of_y(0, 10, {0.844, 0.908, 0.932, 0.936, 0.925, 0.908, 0.881, 0.850, 0.818, 0.784, 0.751,
                                 0.718, 0.685, 0.658, 0.628, 0.603, 0.580, 0.558, 0.538, 0.522, 0.506, 0.490,
                                 0.478, 0.467, 0.457, 0.448, 0.438, 0.431, 0.424, 0.420, 0.414, 0.411, 0.406}))
          .with(R"("match": {"y": "y"}, "over": {"b[0..4]": {}})");
  const std::vector<std::pair<double, double>> certified{{3.7541005211e-01, 2.0723153551e-03},
                                                         {1.9358469127e+00, 2.2031669222e-01},
                                                         {-1.4646871366e+00, 2.2175707739e-01},
                                                         {1.2867534640e-02, 4.4861358114e-04},
                                                         {2.2122699662e-02, 8.9471996575e-04}};
  for (std::size_t j = 0; j < certified.size(); ++j) {
    EXPECT_NEAR(found[fmt::format("best.b[{}]", j)] / certified[j].first, 1, 1e-8) << found.results.error;
    EXPECT_NEAR(found[fmt::format("best.b[{}].se", j)] / certified[j].second, 1, 1e-7);
  }
}

TEST(Fit, RecoversACubicInCalendarYears) {
  std::vector<double> values;
  for (double s = -10; s <= 10; ++s) values.push_back(50 + 2 * s + s * s / 4 + s * s * s / 32);
  const Outcome found =
      Fitting(formula_of(R"("c": [1, 1, 1, 1])", "sum(i=0..3, c[i]*t^i)"), table_of_y(2000, 1, values))
          .with(R"("match": {"y": "y"}, "over": {"c[i=0..3]": {}})");
  EXPECT_NEAR(found["best.c[3]"], 1.0 / 32, 1e-8);
  EXPECT_LT(found["rmse"], 1e-6);
  EXPECT_THAT(found.warning_codes(), IsEmpty());

  const Fitting integrated(
      R"j({"parameters": {"c": [1, 1, 1, 1]}, "time": {"start": 2000}, "model": {"type": "equations",
    "states": {"y": "c[0]"}, "derivatives": {"y": "c[1] + 2*c[2]*t + 3*c[3]*t^2"}}})j",
      table_of_y(2000, 1, values));
  EXPECT_NEAR(integrated.with(R"("match": {"y": "y"}, "over": {"c[0..3]": {}})")["best.c[3]"], 1.0 / 32, 1e-6);
}

TEST(Fit, FollowsAValleyAcrossOrdersOfMagnitude) {
  std::vector<double> values;
  for (double year = 1990; year <= 2020; year += 3) values.push_back(1e-17 * std::exp(0.02 * year));
  const Outcome found = Fitting(formula_of(R"("a": 1e-17, "b": 0.034)", "a*exp(b*t)"), table_of_y(1990, 3, values))
                            .with(R"("match": {"y": "y"}, "over": {"a": {}, "b": {}}, "max_trials": 200)");
  EXPECT_NEAR(found["best.b"], 0.02, 1e-12) << found.results.error;
}

TEST(Fit, ReadsAFormulaOnlyWhereThereAreData) {
  const std::string keys = R"("match": {"y": "y"}, "over": {"a": {}, "b": {}})";
  const auto fitted = [&](const std::string& y, const std::string& table) {
    return Fitting(formula_of(R"("a": 1, "b": 1)", y), table).with(keys);
  };
  const Outcome negative = fitted("a*log(-t) + b", "t,y\n-1,3\n-2.718281828459045,5\n");
  EXPECT_NEAR(negative["best.a"], 2, 1e-12);
  EXPECT_THAT(negative.warning_codes(), IsEmpty());
  EXPECT_NEAR(fitted("a*sqrt(t^2 - 9) + b", "t,y\n-5,9\n3,1\n5,9\n")["best.a"], 2, 1e-12);
  EXPECT_NEAR(fitted("a*t^b", "t,y\n0,0\n1,3\n2,12\n3,27\n")["best.b"], 2, 1e-12);
}

TEST(Fit, GivesTheIntervalsAndCorrelationOfLinearRegression) {
  const Outcome found = Fitting(formula_of(R"("a": 0, "b": 0)", "a + b*t"), table_of_y(0, 1, {1, 3, 2, 5}))
                            .with(R"("match": {"y": "y"}, "over": {"a": {}, "b": {}})");
  const double student = 4.302652729696;  // for two degrees of freedom
  EXPECT_NEAR(found["best.b.ci_low"], 1.1 - student * std::sqrt(0.27), 1e-9);
  EXPECT_NEAR(found["best.b.ci_high"], 1.1 + student * std::sqrt(0.27), 1e-9);
  EXPECT_NEAR(found["correlation.a.b"], -6 / std::sqrt(4.0 * 14), 1e-12);
}

/// Where it claims to have converged, the gradient vanishes, or presses against a bound.
TEST(Fit, ConvergesOnlyAtStationaryPoints) {
  std::mt19937 random(7);
  const auto draw = [&](double low, double high) {
    return low + (high - low) * static_cast<double>(random() % 1000) / 1000;
  };
  int converged = 0;
  for (int round = 0; round < 20; ++round) {
    std::vector<double> values(8);
    for (std::size_t k = 0; k < values.size(); ++k)
      values[k] = 5 * std::exp(-0.4 * static_cast<double>(k)) + draw(-0.2, 0.2);
    const double max = draw(0.2, 0.8);
    const double height = draw(-20, 20);
    const Outcome found =
        Fitting(formula_of(fmt::format(R"("a": {}, "k": {})", height, draw(-1, max)), "a*exp(-k*t)"),
                table_of_y(0, 1, values))
            .with(fmt::format(R"("match": {{"y": "y"}}, "over": {{"a": {{}}, "k": {{"max": {}}}}})", max));
    if (!found.complete) continue;
    ++converged;
    double by_a = 0;
    double by_k = 0;
    for (std::size_t k = 0; k < values.size(); ++k) {
      const double decayed = std::exp(-found["best.k"] * static_cast<double>(k));
      const double residual = found["best.a"] * decayed - values[k];
      by_a += residual * decayed;
      by_k -= residual * found["best.a"] * decayed * static_cast<double>(k);
    }
    EXPECT_NEAR(by_a, 0, 1e-7) << round;
    EXPECT_NEAR(found["best.k"] == max ? std::max(by_k, 0.0) : by_k, 0, 1e-6) << round;
  }
  EXPECT_GE(converged, 18);
}

TEST(Fit, ScalesErrorsAsAsked) {
  const Fitting level(formula_of(R"("a": 1)", "a + 0*t"), table_of_y(0, 1, {1, 4}));
  const auto best = [&](const char* error) {
    return level.with(fmt::format(R"("match": {{"y": "y"}}, "over": {{"a": {{}}}}, "error": "{}")", error))["best.a"];
  };
  EXPECT_NEAR(best("constant"), 2.5, 1e-9);
  EXPECT_NEAR(best("log"), 2, 1e-9);
  EXPECT_NEAR(best("relative"), (1 + 1.0 / 4) / (1 + 1.0 / 16), 1e-9);
}

const std::string eliminated = R"({"parameters": {"dose": "1 g", "k": 0.1, "V": 5}, "model": {"type": "equations",
  "states": {"a": "dose"}, "derivatives": {"a": "-k*a"}, "define": {"c": "a/V"}}})";
const std::string by_subject =
    R"("match": {"c": "conc"}, "by": "ID", "set": {"dose": "dose"}, "over": {"k": {}, "V": {}})";

TEST(Fit, GivesEachExperimentItsOwnSettingsAndValues) {
  std::string table = "ID,dose [g],time,conc\n";
  for (const double time : {4.0, 1.0, 2.0}) {
    table += fmt::format("Ann,{},{},{}\n", time == 1 ? "100" : "", time, 0.1 / 8 * std::exp(-0.2 * time));
    table += fmt::format("{},300,{},{}\n", time == 1 ? "7" : "7.0", 2 * time, 0.3 / 8 * std::exp(-0.5 * 2 * time));
  }
  const Outcome found = Fitting(eliminated, table).with(by_subject + R"(, "each": ["k"], "error": "log")");
  EXPECT_NEAR(found["best.k.Ann"], 0.2, 1e-7) << found.results.error;
  EXPECT_NEAR(found["best.k.7"], 0.5, 1e-7);
  EXPECT_NEAR(found["best.V"], 8, 1e-6);
  EXPECT_EQ(found["final.t.Ann"], 4);
  EXPECT_EQ(found["final.t.7"], 8);
  EXPECT_TRUE(std::isnan(found["final.t"]));
  EXPECT_EQ(found.table.column("k.7").front(), 0.1);
}

TEST(Fit, PicksEachSubjectsDosesFromAnotherFile) {
  const TempFolder folder;
  folder.write("doses.csv", "ID,time,amount\n1,0,10\n2,0,30\n1,3,20\n");
  const auto left = [](double amount, double time) { return amount * std::exp(-0.3 * time); };
  const Fitting dosed(fmt::format(R"({{"parameters": {{"id": 1, "k": 1}}, "model": {{"type": "equations",
    "states": {{"a": 0}}, "derivatives": {{"a": "-k*a"}},
    "events": [{{"name": "dose", "at": {{"file": "{}", "where": {{"ID": "id"}}}}, "set": {{"a": "a + row.amount"}}}}]}}}})",
                                  folder.path("doses.csv")),
                      fmt::format("ID,kind,time,a\n1,blood,2,{}\n1,blood,4,{}\n1,urine,4,99\n2,blood,4,{}\n",
                                  left(10, 2), left(10, 4) + left(20, 1), left(30, 4)));
  const Outcome found =
      dosed.with(R"("by": 1, "set": {"id": 1}, "where": {"kind": "blood"}, "match": {"a": 4}, "over": {"k": {}})");
  EXPECT_NEAR(found["best.k"], 0.3, 1e-7) << found.results.error;
  EXPECT_LT(found["rmse"], 1e-6);
}

TEST(Fit, NamesTheLineOfFaultyData) {
  const auto refused = [](const std::string& rows, const std::string& keys = "") {
    return Fitting(eliminated, "ID,dose,time,conc\n1,1,1,2\n1,1,2,1\n" + rows).refusal_of(by_subject + keys);
  };
  EXPECT_THAT(refused("2,1,1,NA\n2,1,2,\n"), AllOf(HasSubstr("data.csv:4"), HasSubstr("ID 2 has no usable row")));
  EXPECT_THAT(refused("1,3,3,1\n"), AllOf(HasSubstr("data.csv:4"), HasSubstr("is 3 here but 1 on line 2")));
  EXPECT_THAT(refused("2,,3,1\n"), AllOf(HasSubstr("data.csv:4"), HasSubstr("no value to set dose")));
  EXPECT_THAT(refused(",1,3,1\n"), AllOf(HasSubstr("data.csv:4"), HasSubstr("which experiment")));
  EXPECT_THAT(refused("1,1,3,0\n", R"(, "error": "log")"), AllOf(HasSubstr("data.csv:4"), HasSubstr("no logarithm")));
  EXPECT_THAT(refused("1,1,3,0\n", R"(, "error": "relative")"), HasSubstr("data.csv:4"));
  EXPECT_THAT(refused("", R"(, "each": "dose")"), HasSubstr("not in 'over'"));
}

TEST(Fit, MatchesResultsWithARunForEachRow) {
  std::string table = "planet,height,fall\n";
  for (const double height : {1.0, 2.0, 5.0})
    table +=
        fmt::format("mars,{0},{1}\nmoon,{0},{2}\n", height, std::sqrt(2 * height / 3.71), std::sqrt(2 * height / 1.62));
  const Fitting drops(R"({"parameters": {"h": 1, "g": 9}, "time": {"stop": 100}, "model": {"type": "equations",
    "states": {"y": "h", "v": 0}, "derivatives": {"y": "v", "v": "-g"},
    "events": [{"name": "land", "when": "y < 0", "stop": true}]}})",
                      table + "moon,9,NA\n");
  const std::string keys = R"("set": {"h": "height"}, "by": "planet", "each": "g", "over": {"g": {"min": 1}}, )";
  const Outcome found = drops.with(keys + R"("match": {"land.first": "fall"})");
  EXPECT_NEAR(found["best.g.mars"], 3.71, 1e-7) << found.results.error;
  EXPECT_NEAR(found["best.g.moon"], 1.62, 1e-7);
  EXPECT_THAT(drops.refusal_of(keys + R"("match": {"land.first": "fall", "y": "height"})"),
              HasSubstr("either columns or results"));
}

TEST(Fit, WarnsWhereTwoExponentialsHaveMerged) {
  const Outcome found = Fitting(formula_of(R"("a": 0.3, "b": 0.4)", "exp(a*t) + exp(b*t)"),
                                table_of_y(1, 1, {4, 6, 8, 10, 12, 14, 16, 18, 20, 22}))
                            .with(R"("match": {"y": "y"}, "over": {"a": {}, "b": {}})");
  // Jennrich and Sampson's problem, whose least sum of squares is 124.362.
  EXPECT_NEAR(found["rmse"], std::sqrt(12.4362), 1e-5) << found.results.error;
  EXPECT_THAT(found.warning_codes(), ElementsAre("unidentifiable"));
}

}  // namespace
}  // namespace simrun::tests
