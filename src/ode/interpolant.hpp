#pragma once

#include <array>
#include <cmath>
#include <cstddef>

#include "core/constants.hpp"
#include "expr/eval/interval.hpp"

namespace simrun::ode {

/// Dense output: the solution over one step, as a polynomial in the fraction u of the step that is exact at both ends:
///
///   x(u) = start + u*((end - start) + (1 - u)*(b0 + u*(b1 + (1 - u)*(b2 + u*(...)))))
///
/// It is a view of its stepper's memory, good until the next step.
struct Interpolant {
  double start_time = 0;
  double end_time = 0;
  std::size_t size = 0;
  const double* start = nullptr;
  const double* end = nullptr;
  const double* dense = nullptr;  ///< b0 of every state, then b1, and so on
  std::size_t dense_count = 0;
  bool discrete = false;  ///< expressions see the start time throughout
  /// In a step too short for doubles near its times to resolve, the true times are these remainders later.
  double start_remainder = 0;
  double end_remainder = 0;

  double length() const { return (end_time - start_time) + (end_remainder - start_remainder); }
  /// Sets the times from ones that are counted from `origin`. A step that reaches `limit` ends exactly there.
  void set_times(double origin, double from, double to, double limit) {
    start_time = origin + from;
    end_time = to == limit - origin ? limit : origin + to;
    start_remainder = from - (start_time - origin);
    end_remainder = to - (end_time - origin);
  }
  /// True if a few roundings of time matter in it.
  bool is_near_time_resolution() const { return std::abs(length()) < 1e7 * epsilon * std::abs(end_time); }
  double time_at(double u) const { return u == 1 ? end_time : start_time + (start_remainder + u * length()); }
  double time_seen_at(double u) const { return discrete ? start_time : time_at(u); }
  double fraction_at(double time) const { return (time - start_time - start_remainder) / length(); }

  double dense_at(std::size_t i, double u) const {
    std::size_t k = dense_count;
    double sum = k % 2 == 1 ? dense[--k * size + i] : 0;
    for (; k > 0; k -= 2) sum = dense[(k - 2) * size + i] + u * (dense[(k - 1) * size + i] + (1 - u) * sum);
    return sum;
  }

  double at(std::size_t i, double u) const {
    return u == 1 ? end[i] : start[i] + u * ((end[i] - start[i]) + (1 - u) * dense_at(i, u));
  }

  /// The same at several fractions, in rising order. The compiler can vectorise it.
  template <std::size_t count>
  std::array<double, count> at(std::size_t i, const std::array<double, count>& u) const {
    std::array<double, count> sums{};
    for (std::size_t k = dense_count; k-- > 0;) {
      const double b = dense[k * size + i];
      for (std::size_t j = 0; j < count; ++j) sums[j] = b + (k % 2 == 0 ? u[j] : 1 - u[j]) * sums[j];
    }
    for (std::size_t j = 0; j < count; ++j) sums[j] = start[i] + u[j] * ((end[i] - start[i]) + (1 - u[j]) * sums[j]);
    for (std::size_t j = count; j > 0 && u[j - 1] == 1; --j) sums[j - 1] = end[i];
    return sums;
  }

  void fill(double u, double* state) const {
    for (std::size_t i = 0; i < size; ++i) state[i] = at(i, u);
  }

  /// Bounds on state i between two fractions.
  Interval bounds(std::size_t i, double from, double to) const;
  /// True if the slope of state i is sure to keep one sign between them.
  bool is_monotone(std::size_t i, double from, double to) const;
  /// How much rounding there may be in `at`, and in `time_seen_at`.
  double noise(std::size_t i, double u) const;
  double time_noise(double u) const;
};

/// The dense-output coefficients of the cubic Hermite interpolant with the given slopes at the ends of a step of length
/// h.
template <class Number>
void hermite_coefficients(std::size_t n, Number h, const Number* start, const Number* end,
                          const Number* start_derivative, const Number* end_derivative, Number* dense) {
  for (std::size_t i = 0; i < n; ++i) {
    const Number change = end[i] - start[i];
    dense[i] = h * start_derivative[i] - change;
    dense[n + i] = change - h * end_derivative[i] - dense[i];
  }
}

}  // namespace simrun::ode
