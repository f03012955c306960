#include "ode/checks.hpp"
#include "support/temp_folder.hpp"

namespace simrun::tests {
namespace {

using testing::Not;

std::string with_parameters(const std::string& parameters, const std::string& model, double stop = 1) {
  return equations(model, stop, R"("parameters": {)" + parameters + "}");
}

double value_of(const std::string& expression, const std::string& parameters, const Settings& settings = {}) {
  return solved(with_parameters(parameters, R"("define": {"y": ")" + expression + R"("})"), settings)["final.y"];
}

std::string fault_in(const std::string& expression, const std::string& parameters = R"("a": [1, 2, 3])") {
  return refusal(with_parameters(parameters, R"("define": {"y": ")" + expression + R"("})"));
}

/// Each x[i] decays at a rate of i + 1.
const std::string decay =
    with_parameters(R"("N": 4, "k[i=0..N-1]": "i + 1")",
                    R"("states": {"x[i=0..N-1]": 1}, "derivatives": {"x[i=0..N-1]": "-k[i]*x[i]"})");

TEST(Arrays, ListsAndMatricesCountFromZero) {
  EXPECT_EQ(value_of("a[2] + 10*C[1][0]", R"("a": [1, 2, "a[0] + b"], "b": 4, "C": [[1, 2], [3, 4]])"), 35);
  EXPECT_EQ(value_of("a[order[0]]", R"("a": ["1 km", "2 km"], "order": [1, 0])"), 2000);
  EXPECT_EQ(value_of("a[0.3/0.1]", R"("a": [0, 1, 2, 3])"), 3);
}

TEST(Arrays, SumsNestAndMayBeEmpty) {
  EXPECT_EQ(value_of("sum(i=1..N, sum(j=1..i, j))", R"("N": 10)"), 220);
  EXPECT_EQ(value_of("1 + sum(j = 3 .. 2, a[j])", R"("a": [5])"), 1);
  EXPECT_EQ(value_of("sum(i=-2..2, i^2) + i", R"("i": 100)"), 110);
}

TEST(Arrays, BranchThatIsNeverTakenMayBeOutOfRange) {
  const std::string a = R"("a": [1, 2, 4], "N": 3)";
  EXPECT_EQ(value_of("sum(i=0..2, if(i < N - 1, a[i+1], 0) + if(i == 0, 0, 10*a[i-1]))", a), 36);
  EXPECT_EQ(value_of("sum(i=0..2, i < N - 1 and t >= 0 and a[i+1] > 2)", a), 1);
  EXPECT_THAT(fault_in("if(t > 5, a[3], 0)"), HasSubstr("there is no a[3]"));
  EXPECT_THAT(fault_in("if(1 > 0, a[3], a[4])"), HasSubstr("there is no a[3]"));
  EXPECT_THAT(fault_in("if(1 > 0, 0, b)"), HasSubstr("unknown name 'b'"));
}

TEST(Arrays, ElementsMayBeDefinedByEachOtherInAnyOrder) {
  EXPECT_EQ(value_of("c[0]", R"("c[i=0..N-1]": "c[i+1] + d[i]", "c[N]": 0, "d[i=0..N-1]": 2, "N": 3000)"), 6000);
  EXPECT_EQ(value_of("f[10]", R"j("f[i=0..10]": "if(i < 2, i, f[i-1] + g[i])", "g[i=2..10]": "f[i-2]")j"), 55);
  EXPECT_THAT(fault_in("c[0]", R"("c[i=0..2]": "c[mod(i + 1, 3)]")"),
              HasSubstr("c[0], c[1] and c[2] are defined by each other"));
  EXPECT_THAT(fault_in("N", R"("c[i=0..N]": 1, "N": "c[0]")"), HasSubstr("in a circle"));
}

TEST(Arrays, BadExpressionsSayWhatToDo) {
  EXPECT_THAT(fault_in("a"), HasSubstr("an element is written a[i]"));
  EXPECT_THAT(fault_in("a[0][1]"), HasSubstr("one index"));
  EXPECT_THAT(fault_in("a[0, 1]"), HasSubstr("C[i][j]"));
  EXPECT_THAT(fault_in("a[-1]"), HasSubstr("there is no a[-1]; a runs from a[0] to a[2]"));
  EXPECT_THAT(fault_in("a[1/2]"), HasSubstr("whole number, but this is 0.5"));
  EXPECT_THAT(fault_in("sum(i=0..t, a[i])"), HasSubstr("must be fixed"));
  EXPECT_THAT(fault_in("a[1[m]]"), HasSubstr("pure number"));
  EXPECT_THAT(fault_in("sum(a)"), HasSubstr("sum(j=first..last, term)"));
  EXPECT_THAT(fault_in("sum(i=0..1, sum(i=0..1, i))"), HasSubstr("already an index"));
  EXPECT_THAT(fault_in("sum(i=0..1, a[i])", R"("a": ["1 m", "1 s"])"), HasSubstr("cannot add"));
  EXPECT_THAT(fault_in("sum(i=0..1e5, sum(j=0..1e5, 1))"), HasSubstr("the limit is"));
}

TEST(Arrays, BadDeclarationsNameTheElement) {
  EXPECT_THAT(fault_in("1", R"("C": [[1, 2], [3, 4], [5]])"), HasSubstr("C[2] has 1 value, but C[0] has 2"));
  EXPECT_THAT(fault_in("1", R"("C": [1, [3, 4]])"), HasSubstr("C[1] has 2 values, but C[0] is a single value"));
  EXPECT_THAT(fault_in("1", R"("a[i=0..3]": 1, "a[i=3..5]": 2)"), HasSubstr("a[3] has two values"));
  EXPECT_THAT(fault_in("1", R"("a[i=0..3]": "1/i")"), HasSubstr("a[0] must be a finite number"));
  EXPECT_THAT(fault_in("1", R"("a[i=3..0]": 1)"), HasSubstr("has no elements"));
  EXPECT_THAT(fault_in("1", R"("a[0]": 1, "a[0][0]": 1)"), HasSubstr("two indices here"));
  EXPECT_THAT(fault_in("1", R"("a[0][0][0][0]": 1)"), HasSubstr("at most three indices"));
  EXPECT_THAT(fault_in("1", R"("a[i=0..1e8]": 1)"), HasSubstr("the limit"));
  EXPECT_THAT(fault_in("1", R"("a[i=0..1]": [1, 2])"), HasSubstr("its key is 'a' alone"));
}

TEST(Arrays, EveryElementNeedsOneEquation) {
  const auto diagnostic = [](const std::string& derivatives) {
    return refusal(equations(R"("states": {"T[i=0..3]": 0}, "derivatives": {)" + derivatives + "}", 1));
  };
  EXPECT_THAT(diagnostic(R"("T[i=1..2]": 1)"), HasSubstr("nothing changes 'T[0]' or 'T[3]'"));
  EXPECT_THAT(diagnostic(R"("T[i=0..3]": 1, "T[3]": 0)"), HasSubstr("T[3] has two equations"));
  EXPECT_THAT(diagnostic(R"("T[i=0..4]": 1)"), HasSubstr("there is no T[4]"));
  EXPECT_THAT(diagnostic(R"("T": 1)"), HasSubstr("T is an array"));
  EXPECT_THAT(diagnostic(R"("T[i=0..3]": "T[i+2]")"),
              AllOf(HasSubstr("for T[2], there is no T[4]"), Not(HasSubstr("T[5]"))));
  EXPECT_EQ(diagnostic(R"("T[i=0..3]": 1, "T[i=4..3]": 0)"), "accepted");
}

TEST(Arrays, PlateDecaysAsItsEigenvector) {
  const std::string plate = with_parameters(R"("N": 12)", R"j(
      "states": {"u[i=1..N-1][j=1..N-1]": "sin(pi*i/N)*sin(2*pi*j/N)"},
      "derivatives": {"u[i=1..N-1][j=1..N-1]":
          "if(i > 1, u[i-1][j], 0) + if(i < N-1, u[i+1][j], 0) + if(j > 1, u[i][j-1], 0) + if(j < N-1, u[i][j+1], 0) - 4*u[i][j]"})j");
  const double rate = 4 - 2 * std::cos(half_turn / 12) - 2 * std::cos(half_turn / 6);
  for (const char* method : {"auto", "rodas5p", "radau5"})
    EXPECT_NEAR(solved(plate, {setting("integrator", method)})["final.u[6][3]"], std::exp(-rate), 1e-8) << method;
}

TEST(Arrays, LongStiffRodTakesFewSteps) {
  const Outcome outcome = run_without_tables(with_parameters(R"("N": 6000)", R"j(
      "states": {"T[i=0..N]": "sin(pi*i/N)"},
      "derivatives": {"T[0]": 0, "T[i=1..N-1]": "N^2*(T[i-1] - 2*T[i] + T[i+1])", "T[N]": 0})j",
                                                             0.1),
                                             {R"(integrator.atol={"T": 1e-10})"});
  EXPECT_NEAR(outcome["final.T[3000]"], std::exp(-0.1 * std::pow(12000 * std::sin(half_turn / 12000), 2)), 1e-8);
  EXPECT_LT(outcome.stats.steps, 100);
}

TEST(Arrays, RandomSystemEqualsOneWrittenOut) {
  Draws draws(11);
  for (int n = 1; n <= 6; ++n) {
    std::string matrix;
    std::string states;
    std::string derivatives;
    for (int i = 0; i < n; ++i) {
      matrix += "[";
      states += fmt::format(R"("x{0}": {0},)", i);
      derivatives += fmt::format(R"("x{}": "x{})", i, (i + n - 1) % n);
      for (int j = 0; j < n; ++j) {
        const double entry = draws.between(-1, 1);
        matrix += fmt::format("{},", entry);
        derivatives += fmt::format(" + {}*sin(x{})", entry, j);
      }
      matrix += "],";
      derivatives += "\",";
    }
    const Outcome longhand =
        solved(equations(fmt::format(R"("states": {{{}}}, "derivatives": {{{}}})", states, derivatives), 1));
    const Outcome ranged = solved(with_parameters(fmt::format(R"("N": {}, "A": [{}])", n, matrix), R"j(
        "states": {"x[i=0..N-1]": "i"},
        "derivatives": {"x[i=0..N-1]": "x[mod(i - 1, N)] + sum(j=0..N-1, A[i][j]*sin(x[j]))"})j"));
    for (int i = 0; i < n; ++i)
      EXPECT_NEAR(ranged[fmt::format("final.x[{}]", i)], longhand[fmt::format("final.x{}", i)], 1e-10);
  }
}

TEST(Arrays, ColumnsPickRanges) {
  const auto header = [](const Settings& settings) { return solved(decay, settings).table.header(); };
  EXPECT_THAT(header({"N=2"}), ElementsAre("t", "x[0]", "x[1]"));
  EXPECT_THAT(header({R"(output.columns=["x[N-1]", "x[0..1]"])"}), ElementsAre("t", "x[3]", "x[0]", "x[1]"));
  EXPECT_THAT(header({R"(output.columns=["x[i=2..3]"])", "output.units.x=%"}),
              ElementsAre("t", "x[2] [%]", "x[3] [%]"));
  EXPECT_THAT(refusal(decay, {R"(output.columns=["x[2..4]"])"}), HasSubstr("no column 'x[4]'"));
  EXPECT_THAT(refusal(decay, {R"(output.columns=["x", "x[1]"])"}), HasSubstr("'x[1]' is listed twice"));
}

TEST(Arrays, PathsReachSingleElements) {
  const Outcome outcome = solved(decay, {"k[1]=0.5", "states.x[2]=7", "derivatives.x[3]=1"});
  EXPECT_NEAR(outcome["final.x[0]"], std::exp(-1), 1e-8);
  EXPECT_NEAR(outcome["final.x[1]"], std::exp(-0.5), 1e-8);
  EXPECT_NEAR(outcome["final.x[2]"], 7 * std::exp(-3), 1e-8);
  EXPECT_NEAR(outcome["final.x[3]"], 2, 1e-8);
  EXPECT_EQ(value_of("C[1][0]", R"("C": [[1, 2], [3, 4]])", {"C[1][0]=9"}), 9);
  EXPECT_THAT(refusal(decay, {"k[4]=1"}), HasSubstr("nothing uses 'k[4]'"));
  EXPECT_THAT(refusal(decay, {"states.x[4]=1"}), HasSubstr("nothing changes 'x[4]'"));
}

TEST(Arrays, StudiesReachSizesAndElements) {
  const Outcome sweep = solved(decay, {"measure.last.min=x[N-1]", R"(study={"sweep": {"N": [1, 3, 2]}})"});
  EXPECT_THAT(sweep.table.column("last"), all_near({std::exp(-1), std::exp(-3), std::exp(-2)}, 1e-8));
  const Outcome slopes = solved(
      decay,
      {R"(study={"sensitivity": {"of": ["final.x[1]"], "to": ["k[1]", "k[2]", "states.x[1]"], "method": "adjoint"}})"});
  EXPECT_NEAR(slopes["d(final.x[1])/d(k[1])"], -std::exp(-2), 1e-7);
  EXPECT_EQ(slopes["d(final.x[1])/d(k[2])"], 0);
  EXPECT_NEAR(slopes["d(final.x[1])/d(states.x[1])"], std::exp(-2), 1e-7);
  const Outcome best =
      solved(decay, {"measure.miss.formula=(final.x[1] - 0.5)^2",
                     R"(study={"optimize": {"minimize": "miss", "over": {"k[1]": {"min": 0, "max": 3}}}})"});
  EXPECT_NEAR(best["best.k[1]"], std::log(2), 1e-5);
}

TEST(Arrays, EventsMeasuresAndBoundsTakeElements) {
  const Outcome outcome = solved(
      equations(R"j(
      "states": {"x": [1, 2, 3]}, "derivatives": {"x[i=0..2]": -1}, "nonnegative": ["x"],
      "events": [{"name": "turn", "when": "x[2] < 1.5 and t < 1.6", "set": {"x[i=0..2]": "x[mod(i + 1, 3)]"}}])j",
                2.25, R"j("measure": {"low": {"min": "sum(i=0..2, x[i])"}, "twice": {"formula": "2*final.x[1]"}})j"));
  EXPECT_NEAR(outcome["turn.first"], 1.5, 1e-12);
  EXPECT_EQ(outcome["final.x[0]"], 0);
  EXPECT_NEAR(outcome["low"], 0.75, 1e-12);
  EXPECT_NEAR(outcome["twice"], 1.5, 1e-12);
}

TEST(Arrays, EachElementHasNoiseOfItsOwn) {
  const std::string walkers = with_parameters(R"("N": 2000)", R"j(
      "states": {"x[i=0..N-1]": 0}, "noise": {"x[i=0..N-1]": 2}, "define": {"spread": "sum(i=0..N-1, x[i]^2)/N"})j");
  const Outcome many = solved(walkers, {"integrator.method=em", "integrator.step=0.25"});
  EXPECT_NEAR(many["final.spread"], 4, 5 * 4 * std::sqrt(2.0 / 2000));
  EXPECT_EQ(solved(walkers, {"integrator.method=em", "integrator.step=0.25", "N=3"})["final.x[2]"], many["final.x[2]"]);
}

TEST(Arrays, RecurrenceHasEarlierValuesAndDrawsForEachElement) {
  const std::string scenario = R"j({"parameters": {"N": 3}, "model": {"type": "recurrence", "steps": 10,
      "states": {"f[i=0..N-1]": "i", "r[i=0..N-1]": 0},
      "update": {"f[i=0..N-1]": "f[i] + f[i][n-1]", "r[i=0..N-1]": "uniform(0, 1) - uniform(0, 1)"}}})j";
  const Outcome outcome = solved(scenario);
  EXPECT_EQ(outcome["final.f[2]"], 2 * 144);
  EXPECT_NE(outcome["final.r[0]"], 0);
  EXPECT_NE(outcome["final.r[0]"], outcome["final.r[1]"]);
  EXPECT_EQ(solved(scenario, {"N=5"})["final.r[1]"], outcome["final.r[1]"]);
}

