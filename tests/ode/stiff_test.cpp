#include "linalg/sparse_lu.hpp"
#include "ode/checks.hpp"
#include "ode/methods/steppers.hpp"

namespace simrun::tests {
namespace {

std::string robertson(double stop) {
  return equations(R"("states": {"y1": 1, "y2": 0, "y3": 0}, "derivatives": {
      "y1": "-0.04*y1 + 1e4*y2*y3", "y2": "0.04*y1 - 1e4*y2*y3 - 3e7*y2^2", "y3": "3e7*y2^2"})",
                   stop);
}

std::vector<std::string> stiff_methods() {
  std::vector<std::string> names{"auto", "rodas5p", "radau5"};
  if (has_bdf()) names.emplace_back("bdf");
  return names;
}

class Stiff : public testing::TestWithParam<std::string> {
 protected:
  static Outcome solve(const std::string& scenario, Settings settings = {}) {
    settings.insert(settings.begin(), {setting("integrator.method", GetParam()), "integrator.max_steps=50000"});
    return solved(scenario, settings);
  }

  static void expect_final(const Outcome& outcome, const std::vector<double>& published) {
    for (std::size_t i = 0; i < published.size(); ++i)
      EXPECT_NEAR(outcome[fmt::format("final.y{}", i + 1)] / published[i], 1, 1e-6) << "y" << i + 1;
  }
};

// The three references are those of the Test Set for IVP Solvers and of Hairer and Wanner.
TEST_P(Stiff, Robertson) {
  expect_final(solve(robertson(1e11), {"integrator.rtol=1e-9", "integrator.atol=1e-22"}),
               {0.2083340149701255e-7, 0.8333360770334713e-13, 0.9999999791665050});
}

TEST_P(Stiff, Hires) {
  const std::string hires = equations(R"(
      "states": {"y1": 1, "y2": 0, "y3": 0, "y4": 0, "y5": 0, "y6": 0, "y7": 0, "y8": 0.0057},
      "derivatives": {
        "y1": "-1.71*y1 + 0.43*y2 + 8.32*y3 + 0.0007", "y2": "1.71*y1 - 8.75*y2",
        "y3": "-10.03*y3 + 0.43*y4 + 0.035*y5", "y4": "8.32*y2 + 1.71*y3 - 1.12*y4",
        "y5": "-1.745*y5 + 0.43*y6 + 0.43*y7", "y6": "-280*y6*y8 + 0.69*y4 + 1.71*y5 - 0.43*y6 + 0.69*y7",
        "y7": "280*y6*y8 - 1.81*y7", "y8": "-280*y6*y8 + 1.81*y7"})",
                                      321.8122);
  expect_final(solve(hires, {"integrator.rtol=1e-9", "integrator.atol=1e-14"}),
               {0.7371312573325668e-3, 0.1442485726316185e-3, 0.5888729740967575e-4, 0.1175651343283149e-2,
                0.2386356198831331e-2, 0.6238968252742796e-2, 0.2849998395185769e-2, 0.2850001604814231e-2});
}

TEST_P(Stiff, VanDerPol) {
  const std::string van_der_pol =
      equations(R"("states": {"y1": 2, "y2": 0}, "derivatives": {"y1": "y2", "y2": "((1 - y1^2)*y2 - y1)/1e-6"})", 2);
  expect_final(solve(van_der_pol, {"integrator.rtol=1e-9"}), {1.706167732170483, -0.8928097010247975});
}

TEST_P(Stiff, RowsBetweenStepsFollowAForcedSolution) {
  for (const double rate : {1e3, 1e6, 1e9}) {
    const std::string scenario = equations(R"j("states": {"x": 1}, "derivatives": {"x": "-k*(x - cos(t)) - sin(t)"})j",
                                           10, R"("parameters": {"k": 1}, "output": {"every": 0.01})");
    const Outcome outcome = solve(scenario, {setting("k", rate), "integrator.rtol=1e-6", "integrator.atol=1e-6"});
    EXPECT_LT(worst_error(outcome, "x", [](double t) { return std::cos(t); }), 1e-5) << rate;
    EXPECT_LT(outcome.stats.steps, 1000) << rate;
  }
}

