#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "models/particle_scenarios.hpp"
#include "ode/methods/steppers.hpp"
#include "support/scenarios.hpp"

namespace simrun::tests {
namespace {

using std::numbers::pi;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> adaptive_methods() {
  std::vector<std::string> names{R"("auto")", R"("dopri5")", R"("dop853")", R"("rodas5p")", R"("radau5")"};
  if (has_bdf()) names.emplace_back(R"("bdf")");
  return names;
}

TEST(Particles, EveryFixedStepMethodKeepsItsOrder) {
  const std::string model = R"("bodies": [{"position": [0, 0], "fixed": true}, {"position": [1.2, 1.6], "mass": 2}],
    "forces": [{"type": "springs", "pairs": [[0, 1]], "stiffness": 2, "length": 1.5, "damping": 0.4}])";
  const double frequency = std::sqrt(0.99);
  const double exact =
      0.6 * (1.5 + 0.5 * std::exp(-0.2) * (std::cos(2 * frequency) + 0.1 / frequency * std::sin(2 * frequency)));
  const std::vector<std::pair<std::string, double>> orders{
      {"euler", 1},           {"heun", 2},           {"midpoint", 2}, {"rk4", 4},
      {"adams_bashforth", 4}, {"backward_euler", 1}, {"verlet", 2},   {"semi_implicit_euler", 1},
      {"yoshida4", 4}};
  for (const auto& [method, order] : orders) {
    const auto error = [&, name = method](double step) {
      return std::abs(run(particles(model, fixed_step(name, step), 2))["final.x[1]"] - exact);
    };
    EXPECT_NEAR(std::log2(error(0.02) / error(0.01)), order, 0.2) << method;
  }
  for (const std::string& method : adaptive_methods())
    EXPECT_NEAR(run(particles(model, method, 2))["final.x[1]"], exact, 1e-6) << method;
}

TEST(Particles, NoAdaptiveMethodStepsOverAContact) {
  for (const std::string& method : adaptive_methods()) {
    for (const double offset : {0.0, 0.006, 0.00999}) {
      const std::string model = fmt::format(R"("bodies": [
        {{"position": [-30, {}], "velocity": [1, 0], "radius": 0.005}}, {{"position": [0, 0], "radius": 0.005}}],
        "forces": [{{"type": "contact", "stiffness": 1e13}}])",
                                            offset);
      const Outcome outcome = run_without_tables(particles(model, method, 1000));
      // So stiff a contact is nearly a hard one, whose impulse is along the line of centres.
      const double handed_over = 1 - offset * offset / 1e-4;
      EXPECT_NEAR(outcome["final.vx[1]"], handed_over, 0.01 * handed_over) << method << ", offset " << offset;
    }
  }
}

TEST(Particles, AContactIsFoundWhereverTheStagesOfAStepFall) {
  for (int k = 0; k < 150; ++k) {
    const std::string model = fmt::format(R"("bodies": [{{"position": [0, 0], "velocity": [1, 0], "radius": 0.05}},
      {{"position": [{}, 0.06], "radius": 0.05}}], "forces": [{{"type": "contact", "stiffness": 1e12}}])",
                                          1 + 0.06 * k);
    EXPECT_NEAR(run_without_tables(particles(model, R"("dop853")", 20))["final.vx[1]"], 0.64, 1e-3) << k;
  }
}

TEST(Particles, StiffContactsInAThinGasDoNotStallTheSteps) {
  const Outcome outcome = run_without_tables(particles(R"("box": {"min": [0, 0], "max": [1, 1], "periodic": true},
    "bodies": [{"count": 90, "radius": 0.002, "kT": 1}], "forces": [{"type": "contact", "stiffness": 1e15}])",
                                                       R"({"max_steps": 10000})", 0.1),
                                             {"seed=4"});
  EXPECT_TRUE(outcome.complete) << outcome.results.error;
}

