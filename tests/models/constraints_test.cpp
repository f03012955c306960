#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "support/scenarios.hpp"

namespace simrun::tests {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// `model` is the keys of an `equations` model, and `rest` further keys of the scenario.
std::string dae(const std::string& model, double stop, const std::string& rest = "") {
  return fmt::format(R"({{"model": {{"type": "equations", {}}}, "time": {{"stop": {}}}{}{}}})", model, stop,
                     rest.empty() ? "" : ", ", rest);
}

const char* const cartesian_pendulum = R"j("states": {"x": 1, "y": 0, "vx": 0, "vy": 0}, "unknowns": {"pull": 0},
  "derivatives": {"x": "vx", "y": "vy", "vx": "-pull*x", "vy": "-pull*y - 9.81"}, "constraints": ["x^2 + y^2 = 1"])j";

std::vector<std::string> constraint_methods() {
  std::vector<std::string> all{"integrator=auto", "integrator=rodas5p", "integrator=radau5"};
  if (refusal(dae(cartesian_pendulum, 1), {"integrator=bdf"}) == "accepted") all.emplace_back("integrator=bdf");
  return all;
}

TEST(Constraints, EachMethodFollowsANonlinearUnknown) {
  // x = z^3 + z and z = exp(-t).
  const std::string scenario = dae(R"j("states": {"x": 2}, "unknowns": {"z": 40},
    "derivatives": {"x": "-3*z^3 - z"}, "constraints": ["z^3 + z = x"])j",
                                   3);
  for (const std::string& method : constraint_methods())
    EXPECT_NEAR(run(scenario, {method})["final.z"], std::exp(-3), 3e-8) << method;
  EXPECT_THAT(refusal(scenario, {"integrator=dopri5"}), AllOf(HasSubstr("dopri5 cannot"), HasSubstr("rodas5p")));
}

TEST(Constraints, APendulumKeepsItsLengthAndPeriod) {
  const double period = 4 * std::comp_ellint_1(std::sqrt(0.5)) / std::sqrt(9.81);
  for (const std::string& method : constraint_methods()) {
    const Outcome swing = run_without_tables(
        dae(cartesian_pendulum, 5.25 * period, R"j("measure": {"stretch": {"max": "abs(hypot(x, y) - 1)"}})j"),
        {method});
    EXPECT_NEAR(swing["final.x"], 0, 2e-4) << method;
    EXPECT_NEAR(swing["final.pull"], 3 * 9.81, 1e-3) << method;
    EXPECT_NEAR(std::hypot(swing["final.x"], swing["final.y"]), 1, 1e-11) << method;
    EXPECT_LT(swing["stretch"], 1e-7) << method;
    EXPECT_THAT(swing.warning_codes(), ElementsAre());
  }
}

TEST(Constraints, ParallelCapacitorsShareTheirCurrent) {
  const Outcome charged = run(dae(R"j("states": {"a": 1, "b": 0}, "unknowns": {"i": 0, "j": 0},
    "derivatives": {"a": "i", "b": "j/3"}, "constraints": ["a = b", "i + j = 2 - a"])j",
                                  4));
  EXPECT_NEAR(charged["final.b"], 2 - 1.5 * std::exp(-1), 1e-8);
  EXPECT_NEAR(charged["final.j"], 3 * charged["final.i"], 1e-12);
  EXPECT_THAT(charged.warning_codes(), ElementsAre("inconsistent"));
}

TEST(Constraints, StatesMoveToTheNearestPointAndPositionsFirst) {
  const Outcome start =
      run(dae(cartesian_pendulum, 0.1), {"model.states.x=3", "model.states.y=-4", "model.states.vx=1"});
  EXPECT_NEAR(start.table.column("x").front(), 0.6, 1e-12);
  EXPECT_NEAR(start.table.column("vx").front(), 0.64, 1e-12);
  EXPECT_NEAR(start.table.column("vy").front(), 0.48, 1e-12);
  // The normal of the parabola at (1, 1) passes through (3, 0).
  const Outcome curved = run(dae(R"j("states": {"x": 3, "y": 0}, "constraints": ["der(x) = 1", "y = x^2"])j", 1));
  EXPECT_NEAR(curved.table.column("x").front(), 1, 1e-10);
  EXPECT_NEAR(curved["final.y"], 4, 1e-9);
}