TEST_P(Stiff, TankFillsFromAnInfiniteJacobian) {
  // With r = sqrt(h), the time is -2*(r + log(1 - r)).
  const std::string tank =
      equations(R"j("states": {"h": 0}, "derivatives": {"h": "1 - sqrt(h)"})j", -2 * (0.5 + std::log(0.5)));
  EXPECT_NEAR(solve(tank)["final.h"], 0.25, 1e-6);
}

TEST_P(Stiff, NonnegativeTankDrainsAndStaysEmpty) {
  const Outcome outcome =
      solve(equations(R"j("states": {"h": 1}, "derivatives": {"h": "-sqrt(h)"}, "nonnegative": ["h"])j", 4,
                      R"("output": {"every": 0.01})"));
  EXPECT_LT(worst_error(outcome, "h", [](double t) { return std::pow(std::max(1 - (t / 2), 0.0), 2); }), 1e-6);
  EXPECT_THAT(outcome.table.column("h"), testing::Each(testing::Ge(0)));
}

TEST_P(Stiff, SurvivesOverflowInATrialStep) {
  const std::string diode =
      equations(R"j("states": {"u": 0}, "derivatives": {"u": "1e3*(1 - 1e-14*(exp(u/0.001) - 1))"})j", 100);
  EXPECT_NEAR(solve(diode)["final.u"], 0.001 * std::log(1e14 + 1), 1e-9);
}

TEST_P(Stiff, LongDiffusionChainDecaysAsItsSlowestMode) {
  constexpr int cells = 1999;
  constexpr double angle = half_turn / (cells + 1);
  std::string states;
  std::string derivatives;
  const auto cell = [](int i) { return i < 1 || i > cells ? "0" : "u" + std::to_string(i); };
  for (int i = 1; i <= cells; ++i) {
    states += fmt::format(R"("{}": {},)", cell(i), std::sin(i * angle));
    derivatives += fmt::format(R"j("{1}": "4e5*({0} - 2*{1} + {2})",)j", cell(i - 1), cell(i), cell(i + 1));
  }
  const Outcome outcome = solve(equations(R"("states": {)" + states + R"(}, "derivatives": {)" + derivatives + "}", 1,
                                          R"("output": {"every": 1})"));
  EXPECT_NEAR(outcome["final.u1000"], std::exp(-16e5 * std::pow(std::sin(angle / 2), 2)), 1e-7);
  EXPECT_LT(outcome.stats.steps, 500);
}

INSTANTIATE_TEST_SUITE_P(Methods, Stiff, testing::ValuesIn(stiff_methods()),
                         [](const auto& method) { return method.param; });

TEST(Automatic, PicksTheOrderByTheTolerance) {
  const std::string decay = equations(R"("states": {"x": 1}, "derivatives": {"x": "-x"})", 1);
  EXPECT_THAT(solved(decay, {"integrator.rtol=1e-3"}).stats.steps_by_method, ElementsAre(testing::Key("dopri5")));
  EXPECT_THAT(solved(decay, {"integrator.rtol=1e-11"}).stats.steps_by_method, ElementsAre(testing::Key("dop853")));
}

TEST(Automatic, ChangesToAStiffMethodAndBack) {
  const std::string fading =
      equations(R"j("states": {"x": 1}, "derivatives": {"x": "-1e6*exp(-t)*(x - cos(t)) - sin(t)"})j", 15);
  Outcome early = solved(fading);
  Outcome whole = solved(fading, {"time.stop=300"});
  EXPECT_GT(early.stats.steps_by_method["rodas5p"], 0);
  EXPECT_LT(early.stats.steps, 3000);
  EXPECT_LT(whole.stats.steps_by_method["rodas5p"], early.stats.steps_by_method["rodas5p"] + 200);
  EXPECT_GT(whole.stats.steps_by_method["dop853"], early.stats.steps_by_method["dop853"] + 100);
  EXPECT_NEAR(whole["final.x"], std::cos(300), 1e-6);
  EXPECT_THAT(whole.warning_codes(), IsEmpty());
}

