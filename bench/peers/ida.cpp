// ida akzo_nobel|transistor_amplifier|car_axis RTOL ATOL
// Problems of the Test Set for IVP Solvers, with the dense solver and exact Jacobians by dual numbers. IDA cannot take
// index 3, so the car axis is in the stabilised form of index 2 (Gear, Gupta and Leimkuhler).

#include <ida/ida.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <string_view>
#include <vector>

#include "timing.hpp"

namespace {

/// A value and its gradient.
template <std::size_t n>
struct Dual {
  Dual(double number = 0) : value(number) {}

  /// A function's value, and its slopes by two operands.
  static Dual chain(double result, double by_a, const Dual& a, double by_b, const Dual& b) {
    Dual sum(result);
    for (std::size_t i = 0; i < n; ++i) sum.slopes[i] = by_a * a.slopes[i] + by_b * b.slopes[i];
    return sum;
  }
  friend Dual operator+(const Dual& a, const Dual& b) { return chain(a.value + b.value, 1, a, 1, b); }
  friend Dual operator-(const Dual& a, const Dual& b) { return chain(a.value - b.value, 1, a, -1, b); }
  friend Dual operator*(const Dual& a, const Dual& b) { return chain(a.value * b.value, b.value, a, a.value, b); }
  friend Dual operator/(const Dual& a, const Dual& b) {
    return chain(a.value / b.value, 1 / b.value, a, -a.value / (b.value * b.value), b);
  }
  friend Dual sqrt(const Dual& a) { return chain(std::sqrt(a.value), 0.5 / std::sqrt(a.value), a, 0, a); }
  friend Dual exp(const Dual& a) { return chain(std::exp(a.value), std::exp(a.value), a, 0, a); }

  double value;
  std::array<double, n> slopes{};
};

using std::exp;
using std::sqrt;

struct AkzoNobel {
  static constexpr double stop = 180;
  static constexpr std::size_t controlled = 6;
  static constexpr std::array<double, 6> start{0.444, 0.00123, 0, 0.007, 0, 115.83 * 0.444 * 0.007};
  static constexpr std::array<double, 6> first_slopes{-0.0509768, -0.0137293, 0.0254874, -3.916e-6, 0.00190900, 0};

  template <class T>
  static void residuals(double /*t*/, const T* y, const T* rate, T* out) {
    const T root = sqrt(y[1]);
    const T r1 = 18.7 * (y[0] * y[0]) * (y[0] * y[0]) * root;
    const T r2 = 0.58 * y[2] * y[3];
    const T r3 = 0.58 / 34.4 * y[0] * y[4];
    const T r4 = 0.09 * y[0] * y[3] * y[3];
    const T r5 = 0.42 * y[5] * y[5] * root;
    out[0] = rate[0] + 2 * r1 - r2 + r3 + r4;
    out[1] = rate[1] + 0.5 * (r1 + r5) + r4 - 3.3 * (0.9 / 737 - y[1]);
    out[2] = rate[2] - r1 + r2 - r3;
    out[3] = rate[3] + r2 - r3 + 2 * r4;
    out[4] = rate[4] - r2 + r3 - r5;
    out[5] = 115.83 * y[0] * y[3] - y[5];
  }
};

struct TransistorAmplifier {
  static constexpr double stop = 0.2;
  static constexpr std::size_t controlled = 8;
  static constexpr std::array<double, 8> start{0, 3, 3, 6, 3, 3, 6, 0};
  static constexpr std::array<double, 8> first_slopes{51.338775,   51.338775,  -500.0 / 3,   -24.9757667,
                                                      -24.9757667, -250.0 / 3, -10.00564453, -10.00564453};

  template <class T>
  static void residuals(double t, const T* u, const T* rate, T* out) {
    constexpr double conductance = 1 / 9000.0;
    const T g1 = 1e-6 * (exp((u[1] - u[2]) * (1 / 0.026)) - 1);
    const T g2 = 1e-6 * (exp((u[4] - u[5]) * (1 / 0.026)) - 1);
    out[0] = 1e-6 * (rate[0] - rate[1]) + (u[0] - 0.1 * std::sin(200 * std::numbers::pi * t)) * 1e-3;
    out[1] = 1e-6 * (rate[1] - rate[0]) + (2 * u[1] - 6) * conductance + 0.01 * g1;
    out[2] = 2e-6 * rate[2] + u[2] * conductance - g1;
    out[3] = 3e-6 * (rate[3] - rate[4]) + (u[3] - 6) * conductance + 0.99 * g1;
    out[4] = 3e-6 * (rate[4] - rate[3]) + (2 * u[4] - 6) * conductance + 0.01 * g2;
    out[5] = 4e-6 * rate[5] + u[5] * conductance - g2;
    out[6] = 5e-6 * (rate[6] - rate[7]) + (u[6] - 6) * conductance + 0.99 * g2;
    out[7] = 5e-6 * (rate[7] - rate[6]) + u[7] * conductance;
  }
};

/// Positions, velocities, the two forces, and the two multipliers that hold the positions.
struct CarAxis {
  static constexpr double stop = 3;
  static constexpr std::size_t controlled = 8;
  static constexpr std::array<double, 12> start{0, 0.5, 1, 0.5, -0.5, 0, -0.5, 0};
  static constexpr std::array<double, 12> first_slopes{-0.5, 0, -0.5, 0, 0, -1, 0, -1};

