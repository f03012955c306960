#pragma once

#include <array>
#include <cstddef>

#include "expr/graph/math.hpp"

namespace simrun::expr {

/// cos(k*pi/8).
constexpr double eighth_cosine(std::size_t k) {
  constexpr std::array<double, 5> quarter{1, 0.9238795325112867, 0.7071067811865476, 0.3826834323650898, 0};
  k %= 16;
  k = k > 8 ? 16 - k : k;
  return k > 4 ? -quarter[8 - k] : quarter[k];
}

/// The polynomial through values at nine Chebyshev points from -1 to 1, on numbers or on expressions.
template <class Number>
struct ChebyshevSeries {
  static constexpr std::size_t size = 9;

  static constexpr std::array<double, size> points = [] {
    std::array<double, size> all{};
    for (std::size_t k = 0; k < size; ++k) all[k] = -eighth_cosine(k);
    return all;
  }();

  /// Row k is what value k adds to each coefficient.
  static constexpr auto to_coefficients = [] {
    constexpr std::size_t last = size - 1;
    std::array<std::array<double, size>, size> matrix{};
    const auto end_weight = [](std::size_t i) { return i == 0 || i == size - 1 ? 0.5 : 1.0; };
    for (std::size_t k = 0; k < size; ++k) {
      for (std::size_t j = 0; j < size; ++j)
        matrix[k][j] = 2.0 / last * end_weight(j) * end_weight(k) * eighth_cosine(j * (last - k));
    }
    return matrix;
  }();

  void interpolate(const std::array<Number, size>& values) {
    // Taking one value off them all keeps a large constant part from rounding into the other coefficients.
    const Number middle = values[size / 2];
    std::array<Number, size> sums;
    sums.fill(literal(0, middle));
    for (std::size_t k = 0; k < size; ++k) {
      for (std::size_t j = 0; j < size; ++j) sums[j] += to_coefficients[k][j] * (values[k] - middle);
    }
    sums[0] += middle;
    coefficients = sums;
  }

  /// How far a resolved function can be from the polynomial.
  Number error() const { return 2 * (abs(coefficients[size - 2]) + abs(coefficients[size - 1])); }

  /// The most that the function strays from the constant term.
  Number variation() const {
    Number sum = error();
    for (std::size_t j = 1; j < size; ++j) sum += abs(coefficients[j]);
    return sum;
  }

  Number mean() const {
    Number sum = literal(0, coefficients[0]);
    for (std::size_t j = size + 1; j > 0;) {
      j -= 2;
      sum += coefficients[j] / (1 - static_cast<double>(j * j));
    }
    return sum;
  }

  /// Positive if the error is too large for the mean to be trusted.
  Number excess_error_of_mean() const { return error() - 1e-7 * (abs(coefficients[0]) + variation()); }

  std::array<Number, size> coefficients{};
};

}  // namespace simrun::expr