/// `auto` takes about as many steps as the stiff method alone.
Outcome solved_as_fast_as_rodas5p(const std::string& scenario, Settings settings = {}) {
  settings.emplace_back("integrator.max_steps=1e6");
  const Outcome outcome = solved(scenario, settings);
  settings.emplace_back("integrator.method=rodas5p");
  EXPECT_LT(outcome.stats.steps, 2 * solved(scenario, settings).stats.steps);
  return outcome;
}

TEST(Automatic, FindsStiffnessInATraceSpecies) {
  // q is 1e-12 of x, and follows it with a lag of 1e-12.
  const Outcome outcome = solved_as_fast_as_rodas5p(
      equations(R"("states": {"x": 1, "q": 0, "y": 0}, "derivatives": {"x": "-x", "q": "x - 1e12*q", "y": "1e12*q"})",
                5),
      {"integrator.rtol=1e-9", "integrator.atol=1e-20"});
  EXPECT_NEAR(outcome["final.y"], 1 - std::exp(-5), 1e-8);
}

TEST(Automatic, FindsStiffnessInHalfOfEachCycle) {
  const std::string cycle =
      equations(R"j("states": {"x": 0}, "derivatives": {"x": "if(mod(t, 1) < 0.5, 1, -1e7*x)"})j", 20.25);
  EXPECT_NEAR(solved_as_fast_as_rodas5p(cycle)["final.x"], 0.25, 1e-9);
}

TEST(Automatic, FindsStiffnessBetweenTheSwitchingsOfAConverter) {
  const std::string buck = equations(R"j("states": {"i": 0, "v": 14.17},
      "define": {"g": "if(mod(t*1e5, 1) < 0.4, 1e3, 1e-6)", "j": "24*g - i", "u": "j/(g + if(j < 0, 1e3, 1e-6))"},
      "derivatives": {"i": "(u - v)/47e-6", "v": "(i - v/50)/1e-4"})j",
                                     2e-3);
  // In discontinuous conduction the output is 2*Vin/(1 + sqrt(1 + 4K/D^2)), with K = 2Lf/R.
  EXPECT_NEAR(solved_as_fast_as_rodas5p(buck)["final.v"], 48 / (1 + std::sqrt(1 + 4 * 0.188 / 0.16)), 0.03);
}

TEST(Automatic, ChangesWhereStepsAreShortButFarFromUnstable) {
  const std::string forced =
      equations(R"j("states": {"x": 1}, "derivatives": {"x": "-100*(x - cos(t)) - sin(t)"})j", 30);
  EXPECT_NEAR(solved_as_fast_as_rodas5p(forced, {"integrator.rtol=1e-9"})["final.x"], std::cos(30), 1e-8);
}

TEST(Automatic, SpendsLittleOnTrialsThatFail) {
  const std::string ripple = equations(R"j("states": {"x": 300}, "derivatives": {"x": "1e-3*cos(t)"})j", 2e4);
  Outcome outcome = solved(ripple, {"integrator.rtol=1e-11"});
  EXPECT_GT(outcome.stats.steps_by_method["rodas5p"], 0);
  EXPECT_LT(outcome.stats.steps_by_method["rodas5p"], outcome.stats.steps / 20);
}

TEST(StiffWarning, ComesOnlyWhenStabilityHoldsAnExplicitMethodBack) {
  const std::string spring = equations(R"("states": {"x": 1, "v": 0}, "derivatives": {"x": "v", "v": "-x"})", 2000);
  for (const char* method : {"integrator.method=dopri5", "integrator.method=dop853"}) {
    EXPECT_THAT(run_without_tables(robertson(10), {method}).warning_codes(), ElementsAre("stiff")) << method;
    EXPECT_THAT(run_without_tables(spring, {method}).warning_codes(), IsEmpty()) << method;
    EXPECT_THAT(failure(robertson(1e11), {method, "integrator.max_steps=5000"}), HasSubstr("stiff")) << method;
  }
}

