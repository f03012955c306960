// The solution between steps, where a fast mode follows a slow one.

#include <complex>
#include <numeric>

#include "ode/checks.hpp"
#include "ode/methods/explicit/butcher_tableau.hpp"

namespace simrun::tests {
namespace {

/// y follows x = cos(t), at the rate k. With many idle states the step is too large to trace.
std::string follower(const std::string& states, const std::string& derivatives, int idle_states) {
  std::string all_states = R"("x": 1, "v": 0, )" + states;
  std::string all_derivatives = R"("x": "v", "v": "-x", )" + derivatives;
  for (int i = 0; i < idle_states; ++i) {
    all_states += fmt::format(R"(, "p{}": 1)", i);
    all_derivatives += fmt::format(R"(, "p{0}": "-0.01*p{0}")", i);
  }
  return equations(fmt::format(R"("states": {{{}}}, "derivatives": {{{}}})", all_states, all_derivatives), 4,
                   R"("parameters": {"k": 1}, "output": {"every": 0.01, "columns": ["t", "y"]})");
}

/// `exact` takes k and the time.
template <class Exact>
void expect_accurate_rows(const std::string& states, const std::string& derivatives, const Exact& exact) {
  for (const auto& [method, idle_states] : {std::pair("dop853", 0), {"dop853", 40}, {"auto", 0}, {"dopri5", 0}}) {
    const std::string scenario = follower(states, derivatives, idle_states);
    for (const double k : {10, 30, 100, 400}) {
      for (const double rtol : {1e-6, 1e-8, 1e-10}) {
        const Outcome outcome =
            solved(scenario, {setting("k", k), setting("integrator.method", method), setting("integrator.rtol", rtol)});
        // The error that is controlled is a mean over the states.
        EXPECT_LT(worst_error(outcome, "y", [&](double t) { return exact(k, t); }),
                  10 * std::sqrt(1 + idle_states) * rtol)
            << method << ", k = " << k << ", rtol = " << rtol << ", idle states: " << idle_states;
      }
    }
  }
}

TEST(FastModes, LagOfTheFirstOrder) {
  expect_accurate_rows(R"("y": 1)", R"j("y": "-k*(y - x)")j", [](double k, double t) {
    return (k * (k * std::cos(t) + std::sin(t)) + std::exp(-k * t)) / (k * k + 1);
  });
}

/// A Runge-Kutta step keeps y - x exactly, so its own estimates are 0 however long it is.
TEST(FastModes, NonlinearLagThatStartsOnItsSlowSolution) {
  const std::string model = R"j("states": {"s": 0, "c": 1, "y": 2},
      "derivatives": {"s": "3*c", "c": "-3*s", "y": "-k*(y^3 - (2 + s)^3) + 3*c"})j";
  const std::string scenario = equations(model, 0.05, R"("parameters": {"k": 1}, "output": {"every": 0.0005})");
  for (int n = 0; n < 30; ++n) {
    const Outcome outcome = solved(scenario, {setting("k", 300 * std::pow(1.15, n))});
    EXPECT_LT(worst_error(outcome, "y", [](double t) { return 2 + std::sin(3 * t); }), 2e-7) << n;
  }
}

TEST(FastModes, LagOfTheSecondOrder) {
  expect_accurate_rows(R"("y": 1, "u": 0)", R"j("y": "u", "u": "k^2*(x - y) - 1.4*k*u")j", [](double k, double t) {
    const std::complex<double> response = k * k / std::complex(k * k - 1, 1.4 * k);
    const std::complex<double> pole = k * std::complex(-0.7, std::sqrt(0.51));
    const double cosine = 1 - response.real();
    const double sine = (response.imag() - pole.real() * cosine) / pole.imag();
    return (response * std::polar(1.0, t) + std::complex(cosine, -sine) * std::exp(pole * t)).real();
  });
}

TEST(FastModes, UndampedSpringThatStartsWithoutRinging) {
  expect_accurate_rows(R"j("y": "k^2/(k^2 - 1)", "u": 0)j", R"j("y": "u", "u": "k^2*(x - y)")j",
                       [](double k, double t) { return k * k / (k * k - 1) * std::cos(t); });
}

TEST(FastModes, LagWhoseRateDependsOnItsState) {
  // exp(y) is the lag of the first order, behind x + 2.
  expect_accurate_rows(R"j("y": "log(3)")j", R"j("y": "k*((x + 2)*exp(-y) - 1)")j", [](double k, double t) {
    return std::log(2 + (k * (k * std::cos(t) + std::sin(t)) + std::exp(-k * t)) / (k * k + 1));
  });
}

TEST(FastModes, OfAStateAtRestDoNotShortenSteps) {
  for (const int idle_states : {0, 40}) {
    const auto steps = [&](const char* derivative) {
      return solved(follower(R"("y": 0)", derivative, idle_states), {"k=1e9", "integrator.method=dop853"}).stats.steps;
    };
    EXPECT_EQ(steps(R"("y": "-k*y")"), steps(R"("y": "0*k")"));
  }
}

/// The trees are chains that end in a bush: the weights times A^depth c^power must be 0.
TEST(DenseErrorEstimate, OfDop853IsANullRuleOfOrderSix) {
  const ode::ButcherTableau& tableau = ode::tableau_named("dop853");
  const auto dot = [](const ode::Weights& a, const ode::Weights& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  for (int power = 0; power < 6; ++power) {
    ode::Weights stages;
    for (const double node : tableau.c) stages.push_back(std::pow(node, power));
    for (int depth = 0; power + depth < 6; ++depth) {
      EXPECT_NEAR(dot(tableau.dense_error, stages), 0, 1e-12) << power << ", " << depth;
      for (std::size_t s = stages.size(); s-- > 0;) stages[s] = s > 0 ? dot(tableau.a[s - 1], stages) : 0;
    }
  }
}

}  // namespace
}  // namespace simrun::tests
