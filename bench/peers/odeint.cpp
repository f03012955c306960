// odeint lorenz STEPS | odeint sweep MEMBERS | odeint arenstorf TOLERANCE | odeint pleiades TOLERANCE

#include <boost/numeric/odeint/integrate/integrate_adaptive.hpp>
#include <boost/numeric/odeint/stepper/generation.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_fehlberg78.hpp>
#include <string>

#include "peers/orbits.hpp"
#include "timing.hpp"

namespace {

namespace odeint = boost::numeric::odeint;

using LorenzState = std::array<double, 3>;

LorenzState lorenz_after(long steps, double rho) {
  const auto slope = [rho](const LorenzState& x, LorenzState& out, double /*t*/) {
    out = {10 * (x[1] - x[0]), x[0] * (rho - x[2]) - x[1], x[0] * x[1] - 8.0 / 3 * x[2]};
  };
  LorenzState x{1, 1, 1};
  odeint::runge_kutta4<LorenzState> stepper;
  for (long i = 0; i < steps; ++i) stepper.do_step(slope, x, 0, 0.001);
  return x;
}

void lorenz(long steps) {
  LorenzState answer{};
  const double seconds = bench::best_seconds([&] { answer = lorenz_after(steps, 28); });
  bench::report(seconds, 0, answer);
}

/// The answer is the least last x, for rho from 20 to 30.
void sweep(long members) {
  std::array<double, 1> least{1e9};
  const double seconds = bench::seconds_for([&] {
    for (long k = 0; k < members; ++k) {
      const double rho = 20 + 10 * static_cast<double>(k) / static_cast<double>(members - 1);
      least[0] = std::min(least[0], lorenz_after(1000, rho)[0]);
    }
  });
  bench::report(seconds, 0, least);
}

template <class Problem>
void orbit(double tolerance) {
  auto x = Problem::start;
  using State = decltype(x);
  const auto slope = [](const State& y, State& out, double /*t*/) { Problem::slope(y.data(), out.data()); };
  const double seconds = bench::best_seconds([&] {
    x = Problem::start;
    odeint::integrate_adaptive(odeint::make_controlled<odeint::runge_kutta_fehlberg78<State>>(tolerance, tolerance),
                               slope, x, 0.0, Problem::stop, 1e-4);
  });
  bench::report(seconds, 0, x);
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::string problem = argv[1];
  if (problem == "lorenz") lorenz(std::stol(argv[2]));
  if (problem == "sweep") sweep(std::stol(argv[2]));
  if (problem == "arenstorf") orbit<bench::Arenstorf>(std::stod(argv[2]));
  if (problem == "pleiades") orbit<bench::Pleiades>(std::stod(argv[2]));
} catch (const std::exception&) {
  return 1;
}
