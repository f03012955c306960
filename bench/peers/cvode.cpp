// cvode robertson|hires|van_der_pol RTOL ATOL | cvode rod TOLERANCE HOT WAVE | cvode bounces STOP | cvode version
// cvode robertson_sweep RTOL ATOL
// The stiff problems have exact Jacobians, and the dense solver or, for the rod, the band solver.

#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_band.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_band.h>
#include <sunmatrix/sunmatrix_dense.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <initializer_list>
#include <numbers>
#include <string_view>
#include <vector>

#include "timing.hpp"

namespace {

struct Entry {
  int row;
  int column;
  double value;
};

void fill(SUNMatrix matrix, std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) SM_ELEMENT_D(matrix, entry.row, entry.column) = entry.value;
}

struct Robertson {
  static constexpr double stop = 1e11;
  static constexpr std::array<double, 3> start{1, 0, 0};
  static inline double k1 = 0.04;

  static std::array<double, 3> slope(const double* y) {
    const double first = -k1 * y[0] + 1e4 * y[1] * y[2];
    const double third = 3e7 * y[1] * y[1];
    return {first, -first - third, third};
  }
  static void jacobian(const double* y, SUNMatrix matrix) {
    fill(matrix, {{0, 0, -k1},
                  {0, 1, 1e4 * y[2]},
                  {0, 2, 1e4 * y[1]},
                  {1, 0, k1},
                  {1, 1, -1e4 * y[2] - 6e7 * y[1]},
                  {1, 2, -1e4 * y[1]},
                  {2, 1, 6e7 * y[1]}});
  }
};

struct Hires {
  static constexpr double stop = 321.8122;
  static constexpr std::array<double, 8> start{1, 0, 0, 0, 0, 0, 0, 0.0057};

  static std::array<double, 8> slope(const double* y) {
    const double binding = 280 * y[5] * y[7];
    return {-1.71 * y[0] + 0.43 * y[1] + 8.32 * y[2] + 0.0007,
            1.71 * y[0] - 8.75 * y[1],
            -10.03 * y[2] + 0.43 * y[3] + 0.035 * y[4],
            8.32 * y[1] + 1.71 * y[2] - 1.12 * y[3],
            -1.745 * y[4] + 0.43 * y[5] + 0.43 * y[6],
            -binding + 0.69 * y[3] + 1.71 * y[4] - 0.43 * y[5] + 0.69 * y[6],
            binding - 1.81 * y[6],
            -binding + 1.81 * y[6]};
  }
  static void jacobian(const double* y, SUNMatrix matrix) {
    const double by_5 = 280 * y[7];
    const double by_7 = 280 * y[5];
    fill(matrix, {{0, 0, -1.71},  {0, 1, 0.43},         {0, 2, 8.32},  {1, 0, 1.71},  {1, 1, -8.75},
                  {2, 2, -10.03}, {2, 3, 0.43},         {2, 4, 0.035}, {3, 1, 8.32},  {3, 2, 1.71},
                  {3, 3, -1.12},  {4, 4, -1.745},       {4, 5, 0.43},  {4, 6, 0.43},  {5, 3, 0.69},
                  {5, 4, 1.71},   {5, 5, -0.43 - by_5}, {5, 6, 0.69},  {5, 7, -by_7}, {6, 5, by_5},
                  {6, 6, -1.81},  {6, 7, by_7},         {7, 5, -by_5}, {7, 6, 1.81},  {7, 7, -by_7}});
  }
};

struct VanDerPol {
  static constexpr double stop = 2000;
  static constexpr std::array<double, 2> start{2, 0};

  static std::array<double, 2> slope(const double* y) { return {y[1], 1000 * (1 - y[0] * y[0]) * y[1] - y[0]}; }
  static void jacobian(const double* y, SUNMatrix matrix) {
    fill(matrix, {{0, 1, 1}, {1, 0, -2000 * y[0] * y[1] - 1}, {1, 1, 1000 * (1 - y[0] * y[0])}});
  }
};

struct Ball {
  static constexpr std::array<double, 2> start{1, 0};

  static std::array<double, 2> slope(const double* y) { return {y[1], -9.8}; }
  static void jacobian(const double* /*y*/, SUNMatrix matrix) { fill(matrix, {{0, 1, 1}}); }
};

/// Sets CVODE up, lets `drive` run it, and returns the last state.
template <class Problem, class Drive>
std::vector<double> solve(SUNContext context, int method, double rtol, double atol, const Drive& drive) {
  std::vector<double> x(Problem::start.begin(), Problem::start.end());
  const auto n = static_cast<sunindextype>(x.size());
  N_Vector state = N_VMake_Serial(n, x.data(), context);
  SUNMatrix matrix = SUNDenseMatrix(n, n, context);
  SUNLinearSolver solver = SUNLinSol_Dense(state, matrix, context);
  void* cvode = CVodeCreate(method, context);
  const auto slope = [](double, N_Vector y, N_Vector out, void*) {
    std::ranges::copy(Problem::slope(NV_DATA_S(y)), NV_DATA_S(out));
    return 0;
  };
  CVodeInit(cvode, slope, 0, state);
  CVodeSStolerances(cvode, rtol, atol);
  CVodeSetMaxNumSteps(cvode, -1);
  CVodeSetLinearSolver(cvode, solver, matrix);
  CVodeSetJacFn(cvode, [](double, N_Vector y, N_Vector, SUNMatrix out, void*, N_Vector, N_Vector, N_Vector) {
    Problem::jacobian(NV_DATA_S(y), out);
    return 0;
  });
  drive(cvode, state);
  CVodeFree(&cvode);
  SUNLinSolFree(solver);
  SUNMatDestroy(matrix);
  N_VDestroy(state);
  return x;
}