TEST(Constraints, ACapacitorKeepsItsChargeWhenItsSourceSteps) {
  for (const char* circuit : {
           R"j("states": {"a": 0, "b": 0}, "constraints": ["der(a) - der(b) = u - a", "der(a - b) = b/3"])j",
           R"j("unknowns": {"a": 0, "b": 0, "i": 1}, "constraints": ["der(a - b) = i", "i = u - a", "b = 3*i"])j",
           R"j("states": {"b": 0}, "constraints": ["4*der(0.75*u - b) = b"])j",
           R"j("states": {"b": 0}, "unknowns": {"a": 7}, "constraints": ["4*der(a - b) = b", "a = 0.75*u"])j",
       }) {
    const Outcome pulse = run(dae(std::string(circuit) + R"j(, "define": {"u": "if(t < 1, 0, 4)"})j", 3));
    EXPECT_NEAR(pulse["final.b"], 3 * std::exp(-0.5), 1e-8) << circuit;
    EXPECT_THAT(pulse.warning_codes(), ElementsAre()) << circuit;
  }
}

TEST(Constraints, RandomMassMatricesGiveTheSameDecay) {
  std::mt19937 random(7);  // its bits are the same everywhere
  for (int trial = 0; trial < 10; ++trial) {
    std::string constraints;
    for (int row = 0; row < 4; ++row) {
      std::string sum = "0";
      // A permutation that dominates, under terms that vary and pass through 0.
      for (int j = 0; j < 4; ++j) {
        const std::string weight = j == (row + trial) % 4 ? "(6 + cos(t))" : fmt::format("sin({}*t)", random() % 5);
        sum += fmt::format(" + {}*(der(x[{}]) + {}*x[{}])", weight, j, j, j);
      }
      constraints += fmt::format(R"({}"{}")", row > 0 ? ", " : "", sum);
    }
    const Outcome decaying = run(dae(R"("states": {"x[0..3]": 1}, "constraints": [)" + constraints + "]", 2));
    for (int j = 0; j < 4; ++j)
      EXPECT_NEAR(decaying[fmt::format("final.x[{}]", j)], std::exp(-2 * j), 1e-8) << constraints;
  }
}

TEST(Constraints, ADiodeStartsFromAnyGuess) {
  for (const char* guess : {"-50", "0", "5", "100"}) {
    const Outcome diode = run(dae(R"j("unknowns": {"i": 0, "v": 0},
      "constraints": ["10 = 5*i + v", "i = 1e-12*(exp(v/0.026) - 1)"])j",
                                  1),
                              {fmt::format("model.unknowns.v={}", guess)});
    EXPECT_NEAR(diode["final.v"], 0.026 * std::log1p((10 - diode["final.v"]) / 5e-12), 1e-12) << guess;
  }
}

TEST(Constraints, UnknownsJumpWithSwitchesAndEvents) {
  const Outcome jumps =
      run(dae(R"j("states": {"y": 0, "k": 0, "seen": 0}, "unknowns": {"z": 0}, "derivatives": {"y": "z"},
    "constraints": ["z^3 + z = if(y < 1, 2, 10) + k"],
    "events": [{"name": "up", "when": "z > 1.5"}, {"name": "kick", "at": 2, "set": [{"k": 20}, {"seen": "z"}]}])j",
              3));
  EXPECT_NEAR(jumps["final.y"], 6, 1e-9);
  EXPECT_NEAR(jumps["final.seen"], 3, 1e-12);
  EXPECT_NEAR(jumps["up.first"], 1, 1e-9);
  EXPECT_EQ(jumps["up.count"], 1);
}

TEST(Constraints, AnIdealDiodePassesHalfOfEachWave) {
  for (const char* law : {"i = max(v, 0)*1e9", "min(i, -v) = 0"}) {
    const Outcome wave =
        run(dae(fmt::format(R"j("unknowns": {{"i": 0, "v": 0}}, "constraints": ["sin(t) = 2*i + v", "{}"])j", law), 13,
                R"("measure": {"charge": {"integral": "i", "to": 12.5}})"));
    EXPECT_NEAR(wave["charge"], 2, 1e-6) << law << wave.results.error;
  }
}

TEST(Constraints, FrictionThatIsAnUnknownSticks) {
  const Outcome block = run(dae(R"j("states": {"x": 0, "v": 2}, "unknowns": {"drag": 0},
    "derivatives": {"x": "v", "v": "1 - drag"}, "constraints": ["drag = 3*sign(v)"])j",
                                2));
  EXPECT_NEAR(block["final.x"], 1, 1e-9);
  EXPECT_NEAR(block["final.drag"], 1, 1e-12);
}

