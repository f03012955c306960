#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "ode/interpolant.hpp"

namespace simrun::ode {

/// The last part of a step, from a fraction theta to 1, with its Chebyshev points of the second kind.
class StepRemainder {
 public:
  static constexpr std::size_t point_count = 9;
  using Values = std::array<double, point_count>;
  /// Chebyshev coefficients. There is room for the integral of the polynomial through some `Values`.
  using Series = std::array<double, point_count + 1>;

  StepRemainder(double theta, double step_length);

  /// The fraction of the step at point k.
  double fraction(std::size_t k) const { return fractions_[k]; }
  /// In time, with its sign.
  double length() const { return length_; }

  static Series interpolate(const Values& values);
  static Values evaluate(const Series& series);
  /// The integral over time, from theta.
  Series integrate(const Series& rate) const;
  /// The same polynomial as an `Interpolant` holds it: the start, the change, b0, b1 and so on.
  Series nested_form(const Series& series) const;

 private:
  double length_;
  Values fractions_{};
  std::array<Series, point_count + 1> nested_basis_{};
};

/// A copy of a step's dense output, to which polynomials can be added.
class StepPolynomials {
 public:
  void assign(const Interpolant& step);
  /// Its pointers stay good until the next `assign`.
  const Interpolant& step() const { return step_; }
  /// Adds a polynomial in nested form to one state.
  void add(std::size_t i, const StepRemainder::Series& nested);
  /// Makes one state exactly constant.
  void hold(std::size_t i, double value);
  /// Makes the part between two fractions the whole step.
  void restrict_to(double from, double to, double end_time);

 private:
  double& coefficient(std::size_t k, std::size_t i) { return values_[k * step_.size + i]; }

  Interpolant step_;
  std::vector<double> values_;  ///< the starts, the ends, and then the dense-output coefficients
};

}  // namespace simrun::ode