class DataArrays : public testing::Test {
 protected:
  std::string parameter(const std::string& text, const std::string& options = "") {
    folder_.write("c.csv", text);
    return fmt::format(R"("C": {{"file": "{}", {}}})", folder_.path("c.csv"), options);
  }

 private:
  TempFolder folder_;
};

TEST_F(DataArrays, MatrixIsTheSameHoweverItWasSaved) {
  for (const char* text : {
           "1,2,3\n4.5,5,6\n",
           "1;2;3\r\n4,5;5;6\r\n\r\n",
           "# from numpy\n1.0e+00 2.0e+00 3.0e+00\n4.5e+00 5.0e+00 6.0e+00\n",
           "Contacts\n\na\tb\tc\n1\t2\t3\n4.5\t5\t6",
           ",0,1,2\n0,1,2,3\n1,4.5,5,6\n",
           "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",1,2,3\n\"2\",4.5,5,6\n",
           "\"V1\" \"V2\" \"V3\"\n\"1\" 1 2 3\n\"2\" 4.5 5 6\n",
           "age,0-4,5-9,10+\n0-4,1,2,3\n5+,4.5,5,6\n",
       }) {
    EXPECT_EQ(value_of("C[0][0] + 10*C[1][0] + 100*C[1][2]", parameter(text)), 646) << text;
  }
  EXPECT_EQ(value_of("C[1][0]", parameter("0,5,10\n0,1,2\n5,3,4\n", R"("labels": "both")")), 3);
  EXPECT_EQ(value_of("C[1][0] + C[0][0]", parameter("1,2\n3,4\n"), {"C[1][0]=9"}), 10);
}

