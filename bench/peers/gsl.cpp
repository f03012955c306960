// gsl arenstorf|pleiades TOLERANCE

#include <gsl/gsl_odeiv2.h>

#include <cstdlib>
#include <string_view>

#include "peers/orbits.hpp"
#include "timing.hpp"

namespace {

template <class Problem>
int orbit(double tolerance) {
  auto x = Problem::start;
  const auto slope = [](double /*t*/, const double* y, double* out, void* /*user*/) {
    Problem::slope(y, out);
    return 0;
  };
  const gsl_odeiv2_system system{slope, nullptr, x.size(), nullptr};
  int status = 0;
  const double seconds = bench::best_seconds([&] {
    x = Problem::start;
    double t = 0;
    gsl_odeiv2_driver* driver =
        gsl_odeiv2_driver_alloc_y_new(&system, gsl_odeiv2_step_rk8pd, 1e-4, tolerance, tolerance);
    status = gsl_odeiv2_driver_apply(driver, &t, Problem::stop, x.data());
    gsl_odeiv2_driver_free(driver);
  });
  bench::report(seconds, 0, x);
  return status;
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const double tolerance = std::strtod(argv[2], nullptr);
  return std::string_view(argv[1]) == "arenstorf" ? orbit<bench::Arenstorf>(tolerance)
                                                  : orbit<bench::Pleiades>(tolerance);
}