  template <class T>
  static void residuals(double t, const T* y, const T* rate, T* out) {
    constexpr double mass = 5e-4;
    const double yb = 0.1 * std::sin(10 * t);
    const double vb = std::cos(10 * t);
    const double xb = std::sqrt(1 - yb * yb);
    const T dx = y[0] - y[2];
    const T dy = y[1] - y[3];
    const T left = 0.5 / sqrt(y[0] * y[0] + y[1] * y[1]) - 1;
    const T right = 0.5 / sqrt((y[2] - xb) * (y[2] - xb) + (y[3] - yb) * (y[3] - yb)) - 1;
    const auto reactions = [&](const T& a, const T& b) {
      return std::array<T, 4>{a * xb + 2 * b * dx, a * yb + 2 * b * dy, -2 * b * dx, -2 * b * dy};
    };
    const std::array<T, 4> springs{left * y[0], left * y[1] - mass, right * (y[2] - xb), right * (y[3] - yb) - mass};
    const std::array<T, 4> forces = reactions(y[8], y[9]);
    const std::array<T, 4> drifts = reactions(y[10], y[11]);
    for (std::size_t i = 0; i < 4; ++i) {
      out[i] = rate[i] - y[4 + i] - drifts[i];
      out[4 + i] = mass * rate[4 + i] - springs[i] - forces[i];
    }
    out[8] = xb * y[4] + yb * y[5] - yb * vb / xb * y[0] + vb * y[1];
    out[9] = dx * (y[4] - y[6]) + dy * (y[5] - y[7]);
    out[10] = xb * y[0] + yb * y[1];
    out[11] = dx * dx + dy * dy - 1;
  }
};

template <class Problem>
int residuals_of(double t, N_Vector y, N_Vector rate, N_Vector out, void* /*user*/) {
  Problem::residuals(t, NV_DATA_S(y), NV_DATA_S(rate), NV_DATA_S(out));
  return std::isfinite(NV_Ith_S(out, 0)) ? 0 : 1;
}

template <class Problem>
int jacobian_of(double t, double shift, N_Vector y, N_Vector rate, N_Vector /*residuals*/, SUNMatrix matrix,
                void* /*user*/, N_Vector /*unused*/, N_Vector /*unused*/, N_Vector /*unused*/) {
  constexpr std::size_t n = Problem::start.size();
  std::array<Dual<n>, n> values;
  std::array<Dual<n>, n> rates;
  std::array<Dual<n>, n> out;
  for (std::size_t j = 0; j < n; ++j) {
    values[j].value = NV_Ith_S(y, j);
    values[j].slopes[j] = 1;
    rates[j].value = NV_Ith_S(rate, j);
    rates[j].slopes[j] = shift;
  }
  Problem::residuals(t, values.data(), rates.data(), out.data());
  for (std::size_t k = 0; k < n * n; ++k) SM_DATA_D(matrix)[k] = out[k % n].slopes[k / n];
  return 0;
}

/// NaN if IDA fails.
template <class Problem>
std::vector<double> solve(SUNContext context, double rtol, double atol) {
  constexpr auto n = static_cast<sunindextype>(Problem::start.size());
  std::vector<double> y(Problem::start.begin(), Problem::start.end());
  auto slopes = Problem::first_slopes;
  std::vector<double> is_controlled(Problem::controlled, 1);
  is_controlled.resize(n);
  N_Vector state = N_VMake_Serial(n, y.data(), context);
  N_Vector rate = N_VMake_Serial(n, slopes.data(), context);
  N_Vector mask = N_VMake_Serial(n, is_controlled.data(), context);
  SUNMatrix matrix = SUNDenseMatrix(n, n, context);
  SUNLinearSolver solver = SUNLinSol_Dense(state, matrix, context);
  void* ida = IDACreate(context);
  IDAInit(ida, residuals_of<Problem>, 0, state, rate);
  IDASStolerances(ida, rtol, atol);
  IDASetMaxNumSteps(ida, 1'000'000);
  IDASetId(ida, mask);
  IDASetSuppressAlg(ida, Problem::controlled < y.size() ? 1 : 0);
  IDASetLinearSolver(ida, solver, matrix);
  IDASetJacFn(ida, jacobian_of<Problem>);
  double t = 0;
  if (IDASolve(ida, Problem::stop, &t, state, rate, IDA_NORMAL) < 0) y.front() = std::nan("");
  IDAFree(&ida);
  SUNLinSolFree(solver);
  SUNMatDestroy(matrix);
  for (N_Vector vector : {state, rate, mask}) N_VDestroy(vector);
  return y;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::string_view problem = argv[1];
  const double rtol = std::strtod(argv[2], nullptr);
  const double atol = std::strtod(argv[3], nullptr);
  SUNContext context = nullptr;
  SUNContext_Create({}, &context);
  std::vector<double> answer;
  const double seconds = bench::best_seconds([&] {
    if (problem == "akzo_nobel") answer = solve<AkzoNobel>(context, rtol, atol);
    if (problem == "transistor_amplifier") answer = solve<TransistorAmplifier>(context, rtol, atol);
    if (problem == "car_axis") answer = solve<CarAxis>(context, rtol, atol);
  });
  bench::report(seconds, 0, answer);
  SUNContext_Free(&context);
}