TEST_F(DataArrays, ListIsOneRowOrOneColumn) {
  EXPECT_EQ(value_of("C[2]", parameter("1,2,3\n")), 3);
  EXPECT_EQ(value_of("C[1]", parameter("length [km]\n1\n2\n")), 2000);
  EXPECT_EQ(value_of("C[1]", parameter("1\n2\n", R"("unit": "min")")), 120);
  EXPECT_EQ(value_of("C[1]", parameter("name,mass\na,1\nb,2\n", R"("column": "Mass", "units": {"mass": "g"})")), 0.002);
}

TEST_F(DataArrays, FaultsGiveTheLine) {
  EXPECT_THAT(fault_in("1", parameter("1,2\n3,4\n5\n6,7\n")), AllOf(HasSubstr("c.csv:3"), HasSubstr("C[2] has 1")));
  EXPECT_THAT(fault_in("1", parameter("1,x\n3,4\n")), AllOf(HasSubstr("c.csv:1"), HasSubstr("'x'")));
  EXPECT_THAT(fault_in("1", parameter(",2,3\n4,5,6\n")), HasSubstr("cell 1 is empty"));
  EXPECT_THAT(fault_in("1", parameter("1,2\n#N/A,4\n")), HasSubstr("'#N/A'"));
  EXPECT_THAT(fault_in("1", parameter("NaN\n2\n3\n")), HasSubstr("'NaN'"));
  EXPECT_THAT(fault_in("1", parameter("a,b\n")), HasSubstr("no numbers"));
}

}  // namespace
}  // namespace simrun::tests
