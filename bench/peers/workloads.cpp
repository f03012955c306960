// workloads pendulum STEPS | workloads network TOLERANCE | workloads throws COUNT | workloads tandem STOP
// Hand-written peers for work that simrun was not tuned on.

#include <array>
#include <boost/numeric/odeint/integrate/integrate_adaptive.hpp>
#include <boost/numeric/odeint/stepper/generation.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_fehlberg78.hpp>
#include <cmath>
#include <queue>
#include <random>
#include <string>

#include "timing.hpp"

namespace {

namespace odeint = boost::numeric::odeint;

void pendulum(long steps) {
  using State = std::array<double, 2>;
  const auto slope = [](const State& x, State& out, double t) {
    out = {x[1], 0.5 * std::cos(0.667 * t) - 0.5 * x[1] - std::sin(x[0])};
  };
  State x{};
  const double seconds = bench::best_seconds([&] {
    x = {0.2, 0};
    odeint::runge_kutta4<State> stepper;
    for (long i = 0; i < steps; ++i) stepper.do_step(slope, x, 0.01 * static_cast<double>(i), 0.01);
  });
  bench::report(seconds, 0, x);
}

/// Fifty rate neurons on a ring, each of which hears four others.
void network(double tolerance) {
  constexpr std::size_t n = 50;
  using State = std::array<double, n>;
  const auto slope = [](const State& x, State& out, double /*t*/) {
    State fired;
    for (std::size_t i = 0; i < n; ++i) fired[i] = x[i] / (1 + x[i] * x[i]);
    for (std::size_t i = 0; i < n; ++i)
      out[i] = 2 * fired[(i + 1) % n] - 2 * fired[(i + 49) % n] + fired[(i + 7) % n] - fired[(i + 20) % n] - 0.5 * x[i];
  };
  State x{};
  const double seconds = bench::best_seconds([&] {
    for (std::size_t i = 0; i < n; ++i) x[i] = std::sin(static_cast<double>(i * i));
    odeint::integrate_adaptive(odeint::make_controlled<odeint::runge_kutta_fehlberg78<State>>(tolerance, tolerance),
                               slope, x, 0.0, 10.0, 1e-2);
  });
  bench::report(seconds, 0, x);
}

/// The range of a throw with drag. The landing is found on the dense output, by Newton's method.
double range_at(double angle) {
  using State = std::array<double, 4>;
  const auto slope = [](const State& x, State& out, double /*t*/) {
    const double drag = 0.006 * std::sqrt(x[2] * x[2] + x[3] * x[3]);
    out = {x[2], x[3], -drag * x[2], -9.8 - drag * x[3]};
  };
  auto stepper = odeint::make_dense_output(1e-12, 1e-8, odeint::runge_kutta_dopri5<State>());
  stepper.initialize(State{0, 1, 40 * std::cos(angle), 40 * std::sin(angle)}, 0.0, 1e-2);
  while (stepper.current_state()[1] >= 0) stepper.do_step(slope);
  State x = stepper.current_state();
  double t = stepper.current_time();
  for (int i = 0; i < 5; ++i) stepper.calc_state(t -= x[1] / x[3], x);
  return x[0];
}

void throws(long count) {
  std::array<double, 1> furthest{};
  const double seconds = bench::seconds_for([&] {
    for (long k = 0; k < count; ++k)
      furthest[0] =
          std::max(furthest[0], range_at(0.1 + 1.3 * static_cast<double>(k) / static_cast<double>(count - 1)));
  });
  bench::report(seconds, 0, furthest);
}

/// Ten M/M/1 stations in a row, at a load of 0.8. It finds only the mean wait at the last.
void tandem(double stop) {
  constexpr std::size_t stations = 10;
  std::array<double, 1> mean_wait{};
  const double seconds = bench::seconds_for([&] {
    using Event = std::pair<double, std::size_t>;  // the time, and the station that someone goes to
    std::priority_queue<Event, std::vector<Event>, std::greater<>> calendar;
    std::array<std::queue<double>, stations> present;
    std::mt19937_64 random(static_cast<std::uint64_t>(stop));
    std::exponential_distribution<double> unit(1);
    std::array<double, stations> waited{};
    std::array<double, stations> started{};
    const auto serve = [&](std::size_t station, double now) {
      waited[station] += now - present[station].front();
      ++started[station];
      calendar.emplace(now + unit(random), station + 1);
    };
    for (calendar.emplace(0, 0); calendar.top().first < stop;) {
      const auto [now, next] = calendar.top();
      calendar.pop();
      if (next == 0) calendar.emplace(now + unit(random) / 0.8, 0);
      if (next > 0) present[next - 1].pop();
      if (next > 0 && !present[next - 1].empty()) serve(next - 1, now);
      if (next < stations) present[next].push(now);
      if (next < stations && present[next].size() == 1) serve(next, now);
    }
    mean_wait[0] = waited.back() / started.back();
  });
  bench::report(seconds, 0, mean_wait);
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::string work = argv[1];
  if (work == "pendulum") pendulum(std::stol(argv[2]));
  if (work == "network") network(std::stod(argv[2]));
  if (work == "throws") throws(std::stol(argv[2]));
  if (work == "tandem") tandem(std::stod(argv[2]));
} catch (const std::exception&) {
  return 1;
}