// The levels are Erlang's distribution functions.
TEST(Nonnegative, EmptyTanksInSeriesFillUnderFixedSteps) {
  const std::string scenario = equations(R"("states": {"h[i=0..19]": 0}, "nonnegative": ["h"],
      "derivatives": {"h[0]": "1 - h[0]", "h[i=1..19]": "h[i-1] - h[i]"})",
                                         15, R"("output": {"at": [15]})");
  double exact = 1;
  for (int k = 0; k < 20; ++k) exact -= std::exp(-15.0) * std::pow(15, k) / std::tgamma(k + 1);
  for (const auto& [method, tolerance] : {std::pair("rk4", 1e-7), {"adams_bashforth", 1e-6}, {"heun", 1e-4}}) {
    Settings settings = fixed(method, 0.05);
    settings.emplace_back("integrator.max_steps=400");
    EXPECT_NEAR(solved(scenario, settings)["final.h[19]"], exact, tolerance) << method;
  }
}

TEST(Nonnegative, HoldsAtZeroAndLetsGo) {
  const std::string scenario = equations(R"("states": {"x": 0.5}, "derivatives": {"x": "t - 2"}, "nonnegative": ["x"])",
                                         3, R"("output": {"every": 0.01})");
  for (const Settings& settings : {Settings{}, Settings{"integrator.method=rk4", "integrator.step=0.3"}}) {
    const Outcome outcome = solved(scenario, settings);
    EXPECT_THAT(outcome.table.column("x"), testing::Each(testing::Ge(0)));
    EXPECT_NEAR(outcome["final.x"], 0.5, 1e-8);
  }
  EXPECT_THAT(refusal(scenario, {"states.x=-1"}), HasSubstr("below zero"));
}

TEST(SparseLu, SolvesRandomPatterns) {
  Draws draws(1);
  for (std::uint32_t size = 1; size <= 60; ++size) {
    const double density = std::pow(draws.between(0, 1), 3);
    SparsePattern pattern;
    std::vector<double> entries;
    std::vector<double> given;
    for (std::uint32_t row = 0; row < size; ++row) {
      for (std::uint32_t column = 0; column < size; ++column) {
        if (draws.between(0, 1) > density) continue;
        pattern.columns.push_back(column);
        entries.push_back(draws.between(-1, 1));
      }
      pattern.row_starts.push_back(static_cast<std::uint32_t>(entries.size()));
      given.push_back(draws.between(-1, 1));
    }
    const double shift = 1 + (2 * std::sqrt(size));
    const SymbolicLu symbolic(pattern);
    std::vector<double> lu(symbolic.entry_count());
    std::vector<double> product(size);
    std::vector<double> x = given;
    symbolic.factor(shift, entries.data(), lu.data(), product.data());
    symbolic.solve(lu.data(), x.data());
    multiply(pattern, entries.data(), x.data(), product.data());
    for (std::size_t i = 0; i < size; ++i) ASSERT_NEAR((shift * x[i]) - product[i], given[i], 1e-13) << size;
  }
}

TEST(SparseLu, OrdersAnArrowMatrixSoThatNothingFillsIn) {
  constexpr std::uint32_t size = 200;
  SparsePattern arrow;
  for (std::uint32_t row = 0; row < size; ++row) {
    for (std::uint32_t column = 0; column < size; ++column) {
      if (row == 0 || column == 0 || row == column) arrow.columns.push_back(column);
    }
    arrow.row_starts.push_back(static_cast<std::uint32_t>(arrow.columns.size()));
  }
  EXPECT_EQ(SymbolicLu(arrow).entry_count(), arrow.columns.size());
}

}  // namespace
}  // namespace simrun::tests
