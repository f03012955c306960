#include "ode/checks.hpp"

namespace simrun::tests {
namespace {

std::string spring(double stop) {
  return equations(R"("states": {"x": 1, "v": 0}, "derivatives": {"x": "v", "v": "-x"})", stop);
}

std::string quadratic_decay(double stop) {
  return equations(R"("states": {"x": 1}, "derivatives": {"x": "-x^2"})", stop);
}

double squared_amplitude(const Outcome& outcome) {
  return std::pow(outcome["final.x"], 2) + std::pow(outcome["final.v"], 2);
}

TEST(Textbook, OneExplicitStepIsTheFormula) {
  EXPECT_DOUBLE_EQ(solved(quadratic_decay(0.5), fixed("euler", 0.5))["final.x"], 0.5);
  EXPECT_DOUBLE_EQ(solved(quadratic_decay(0.5), fixed("heun", 0.5))["final.x"], 1 - (0.25 * (1 + 0.25)));
  EXPECT_DOUBLE_EQ(solved(quadratic_decay(0.5), fixed("rk2", 0.5))["final.x"], 1 - (0.25 * (1 + 0.25)));
  EXPECT_DOUBLE_EQ(solved(quadratic_decay(0.5), fixed("midpoint", 0.5))["final.x"], 1 - (0.5 * 0.75 * 0.75));
}

TEST(Textbook, OneBackwardEulerStepIsTheFormulaOfItsSolve) {
  const auto step = [](const char* solve) {
    Settings settings = fixed("backward_euler", 0.5);
    settings.push_back(setting("integrator.solve", solve));
    return solved(quadratic_decay(0.5), settings)["final.x"];
  };
  EXPECT_NEAR(step("newton"), std::numbers::sqrt3 - 1, 1e-13);
  EXPECT_DOUBLE_EQ(step("linearized"), 0.75);
  EXPECT_DOUBLE_EQ(step("predictor"), 0.875);
}

TEST(Textbook, AdamsBashforthCombinesEarlierSlopes) {
  Settings settings = fixed("adams_bashforth", 0.1);
  settings.emplace_back("integrator.order=2");
  const std::vector<double> x = solved(quadratic_decay(1), settings).table.column("x");
  ASSERT_EQ(x.size(), 11);
  for (std::size_t n = 2; n < x.size(); ++n)
    EXPECT_NEAR(x[n], x[n - 1] - (0.15 * x[n - 1] * x[n - 1]) + (0.05 * x[n - 2] * x[n - 2]), 1e-15);
}

TEST(Textbook, ExplicitEulerGainsEnergyAndImplicitEulerLosesIt) {
  EXPECT_NEAR(squared_amplitude(solved(spring(10), fixed("euler", 0.1))), std::pow(1.01, 100), 1e-12);
  EXPECT_NEAR(squared_amplitude(solved(spring(10), fixed("backward_euler", 0.1))), std::pow(1.01, -100), 1e-12);
}

TEST(Textbook, SymplecticEulerUpdatesVelocityFirstAndKeepsAModifiedEnergy) {
  const Outcome outcome = solved(spring(500), fixed("semi_implicit_euler", 0.1));
  EXPECT_THAT(outcome.table.rows.at(1), all_near({0.1, 0.99, -0.1}, 1e-15));
  EXPECT_NEAR(squared_amplitude(outcome) - (0.1 * outcome["final.x"] * outcome["final.v"]), 1, 1e-11);
}

TEST(Textbook, VerletIsTheVelocityForm) {
  EXPECT_THAT(solved(spring(0.1), fixed("verlet", 0.1)).table.rows.back(), all_near({0.1, 0.995, -0.09975}, 1e-15));
}

TEST(Textbook, SymplecticMethodsKeepAngularMomentumOnAKeplerOrbit) {
  const std::string orbit = equations(R"("states": {"x": 1, "y": 0, "vx": 0, "vy": 1.2},
      "derivatives": {"x": "vx", "y": "vy", "vx": "-x/hypot(x, y)^3", "vy": "-y/hypot(x, y)^3"})",
                                      300, R"("output": {"every": 100})");
  for (const char* method : {"semi_implicit_euler", "verlet", "yoshida4"}) {
    const Outcome end = solved(orbit, fixed(method, 0.05));
    EXPECT_NEAR((end["final.x"] * end["final.vy"]) - (end["final.y"] * end["final.vx"]), 1.2, 1e-12) << method;
  }
}

TEST(Textbook, SymplecticMethodsRefuseASystemWithNoPositions) {
  for (const char* method : {"semi_implicit_euler", "verlet", "yoshida4"})
    EXPECT_THAT(refusal(quadratic_decay(1), fixed(method, 0.1)), HasSubstr("positions and velocities"));
}

TEST(Textbook, LastStepIsShortenedToEndAtTheStop) {
  const Outcome outcome = solved(quadratic_decay(0.75), fixed("euler", 0.5));
  EXPECT_THAT(outcome.table.column("t"), ElementsAre(0, 0.5, 0.75));
  EXPECT_DOUBLE_EQ(outcome["final.x"], 0.4375);
}

TEST(IntegratorOptions, MissingOrIgnoredOnesAreRefused) {
  EXPECT_THAT(refusal(spring(1), {"integrator.method=rk4"}), HasSubstr("step"));
  EXPECT_THAT(refusal(spring(1), fixed("dopri5", 0.1)), HasSubstr("step"));
  EXPECT_THAT(refusal(spring(1), fixed("rk4", 1e-10)), HasSubstr("max_steps"));
  EXPECT_THAT(refusal(spring(1), {"integrator.atol=[1e-9]"}), HasSubstr("2 states"));
  EXPECT_THAT(refusal(spring(1), {"integrator.method=exact"}), HasSubstr("closed form"));
}

TEST(Failure, NamesTheDefinitionThatIsNotANumber) {
  const std::string scenario =
      equations(R"j("states": {"x": 1, "y": 0}, "define": {"q": "sqrt(x)"}, "derivatives": {"x": -1, "y": "2*q"})j", 2);
  for (const Settings& settings : {Settings{}, Settings{"integrator.method=radau5"}, fixed("rk4", 0.03)})
    EXPECT_THAT(failure(scenario, settings), AllOf(HasSubstr("derivative of y"), HasSubstr("q is not a number")));
}

TEST(Failure, BlowUpIsNamedAndTheRowsSoFarAreKept) {
  const std::string scenario =
      equations(R"("states": {"x": 1}, "derivatives": {"x": "x^2"})", 2, R"("output": {"every": 0.3})");
  for (const char* method : {"auto", "dopri5", "dop853", "rodas5p", "radau5"}) {
    const Outcome outcome = run(scenario, {setting("integrator.method", method)});
    EXPECT_THAT(outcome.results.error, AllOf(HasSubstr("blows up"), HasSubstr("x = "))) << method;
    EXPECT_NEAR(outcome["final.t"], 1, 1e-6) << method;
    ASSERT_GE(outcome.table.rows.size(), 4);
    EXPECT_THAT(outcome.table.rows[3], all_near({0.9, 10}, 1e-5)) << method;
  }
  EXPECT_THAT(failure(scenario, fixed("rk4", 0.01)), HasSubstr("blows up"));
  EXPECT_THAT(failure(scenario, fixed("backward_euler", 0.5)), HasSubstr("does not converge"));
}

TEST(Failure, TooManyStepsNamesTheLimit) {
  const Outcome outcome = run(spring(1000), {"integrator.max_steps=20"});
  EXPECT_THAT(outcome.results.error, AllOf(HasSubstr("too many steps"), HasSubstr("max_steps")));
  EXPECT_EQ(outcome.stats.steps, 20);
}

}  // namespace
}  // namespace simrun::tests