template <class Problem>
std::vector<double> solve_stiff(SUNContext context, double rtol, double atol) {
  return solve<Problem>(context, CV_BDF, rtol, atol, [](void* cvode, N_Vector state) {
    double t = 0;
    CVode(cvode, Problem::stop, state, &t, CV_NORMAL);
  });
}

/// The last states of 2,000 problems in turn.
std::vector<double> sweep_robertson(SUNContext context, double rtol, double atol) {
  std::vector<double> states;
  for (int k = 0; k < 2000; ++k) {
    Robertson::k1 = 0.02 + 0.02 * k / 1999;
    for (const double value : solve_stiff<Robertson>(context, rtol, atol)) states.push_back(value);
  }
  return states;
}

std::vector<double> bounce(SUNContext context, double stop) {
  return solve<Ball>(context, CV_ADAMS, 1e-8, 1e-12, [&](void* cvode, N_Vector state) {
    CVodeRootInit(cvode, 1, [](double, N_Vector y, double* out, void*) {
      *out = NV_Ith_S(y, 0);
      return 0;
    });
    int downward = -1;
    CVodeSetRootDirection(cvode, &downward);
    for (double t = 0; CVode(cvode, stop, state, &t, CV_NORMAL) == CV_ROOT_RETURN;) {
      NV_Ith_S(state, 1) *= -1;
      CVodeReInit(cvode, t, state);
    }
  });
}

/// Heat in a rod of unit length, whose ends keep their temperatures.
struct Rod {
  static constexpr sunindextype cells = 100'000;
  static constexpr double coupling = (cells - 1.0) * (cells - 1.0);

  static int slope(double /*t*/, N_Vector state, N_Vector out, void* /*user*/) {
    const double* const y = NV_DATA_S(state);
    double* const rate = NV_DATA_S(out);
    rate[0] = rate[cells - 1] = 0;
    for (sunindextype i = 1; i < cells - 1; ++i) rate[i] = coupling * (y[i - 1] - 2 * y[i] + y[i + 1]);
    return 0;
  }
  static void jacobian(SUNMatrix matrix) {
    for (sunindextype i = 1; i < cells - 1; ++i) {
      SM_ELEMENT_B(matrix, i, i - 1) = SM_ELEMENT_B(matrix, i, i + 1) = coupling;
      SM_ELEMENT_B(matrix, i, i) = -2 * coupling;
    }
  }
};

/// Returns every thousandth cell.
std::vector<double> solve_rod(SUNContext context, double tolerance, double hot, double wave) {
  std::vector<double> x(Rod::cells, hot);
  for (std::size_t i = 1; i < x.size(); ++i)
    x[i] = wave * std::sin(std::numbers::pi * static_cast<double>(i) / (Rod::cells - 1));
  N_Vector state = N_VMake_Serial(Rod::cells, x.data(), context);
  SUNMatrix matrix = SUNBandMatrix(Rod::cells, 1, 1, context);
  SUNLinearSolver solver = SUNLinSol_Band(state, matrix, context);
  void* cvode = CVodeCreate(CV_BDF, context);
  CVodeInit(cvode, Rod::slope, 0, state);
  CVodeSStolerances(cvode, tolerance, tolerance);
  CVodeSetMaxNumSteps(cvode, -1);
  CVodeSetLinearSolver(cvode, solver, matrix);
  CVodeSetJacFn(cvode, [](double, N_Vector, N_Vector, SUNMatrix out, void*, N_Vector, N_Vector, N_Vector) {
    Rod::jacobian(out);
    return 0;
  });
  double t = 0;
  CVode(cvode, 0.1, state, &t, CV_NORMAL);
  CVodeFree(&cvode);
  SUNLinSolFree(solver);
  SUNMatDestroy(matrix);
  N_VDestroy(state);
  std::vector<double> shown;
  for (std::size_t i = 0; i < x.size(); i += 1000) shown.push_back(x[i]);
  return shown;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view problem = argv[1];
  if (problem == "version") return std::puts(SUNDIALS_VERSION) < 0 ? 1 : 0;
  const double first = std::strtod(argv[2], nullptr);
  const double second = argc > 3 ? std::strtod(argv[3], nullptr) : 0;
  SUNContext context = nullptr;
  SUNContext_Create({}, &context);
  std::vector<double> answer;
  const auto work = [&] {
    if (problem == "robertson") answer = solve_stiff<Robertson>(context, first, second);
    if (problem == "robertson_sweep") answer = sweep_robertson(context, first, second);
    if (problem == "hires") answer = solve_stiff<Hires>(context, first, second);
    if (problem == "van_der_pol") answer = solve_stiff<VanDerPol>(context, first, second);
    if (problem == "rod") answer = solve_rod(context, first, second, std::strtod(argv[4], nullptr));
    if (problem == "bounces") answer = bounce(context, first);
  };
  // The rod is timed as a whole process, so it must run only once.
  const double seconds = problem == "rod" ? bench::seconds_for(work) : bench::best_seconds(work);
  bench::report(seconds, 0, answer);
  SUNContext_Free(&context);
}
