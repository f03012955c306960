#include "api/verify/estimate.hpp"

#include <cmath>

namespace simrun::api {

double error_of_first(const RefinementTriple& values) {
  // Order 1/2 gives a ratio of 0.71. Nearer to 1, the sum below would only magnify chance.
  constexpr double slowest_ratio = 0.75;
  const double last_change = values[2] - values[1];
  const double ratio = last_change / (values[1] - values[0]);
  // Changes that shrink steadily are summed as a geometric series. Otherwise one more like the last is allowed for.
  const double still_to_come = ratio > 0 && ratio < slowest_ratio ? ratio / (1 - ratio) : 1;
  return std::abs(values[2] - values[0]) + still_to_come * std::abs(last_change);
}

int digits_that_hold(double value, double error) {
  constexpr int max_digits = 15;
  int digits = 0;
  for (double bound = std::abs(value) / 20; digits < max_digits && error <= bound; bound /= 10) ++digits;
  return digits;
}

}  // namespace simrun::api