TEST(Particles, NoAdaptiveMethodStepsOverAForceOfShortRange) {
  const std::string bodies = R"("bodies": [{"position": [-1000], "velocity": [1], "radius": 0.1},
                                           {"position": [0], "radius": 0.1}])";
  for (const char* force :
       {R"({"type": "lennard_jones", "sigma": 0.1, "cutoff": 0.25})", R"({"type": "lennard_jones", "sigma": 0.01})",
        R"j({"type": "pair", "force": "1e4*max(0, a.radius + b.radius - r)"})j",
        R"j({"type": "pair", "force": "if(r < 0.2, 1e4*(0.2 - r), 0)"})j",
        R"j({"type": "pair", "force": "1e3*exp(-(r/0.05)^2)", "cutoff": 100})j"}) {
    const Outcome outcome = run(particles(fmt::format(R"({}, "forces": [{}])", bodies, force), R"("auto")", 1e4));
    EXPECT_NEAR(outcome["final.vx[1]"], 1, 1e-4) << force;
    EXPECT_NEAR(outcome["energy_drift"], 0, 1e-4) << force;
  }
}

TEST(Particles, AnAdaptiveGasMatchesFineFixedSteps) {
  for (const char* periodic : {"true", "false"}) {
    const std::string model = fmt::format(R"("box": {{"min": [0, 0], "max": [30, 30], "periodic": {}}},
      "bodies": [{{"count": 70, "radius": 0.3, "kT": 1}}], "forces": [{{"type": "contact", "stiffness": 2000}}])",
                                          periodic);
    const Outcome fine = run_without_tables(particles(model, fixed_step("verlet", 2e-4), 3));
    for (const char* method : {R"("auto")", R"("rodas5p")"}) {
      const Outcome outcome = run_without_tables(particles(model, method, 3));
      for (int id = 0; id < 70; ++id) {
        const std::string name = fmt::format("final.vx[{}]", id);
        ASSERT_NEAR(outcome[name], fine[name], 0.01) << name << ", " << method << ", " << periodic;
      }
    }
  }
}

TEST(Particles, ADampedContactHasTheRestitutionOfASpringAndDashpot) {
  const double ratio = 20 / (2 * std::sqrt(1e4 * 0.5));
  const double restitution = std::exp(-pi * ratio / std::sqrt(1 - ratio * ratio));
  const Outcome outcome = run(particles(R"("bodies": [{"position": [0], "velocity": [1], "radius": 0.5},
    {"position": [2], "radius": 0.5}], "forces": [{"type": "contact", "stiffness": 1e4, "damping": 20}])",
                                        R"("auto")", 3));
  EXPECT_NEAR(outcome["final.vx[1]"] - outcome["final.vx[0]"], restitution, 1e-6);
  EXPECT_NEAR(outcome["energy_drift"], (restitution * restitution - 1) / 2, 1e-6);
  EXPECT_LT(outcome["momentum_drift"], 1e-13);
}

TEST(Particles, AStackSettlesOnASoftFloorUnderImplicitSteps) {
  const std::string model = R"("box": {"min": [0], "max": [100]}, "fields": {"gravity": [-10]},
    "bodies": [{"count": 20, "position": ["1 + 1.5*i"], "radius": 0.5}],
    "forces": [{"type": "contact", "stiffness": 1e6, "damping": 1000}])";
  for (const std::string& method :
       {fixed_step("backward_euler", 0.01), std::string(R"({"rtol": 1e-6, "atol": 1e-8})")}) {
    const Outcome outcome = run_without_tables(particles(model, method, 20));
    // The contacts bear 20, 19, ... 1 weights.
    EXPECT_NEAR(outcome["final.x[19]"], 19.5 - 210 * 10 / 1e6, 1e-6) << method;
  }
}

