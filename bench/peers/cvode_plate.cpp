// cvode_plate gmres|klu TOLERANCE
// Heat in a square plate whose edges are held at 0, from a temperature of 1. It prints that of a middle cell.

#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_klu.h>
#include <sunlinsol/sunlinsol_spgmr.h>
#include <sunmatrix/sunmatrix_sparse.h>

#include <array>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "ode/methods/implicit/cvode_vectors.hpp"
#include "timing.hpp"

namespace {

constexpr sunindextype side = 200;
constexpr sunindextype cells = side * side;
constexpr double coupling = (side + 1.0) * (side + 1.0);

int slope(double /*t*/, N_Vector state, N_Vector out, void* /*user*/) {
  static const std::array<double, side> edge{};
  for (sunindextype i = 0; i < side; ++i) {
    const double* const row = NV_DATA_S(state) + i * side;
    const double* const up = i > 0 ? row - side : edge.data();
    const double* const down = i + 1 < side ? row + side : edge.data();
    double* const rate = NV_DATA_S(out) + i * side;
    rate[0] = coupling * (up[0] + down[0] + row[1] - 4 * row[0]);
    for (sunindextype j = 1; j < side - 1; ++j)
      rate[j] = coupling * (up[j] + down[j] + row[j - 1] + row[j + 1] - 4 * row[j]);
    rate[side - 1] = coupling * (up[side - 1] + down[side - 1] + row[side - 2] - 4 * row[side - 1]);
  }
  return 0;
}

void fill_jacobian(SUNMatrix matrix) {
  sunindextype count = 0;
  for (sunindextype k = 0; k < cells; ++k) {
    SM_INDEXPTRS_S(matrix)[k] = count;
    for (const sunindextype other :
         {k - side, k % side > 0 ? k - 1 : -1, k, (k + 1) % side > 0 ? k + 1 : -1, k + side}) {
      if (other < 0 || other >= cells) continue;
      SM_INDEXVALS_S(matrix)[count] = other;
      SM_DATA_S(matrix)[count++] = other == k ? -4 * coupling : coupling;
    }
  }
  SM_INDEXPTRS_S(matrix)[cells] = count;
}

double solve(SUNContext context, bool is_direct, double tolerance) {
  std::vector<double> x(cells, 1);
  N_Vector state = N_VMake_Serial(cells, x.data(), context);
  simrun::ode::cvode_vectors::use_own_arithmetic(state);  // which is faster than SUNDIALS' own
  SUNMatrix matrix = is_direct ? SUNSparseMatrix(cells, cells, 5 * cells, CSC_MAT, context) : nullptr;
  SUNLinearSolver solver =
      is_direct ? SUNLinSol_KLU(state, matrix, context) : SUNLinSol_SPGMR(state, SUN_PREC_NONE, 20, context);
  if (is_direct) SUNLinSol_KLUSetOrdering(solver, 0);  // AMD, which suits a symmetric pattern
  void* cvode = CVodeCreate(CV_BDF, context);
  CVodeInit(cvode, slope, 0, state);
  CVodeSStolerances(cvode, tolerance, tolerance);
  CVodeSetMaxNumSteps(cvode, -1);
  CVodeSetLinearSolver(cvode, solver, matrix);
  if (is_direct) {
    CVodeSetJacFn(cvode, [](double, N_Vector, N_Vector, SUNMatrix out, void*, N_Vector, N_Vector, N_Vector) {
      fill_jacobian(out);
      return 0;
    });
  }
  double t = 0;
  CVode(cvode, 0.1, state, &t, CV_NORMAL);
  CVodeFree(&cvode);
  SUNLinSolFree(solver);
  SUNMatDestroy(matrix);
  N_VDestroy(state);
  return x[(side / 2 - 1) * (side + 1)];
}

}  // namespace

int main(int /*argc*/, char** argv) {
  SUNContext context = nullptr;
  SUNContext_Create({}, &context);
  std::array<double, 1> answer{};
  const double seconds = bench::seconds_for(
      [&] { answer[0] = solve(context, std::string_view(argv[1]) == "klu", std::strtod(argv[2], nullptr)); });
  bench::report(seconds, 0, answer);
  SUNContext_Free(&context);
}
