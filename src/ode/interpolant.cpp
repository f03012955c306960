#include "ode/interpolant.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/constants.hpp"

namespace simrun::ode {
namespace {

/// The sizes of a state's dense-output coefficients after the first. Each has a factor that lies between 0 and 1, and
/// whose slope is at most 1.
double sum_of_later_coefficients(const Interpolant& step, std::size_t i) {
  double sum = 0;
  for (std::size_t k = 1; k < step.dense_count; ++k) sum += std::abs(step.dense[k * step.size + i]);
  return sum;
}

}  // namespace

bool Interpolant::is_monotone(std::size_t i, double from, double to) const {
  const double rest = sum_of_later_coefficients(*this, i);
  const auto slope = [&](double u) { return end[i] - start[i] + (dense_count > 0 ? (1 - 2 * u) * dense[i] : 0); };
  return (slope(from) > rest && slope(to) > rest) || (slope(from) < -rest && slope(to) < -rest);
}

Interval Interpolant::bounds(std::size_t i, double from, double to) const {
  const double rest = sum_of_later_coefficients(*this, i);
  if (from == 0 && to == 1) {
    const double bulge = ((dense_count > 0 ? std::abs(dense[i]) : 0) + rest) / 4;
    return {std::min(start[i], end[i]) - bulge, std::max(start[i], end[i]) + bulge};
  }
  const double middle = (from + to) / 2;
  const double radius = (to - from) / 2;
  const double dense_term = dense_at(i, middle);
  const double slope =
      std::abs(end[i] - start[i] + (1 - 2 * middle) * dense_term) + radius * std::abs(dense_term) + rest / 4;
  const double value = at(i, middle);
  return {value - radius * slope, value + radius * slope};
}

double Interpolant::noise(std::size_t i, double u) const {
  double moving = std::abs(end[i] - start[i]);
  for (std::size_t k = 0; k < dense_count; ++k) moving += std::abs(dense[k * size + i]);
  constexpr double underflow = std::numeric_limits<double>::min();  // below it, rounding is no longer relative
  return moving == 0 ? 0 : epsilon * (std::abs(start[i]) + 4 * u * moving) + underflow;
}

double Interpolant::time_noise(double u) const {
  return discrete ? 0 : epsilon * (std::abs(start_time) + 2 * u * std::abs(length()));
}

}  // namespace simrun::ode
