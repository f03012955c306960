// grids gray_scott SIDE STEPS | grids lorenz96|limiter|conduction|network SIZE STEPS
// Large models as a person would write them by hand. Each prints one element of its last state.

#include <algorithm>
#include <array>
#include <boost/numeric/odeint.hpp>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <string_view>
#include <vector>

#include "timing.hpp"

namespace {

using Field = std::vector<double>;

template <class Value>
Field field_of(int size, const Value& value) {
  Field field(static_cast<std::size_t>(size));
  for (int i = 0; i < size; ++i) field[static_cast<std::size_t>(i)] = value(i);
  return field;
}

void gray_scott_step(std::ptrdiff_t n, const double* __restrict u, const double* __restrict v,
                     double* __restrict next_u, double* __restrict next_v) {
  for (std::ptrdiff_t i = 0; i < n; ++i) {
    const std::ptrdiff_t row = i * n;
    const std::ptrdiff_t up = (i + n - 1) % n * n;
    const std::ptrdiff_t down = (i + 1) % n * n;
    const auto cell = [&](std::ptrdiff_t j, std::ptrdiff_t left, std::ptrdiff_t right) {
      const auto laplacian = [&](const double* w) {
        return w[up + j] + w[down + j] + w[row + left] + w[row + right] - 4 * w[row + j];
      };
      const double reaction = u[row + j] * v[row + j] * v[row + j];
      next_u[row + j] = u[row + j] + (0.16 * laplacian(u) - reaction + 0.035 * (1 - u[row + j]));
      next_v[row + j] = v[row + j] + (0.08 * laplacian(v) + reaction - 0.095 * v[row + j]);
    };
    cell(0, n - 1, 1);
#pragma GCC ivdep
    for (std::ptrdiff_t j = 1; j < n - 1; ++j) cell(j, j - 1, j + 1);
    cell(n - 1, n - 2, 0);
  }
}

double gray_scott(int n, int steps) {
  const auto wave = [&](int k) {
    const int row = k / n;
    return std::sin(0.1 * row) * std::cos(0.13 * (k % n));
  };
  Field u = field_of(n * n, [&](int k) { return 0.5 + 0.2 * wave(k); });
  Field v = field_of(n * n, [&](int k) { return 0.25 - 0.1 * wave(k); });
  Field next_u = u;
  Field next_v = v;
  for (int step = 0; step < steps; ++step) {
    gray_scott_step(n, u.data(), v.data(), next_u.data(), next_v.data());
    u.swap(next_u);
    v.swap(next_v);
  }
  return u[0];
}

double lorenz96(int size, int steps) {
  const auto slope = [](const Field& x, Field& rate, double /*t*/) {
    const std::size_t n = x.size();
    for (const std::size_t i : {std::size_t{0}, std::size_t{1}, n - 1})
      rate[i] = (x[(i + 1) % n] - x[(i + n - 2) % n]) * x[(i + n - 1) % n] - x[i] + 8;
    for (std::size_t i = 2; i < n - 1; ++i) rate[i] = (x[i + 1] - x[i - 2]) * x[i - 1] - x[i] + 8;
  };
  Field x = field_of(size, [](int i) { return 8 + std::sin(i); });
  boost::numeric::odeint::runge_kutta4<Field> stepper;
  for (int step = 0; step < steps; ++step) stepper.do_step(slope, x, 0, 0.001);
  return x[0];
}

/// Steps of `next(x, i)` for all but the two cells at each end, which are held.
template <class Next>
double euler_inside(Field x, int steps, const Next& next) {
  Field other = x;
  for (int step = 0; step < steps; ++step) {
    const std::size_t end = x.size() - 2;
#pragma GCC ivdep
    for (std::size_t i = 2; i < end; ++i) other[i] = next(x.data(), i);
    x.swap(other);
  }
  return x[x.size() / 2];
}

double limiter(int size, int steps) {
  const auto flux = [](const double* u, std::size_t i) {
    const double a = u[i] - u[i - 1];
    const double b = u[i + 1] - u[i];
    return u[i] + 0.25 * (std::max(0.0, std::min(a, b)) + std::min(0.0, std::max(a, b)));
  };
  return euler_inside(field_of(size, [](int i) { return std::sin(0.01 * i); }), steps,
                      [&](const double* u, std::size_t i) { return u[i] + 0.5 * (flux(u, i - 1) - flux(u, i)); });
}

double conduction(int size, int steps) {
  const Field k = field_of(size, [](int i) { return (1 + i % 7) / 16.0; });
  return euler_inside(
      field_of(size, [](int i) { return std::sin(0.01 * i); }), steps,
      [&](const double* u, std::size_t i) { return u[i] + (k[i] * (u[i + 1] - u[i]) - k[i - 1] * (u[i] - u[i - 1])); });
}

/// Each row is added up in eight lanes, since the compiler may not reorder a sum. The size is a multiple of eight.
double network(int size, int steps) {
  const Field weights = field_of(size * size, [&](int k) { return (k * 7 % 11 - 5) / 64.0; });
  Field x = field_of(size, [](int i) { return std::sin(i); });
  Field next = x;
  for (int step = 0; step < steps; ++step) {
    for (std::size_t i = 0; i < x.size(); ++i) {
      std::array<double, 8> sums{};
      for (std::size_t j = 0; j < x.size(); j += sums.size()) {
        for (std::size_t lane = 0; lane < sums.size(); ++lane)
          sums[lane] += weights[i * x.size() + j + lane] * x[j + lane];
      }
      next[i] = x[i] + 0.001 * (std::tanh(std::accumulate(sums.begin(), sums.end(), 0.0)) - x[i]);
    }
    x.swap(next);
  }
  return x[0];
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string_view problem = argv[1];
  const int size = static_cast<int>(std::strtol(argv[2], nullptr, 10));
  const int steps = static_cast<int>(std::strtol(argv[3], nullptr, 10));
  std::array<double, 1> answer{};
  const double seconds = bench::seconds_for([&] {
    if (problem == "gray_scott") answer[0] = gray_scott(size, steps);
    if (problem == "lorenz96") answer[0] = lorenz96(size, steps);
    if (problem == "limiter") answer[0] = limiter(size, steps);
    if (problem == "conduction") answer[0] = conduction(size, steps);
    if (problem == "network") answer[0] = network(size, steps);
  });
  bench::report(seconds, 0, answer);
}
