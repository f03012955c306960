// pid TOLERANCE
// A loop over odeint for scenarios/pid_sweep.json. The answer is each member's overshoot and settling time in turn.

#include <array>
#include <boost/math/tools/toms748_solve.hpp>
#include <boost/numeric/odeint/stepper/generation.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>
#include <cmath>
#include <string>
#include <vector>

#include "timing.hpp"

namespace {

namespace odeint = boost::numeric::odeint;

using State = std::array<double, 3>;
constexpr double stop = 20;
constexpr double band = 0.02;

template <class Function>
double root_between(const Function& f, double from, double to) {
  std::uintmax_t rounds = 30;
  return boost::math::tools::toms748_solve(f, from, to, boost::math::tools::eps_tolerance<double>(32), rounds).first;
}

/// The error control takes the steps across the corners of the saturation. Peaks are found where the speed is 0.
std::array<double, 2> response(double kp, double ki, double tolerance) {
  const auto slope = [=](const State& x, State& out, double /*t*/) {
    const double u = std::clamp(kp * (1 - x[0]) + ki * x[2] - x[1], -2.0, 2.0);
    out = {x[1], u - x[1] - x[0], 1 - x[0]};
  };
  auto stepper = odeint::make_dense_output(1e-4 * tolerance, tolerance, odeint::runge_kutta_dopri5<State>());
  stepper.initialize(State{}, 0.0, 1e-2);
  const auto at = [&](double t) {
    State x;
    stepper.calc_state(t, x);
    return x;
  };
  double overshoot = -1;
  double settling_time = 0;
  double last_time = 0;
  State last{};
  // The position is monotone from one of these points to the next.
  const auto pass = [&](double t, const State& x) {
    overshoot = std::max(overshoot, x[0] - 1);
    if (std::abs(x[0] - 1) > band) {
      settling_time = t;
    } else if (std::abs(last[0] - 1) > band) {
      settling_time = root_between([&](double s) { return std::abs(at(s)[0] - 1) - band; }, last_time, t);
    }
    last_time = t;
    last = x;
  };
  while (last_time < stop) {
    const double end = std::min(stepper.do_step(slope).second, stop);
    const State x = end < stop ? stepper.current_state() : at(end);
    if (last[1] * x[1] < 0) {
      const double turn = root_between([&](double s) { return at(s)[1]; }, last_time, end);
      pass(turn, at(turn));
    }
    pass(end, x);
  }
  return {overshoot, settling_time};
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const double tolerance = std::stod(argv[1]);
  std::vector<double> answer;
  const double seconds = bench::seconds_for([&] {
    for (int i = 0; i < 100; ++i) {
      for (int j = 0; j < 100; ++j) {
        for (const double value : response(2 + 8.0 * i / 99, 0.5 + 2.5 * j / 99, tolerance)) answer.push_back(value);
      }
    }
  });
  bench::report(seconds, 0, answer);
} catch (const std::exception&) {
  return 1;
}