TEST(Particles, AStiffChainFallsAndHangsUnderLongImplicitSteps) {
  const Outcome outcome = run(particles(R"("fields": {"gravity": [0, -10]},
    "bodies": [{"count": 30, "position": ["0.1*i", 0], "mass": 0.01, "fixed": "i == 0"}],
    "forces": [{"type": "springs", "pairs": {"within": 0.1}, "stiffness": 1e6}])",
                                        fixed_step("backward_euler", 0.5), 60));
  EXPECT_NEAR(outcome["final.y[29]"], -2.9 - 435 * 0.1 / 1e6, 1e-7);
}

TEST(Particles, AnImplicitStepThatDoesNotConvergeIsTakenInParts) {
  const Outcome outcome = run(particles(R"("box": {"min": [0, 0], "max": [4, 20]}, "fields": {"gravity": [0, -10]},
    "bodies": [{"count": 30, "radius": 0.4}], "forces": [{"type": "contact", "stiffness": 1e5, "damping": 100}])",
                                        fixed_step("backward_euler", 0.05), 10));
  EXPECT_THAT(outcome.warning_codes(), Contains("split_step"));
  EXPECT_EQ(outcome.table.rows.size(), 30 * 201);
  // They lie in a pile that is between close and loose, with its centre 2.2 to 3.2 m up.
  EXPECT_LT(outcome["kinetic_energy"], 0.1);
  EXPECT_NEAR(outcome["potential_energy"] / 300, 2.7, 0.5);
}

TEST(Particles, WallsAreMirrorsWithoutAContactForce) {
  const std::string model = R"("box": {"min": [0, 0], "max": [1, 10]}, "fields": {"gravity": [0, -2]},
    "bodies": [{"position": [0.5, 1], "velocity": [1, 0]}])";
  for (const std::string& method : adaptive_methods()) {
    const Outcome outcome = run(particles(model, method, 4.75));
    EXPECT_NEAR(outcome["final.x[0]"], 0.75, 1e-9) << method;
    EXPECT_NEAR(outcome["final.vx[0]"], -1, 1e-9) << method;
    EXPECT_NEAR(outcome["final.y[0]"], 1 - 0.75 * 0.75, 1e-5) << method;
    EXPECT_THAT(outcome.table.column("y"), testing::Each(testing::Ge(0)));
  }
}

TEST(Particles, ABodyLiesOnAHardFloorOnlyIfItStartsThere) {
  const auto lying_at = [](double height) {
    return run_without_tables(
        particles(fmt::format(R"("box": {{"min": [0], "max": [1]}}, "fields": {{"gravity": [-10]}},
      "bodies": [{{"position": [{0}]}}, {{"position": ["{0} + 0.4"]}}],
      "forces": [{{"type": "springs", "pairs": [[0, 1]], "stiffness": 1000, "damping": 100}}])",
                              height),
                  R"({"max_steps": 20000})", 10));
  };
  EXPECT_NEAR(lying_at(0)["final.x[1]"], 0.39, 1e-8);
  EXPECT_THAT(lying_at(0.001).results.error, AllOf(HasSubstr("body 0"), HasSubstr("add a contact force")));
}

TEST(Particles, AutoTakesFixedStepsForManyAtomsUnlessGivenATolerance) {
  const std::string model = R"("box": {"min": [0, 0], "max": [10, 10], "periodic": true},
    "bodies": [{"count": 81, "lattice": "square", "kT": 1}], "forces": [{"type": "lennard_jones", "cutoff": 2.5}])";
  const Outcome chosen = run_without_tables(particles(model, R"("auto")", 1));
  EXPECT_EQ(chosen.stats.steps_by_method.at("verlet"), 250);
  EXPECT_THAT(chosen.results.notes, Contains(HasSubstr("verlet")));
  EXPECT_LT(std::abs(chosen["energy_drift"]), 1e-3);
  EXPECT_EQ(run_without_tables(particles(model, R"({"rtol": 1e-3})", 0.01)).stats.steps_by_method.count("verlet"), 0);
}