TEST(Constraints, RangesDelaysAndDerivativesOfUnknowns) {
  const Outcome chain = run(dae(R"j("unknowns": {"u[0..10]": 0},
    "constraints": ["u[0] = 0", "u[10] = t^2", {"inner[i=1..9]": "u[i-1] - 2*u[i] + u[i+1] = 0"}],
    "define": {"rate": "der(u[3])", "late": "delay(u[5], 1)"})j",
                                3, R"j("measure": {"steepest": {"max": "der(u[1])"}})j"));
  EXPECT_NEAR(chain["final.u[7]"], 6.3, 1e-7);
  EXPECT_NEAR(chain["final.rate"], 1.8, 1e-7);
  EXPECT_NEAR(chain["final.late"], 2, 1e-7);
  EXPECT_NEAR(chain["steepest"], 0.6, 1e-7);
}

TEST(Constraints, CloseALoopAmongPartsThatHaveTheirOwn) {
  // The part gives y with y^3 + y = 2 u, and the loop makes u = 7 - y.
  const Outcome loop = run(dae(R"j("unknowns": {"e": 0}, "constraints": ["e = 7 - amp.y"],
    "parts": {"amp": {"with": {"u": "e"}, "from": {"parameters": {"u": 0},
      "model": {"type": "equations", "unknowns": {"y": 0}, "constraints": ["y^3 + y = 2*u"]}}}})j",
                               1));
  EXPECT_NEAR(loop["final.amp.y"], 2, 1e-13);
}

TEST(Constraints, MismatchesNameWhatIsConcerned) {
  const auto refused = [](const std::string& constraints) {
    return refusal(
        dae(R"("states": {"y": 1}, "derivatives": {"y": "-a - b"}, "unknowns": {"a": 0, "b": 0}, "constraints": )" +
                constraints,
            1));
  };
  EXPECT_THAT(refused(R"(["a = y"])"), AllOf(HasSubstr("too few"), HasSubstr("'b'")));
  EXPECT_THAT(refused(R"(["a = 1", "b = 2", "a = t"])"), AllOf(HasSubstr("too many"), HasSubstr("constraints[2]")));
  EXPECT_THAT(refused(R"(["a + b = y", "2*a + 2*b = 2*y"])"), HasSubstr("singular"));
  EXPECT_THAT(refused(R"(["a < y", "b = 1"])"), HasSubstr("not a condition"));
  EXPECT_THAT(refused(R"j(["a = 1[m] = b", "b = der(der(y))"])j"),
              AllOf(HasSubstr("one '='"), HasSubstr("taken of der")));
}

TEST(Constraints, ALostSolutionFailsWithItsNameAndTime) {
  for (const char* constraint :
       {"z^2 = 1 - t", "(1 - t)*z = 1", "z = sqrt(1 - t)", "abs(z) = 1 - t", "z^2 = if(t < 1, 1, -1)"}) {
    for (const std::string& method : constraint_methods()) {
      const Outcome lost =
          run(dae(fmt::format(R"("unknowns": {{"z": 1}}, "constraints": ["{}"])", constraint), 2), {method});
      EXPECT_THAT(lost.results.error, HasSubstr(constraint)) << method;
      EXPECT_NEAR(lost["final.t"], 1, 1e-5) << constraint << method;
    }
  }
}

TEST(Constraints, DerivativesAreExactThroughJumpsAndProjections) {
  const auto slope = [](const std::string& model, const char* method) {
    const Outcome found = run(dae(model, 2,
                                  fmt::format(R"("parameters": {{"k": 2}},
      "study": {{"sensitivity": {{"of": "final.y", "to": ["k"], "method": "{}"}}}})",
                                              method)));
    EXPECT_THAT(found.results.notes, ElementsAre(HasSubstr("exact")));
    return found["d(final.y)/d(k)"];
  };
  for (const char* method : {"forward", "adjoint"}) {
    // z is 1 until y = k/2, and then 2; its slopes by k are 1/4 and 5/13.
    EXPECT_NEAR(slope(R"j("states": {"y": 0}, "unknowns": {"z": 0}, "derivatives": {"y": "z"},
      "constraints": ["z^3 + z = if(y < k/2, k, 5*k)"])j",
                      method),
                0.5 + 5.0 / 13 - 2 * 0.25, 1e-7);
    // A bead on a circle of radius k, written off it: y = k sin(t/k).
    EXPECT_NEAR(slope(R"j("states": {"x": 3, "y": 0, "u": 0, "v": 1}, "unknowns": {"f": 0},
      "derivatives": {"x": "u", "y": "v", "u": "-f*x", "v": "-f*y"}, "constraints": ["x^2 + y^2 = k^2"])j",
                      method),
                std::sin(1) - std::cos(1), 1e-6);
    EXPECT_NEAR(slope(R"j("states": {"y": 1}, "derivatives": {"y": "k - y^3"}, "initial": "steady")j", method),
                std::cbrt(2) / 6, 1e-8);
  }
}

}  // namespace
}  // namespace simrun::tests