TEST(Particles, ABallThatJustReachesTheCeilingMeetsIt) {
  const Outcome outcome = run(particles(R"("box": {"min": [-1000], "max": [0.9999]}, "fields": {"gravity": [-2]},
    "bodies": [{"position": [0], "velocity": [2]}])",
                                        R"("auto")", 10));
  EXPECT_NEAR(outcome["final.vx[0]"], 2 - 2 * (10 + 0.02), 1e-4);
}

TEST(Particles, RowsAndMeasuresLeaveTheSolutionAlone) {
  const std::string model = R"("box": {"min": [0, 0], "max": [9, 9], "periodic": true},
    "bodies": [{"count": 64, "lattice": "square", "kT": 2}], "forces": [{"type": "lennard_jones", "cutoff": 2.5}])";
  for (const std::string& method : {fixed_step("verlet", 0.005), std::string(R"({"rtol": 1e-4, "atol": 1e-4})")}) {
    const Outcome plain = run_without_tables(particles(model, method, 1));
    const Outcome watched = run(particles(model, method, 1), {"output.every=0.0037", R"(output.columns=["energy"])",
                                                              R"(measure={"low": {"min": "potential_energy"}})"});
    for (const char* name : {"final.x[5]", "final.vy[63]", "energy_drift", "momentum_drift", "potential_energy"})
      EXPECT_EQ(watched[name], plain[name]) << name;
  }
}

TEST(Particles, NeighboursAtExactlyTheCutoffAgreeAcrossTheEdgeOfTheBox) {
  const Outcome outcome = run(particles(R"("box": {"min": [0.1], "max": [22.1], "periodic": true},
    "bodies": [{"count": 20, "position": ["0.3 + 1.1*i"], "velocity": [0.7]}],
    "forces": [{"type": "lennard_jones", "cutoff": 2.2}])",
                                        fixed_step("verlet", 0.01), 3));
  EXPECT_LT(outcome["momentum_drift"], 1e-14);
}

TEST(Particles, AFormulaWithHighPowersMatchesTheBuiltInForce) {
  const auto melt = [](const std::string& force) {
    return run_without_tables(particles(R"("box": {"min": [0, 0, 0], "max": [7, 7, 7], "periodic": true},
      "bodies": [{"count": 256, "lattice": "fcc", "kT": 2}], "forces": [)" +
                                            force + "]",
                                        fixed_step("verlet", 0.005), 0.1));
  };
  const Outcome built_in = melt(R"({"type": "lennard_jones", "cutoff": 3.4, "shift": true})");
  const Outcome typed = melt(R"({"type": "pair", "force": "48*r^-13 - 24*r^9/r^16", "cutoff": 3.4})");
  for (const char* name : {"final.vx[7]", "potential_energy"}) EXPECT_NEAR(typed[name], built_in[name], 1e-9) << name;
}

TEST(Particles, AFormulaHasAPotential) {
  const auto potential = [](const std::string& force, double r) {
    return run(particles(fmt::format(R"("bodies": [{{"position": [0], "mass": 2, "radius": 1}},
      {{"position": [{}], "mass": 3, "radius": 1}}], "forces": [{{"type": "pair", "force": "{}"}}])",
                                     r, force),
                         R"("auto")", 0))["potential_energy"];
  };
  EXPECT_NEAR(potential("-a.mass*b.mass/r^2", 0.7), -6 / 0.7, 1e-11);
  EXPECT_NEAR(potential("1/r^2", 1e11) * 1e11, 1, 1e-11);
  EXPECT_NEAR(potential("48/r^13 - 24/r^7", 1.3), 4 * (std::pow(1.3, -12) - std::pow(1.3, -6)), 1e-11);
  EXPECT_NEAR(potential("exp(-r/1e-10)", 2e-10) / 1e-10, std::exp(-2), 1e-11);
  EXPECT_NEAR(potential("max(0, a.radius + b.radius - r)", 1.999), 0.5e-6, 1e-14);
  EXPECT_NEAR(potential("if(r < 3.3, 2, 0)", 0.4), 5.8, 1e-8);
  // These do not fall off, so they count from r = 1.
  EXPECT_NEAR(potential("-3*r", 2), 4.5, 1e-11);
  EXPECT_NEAR(potential("1/r", 0.1), std::log(10), 1e-11);
}

TEST(Particles, OnlyAFormulaThatTreatsBothBodiesAlikeIsAccepted) {
  const auto verdict = [](const std::string& force) {
    return refusal(particles(fmt::format(R"("bodies": [{{"position": [0]}}, {{"position": [2]}}],
      "forces": [{{"type": "pair", "force": "{}"}}])",
                                         force),
                             R"("auto")", 1));
  };
  for (const char* force : {"a.mass/r", "a.charge - b.charge", "1/r^2 + 1e-20*a.radius", "if(r < 1e-6, a.mass, 1)",
                            "a.mass*b.charge", "if(a.charge < 0, 1, 2)"})
    EXPECT_THAT(verdict(force), HasSubstr("equal and opposite")) << force;
  for (const char* force : {"0.3*a.mass/r*b.mass/r", "a.radius - r + b.radius", "(a.charge - b.charge)^2",
                            "a.mass*b.charge + a.charge*b.mass", "sin(a.mass + r + b.mass)", "min(a.mass, b.mass)",
                            "exp(a.radius/r)*exp(b.radius/r)", "1/(1/a.mass + 1/b.mass)"})
    EXPECT_EQ(verdict(force), "accepted") << force;
}

TEST(Particles, BodiesAtOnePointAreNamed) {
  const auto model = [](const std::string& second, const std::string& force) {
    return fmt::format(
        R"("bodies": [{{"position": [5, 5], "mass": 1e-9}}, {{"position": [0, 0]}}, {{{}}}], "forces": [{}])", second,
        force);
  };
  const std::string gravity = R"({"type": "gravity", "constant": 1})";
  const auto names_both = AllOf(HasSubstr("body 1"), HasSubstr("body 2"));
  EXPECT_THAT(refusal(particles(model(R"("position": [0, 0])", gravity), R"("auto")", 1)), names_both);
  EXPECT_EQ(
      refusal(particles(model(R"("position": [0, 0])", R"({"type": "gravity", "softening": 1})"), R"("auto")", 1)),
      "accepted");

  const Outcome falls = run(
      particles(R"("bodies": [{"position": [0]}, {"position": [1]}], "forces": [)" + gravity + "]", R"("auto")", 1));
  EXPECT_THAT(falls.results.error, AllOf(HasSubstr("body 0"), HasSubstr("body 1")));
  EXPECT_NEAR(falls["final.t"], pi / 4, 1e-6);
  const Outcome lands = run(particles(model(R"("position": [1, 0], "velocity": [-1, 0])", R"({"type": "coulomb"})"),
                                      fixed_step("verlet", 0.25), 2));
  EXPECT_THAT(lands.results.error, AllOf(names_both, HasSubstr("same point")));
}

TEST(Particles, SpringsJoinWhatIsNearAndKeepTheirLengths) {
  const Outcome outcome = run(particles(R"("box": {"min": [0], "max": [4], "periodic": true},
    "bodies": [{"count": 4, "position": ["0.5 + i"]}],
    "forces": [{"type": "springs", "pairs": {"within": 1}, "stiffness": 2, "length": 0.5},
               {"type": "springs", "pairs": [[0, 3], [0, 2]], "stiffness": 100}])",
                                        R"("auto")", 1));
  EXPECT_NEAR(outcome["potential_energy"], 4 * 0.25, 1e-12);
  EXPECT_NEAR(outcome["kinetic_energy"], 0, 1e-20);
}

TEST(Particles, AStepTooLongForTheContactsIsPointedOut) {
  const auto warnings = [](double speed, double step) {
    return run(particles(
                   fmt::format(R"("box": {{"min": [-3], "max": [3]}}, "bodies": [{{"position": [0], "velocity": [{}],
      "radius": 0.5}}, {{"position": [2.03], "radius": 0.5}}], "forces": [{{"type": "contact", "stiffness": 1e4}}])",
                               speed),
                   fixed_step("verlet", step), 2))
        .warning_codes();
  };
  EXPECT_THAT(warnings(1, 0.001), IsEmpty());
  EXPECT_THAT(warnings(1, 0.05), Contains("energy_gain"));
  EXPECT_THAT(warnings(1000, 0.001), Contains("coarse_step"));
}

TEST(Particles, RefusesWhatCannotWork) {
  const auto verdict = [](const std::string& force, const std::string& integrator = R"("auto")") {
    return refusal(particles(fmt::format(R"("box": {{"min": [0], "max": [4], "periodic": true}},
      "bodies": [{{"count": 600}}], "forces": [{}])",
                                         force),
                             integrator, 1));
  };
  EXPECT_THAT(verdict(R"({"type": "lennard_jones", "cutoff": 2.5})"), HasSubstr("half of the periodic box"));
  EXPECT_THAT(verdict(R"({"type": "lennard_jones", "shift": true})"), HasSubstr("no cutoff"));
  EXPECT_THAT(verdict(R"({"type": "contact", "stiffness": 1})"), HasSubstr("no body has a radius"));
  EXPECT_THAT(verdict(R"({"type": "springs", "stiffness": 1, "pairs": [[0, 600]]})"), HasSubstr("no body 600"));
  EXPECT_THAT(verdict(R"({"type": "springs", "stiffness": 1, "pairs": [[2, 2]]})"), HasSubstr("to itself"));
  EXPECT_THAT(verdict(R"({"type": "pair", "force": "2[kg]*r"})"), HasSubstr("must be a force"));
  EXPECT_THAT(verdict(R"({"type": "gravity"})", R"("radau5")"), HasSubstr("limited to 500 bodies"));
  EXPECT_THAT(verdict("", fixed_step("milstein", 0.1)), HasSubstr("no noise"));
  EXPECT_THAT(verdict("", R"("events")"), HasSubstr("choose auto"));
}

TEST(ParticleDrift, IsNotHiddenByANearMiss) {
  const Outcome binary = run_without_tables(particles(
      R"("bodies": [{"position": [0, 0], "velocity": [0, -1e-4]}, {"position": [1, 0], "velocity": [0, 1e-4]}],
         "forces": [{"type": "gravity", "constant": 1}])",
      R"({"method": "dop853", "rtol": 1e-8})", 5));
  constexpr double first_energy = 1e-8 - 1;
  const double drift = (binary["final.energy"] - first_energy) / -first_energy;
  ASSERT_GT(std::abs(drift), 1e-4);
  EXPECT_NEAR(binary["energy_drift"], drift, 1e-12);

  // A body that swings round a fixed one comes back with its momentum reversed.
  const Outcome swung = run_without_tables(particles(
      R"("bodies": [{"position": [0, 0], "fixed": true}, {"position": [1, 0], "velocity": [-2, 1e-3]}],
         "forces": [{"type": "gravity", "constant": 1}])",
      R"({"method": "dop853", "rtol": 1e-12})", 1));
  EXPECT_GT(swung["momentum_drift"], 0.1);
}

TEST(ParticleDrift, StaysSmallFromAnEnergyOfZero) {
  for (const char* model :
       {R"j("bodies": [{"position": [0, 0], "fixed": true}, {"position": [1, 0], "velocity": [0, "sqrt(2)"]}],
           "forces": [{"type": "gravity", "constant": 1}])j",
        R"("bodies": [{"position": [0, 0]}, {"position": [1, 0]}],
           "forces": [{"type": "lennard_jones", "epsilon": 1, "sigma": 1}])"})
    EXPECT_NEAR(run_without_tables(particles(model, R"("auto")", 2))["energy_drift"], 0, 1e-6) << model;
}

}  // namespace
}  // namespace simrun::tests
