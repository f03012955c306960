#include "ode/multirate/step_polynomials.hpp"

#include <algorithm>
#include <span>

namespace simrun::ode {
namespace {

constexpr std::size_t last_point = StepRemainder::point_count - 1;

/// Row j is the Chebyshev polynomial of degree j at the points -cos(k*pi/8).
constexpr auto chebyshev_values = [] {
  constexpr std::array<double, 5> cosines{1, 0.9238795325112867, 0.7071067811865476, 0.3826834323650898, 0};
  std::array<StepRemainder::Values, last_point + 2> rows{};
  for (std::size_t k = 0; k <= last_point; ++k) {
    rows[0][k] = 1;
    rows[1][k] = k < cosines.size() ? -cosines[k] : cosines[last_point - k];
    for (std::size_t j = 2; j < rows.size(); ++j) rows[j][k] = 2 * rows[1][k] * rows[j - 1][k] - rows[j - 2][k];
  }
  return rows;
}();

/// p(u) becomes (a + b*u)*p(u). It is given by its powers, and must have room for one more.
void multiply_by_line(std::span<double> powers, double a, double b) {
  for (std::size_t j = powers.size() - 1; j > 0; --j) powers[j] = a * powers[j] + b * powers[j - 1];
  powers[0] *= a;
}

/// By synthetic division, by u and by 1 - u in turn.
void powers_to_nested(std::span<double> coefficients) {
  for (std::size_t k = 1; k < coefficients.size(); k += 2) {
    for (std::size_t j = coefficients.size() - 1; j > k; --j) {
      coefficients[j - 1] += coefficients[j];
      coefficients[j] = -coefficients[j];
    }
  }
}

}  // namespace

StepRemainder::StepRemainder(double theta, double step_length) : length_((1 - theta) * step_length) {
  for (std::size_t k = 0; k < last_point; ++k) fractions_[k] = theta + (1 - theta) * (chebyshev_values[1][k] + 1) / 2;
  fractions_.back() = 1;
  nested_basis_[0][0] = 1;
  for (std::size_t j = 1; j < nested_basis_.size(); ++j) {
    const double scale = (j == 1 ? 1 : 2) / (1 - theta);
    nested_basis_[j] = nested_basis_[j - 1];
    multiply_by_line(nested_basis_[j], -(1 + theta) * scale, 2 * scale);
    for (std::size_t k = 0; j > 1 && k < j; ++k) nested_basis_[j][k] -= nested_basis_[j - 2][k];
  }
  for (Series& row : nested_basis_) powers_to_nested(row);
}

StepRemainder::Series StepRemainder::interpolate(const Values& values) {
  const auto weight = [](std::size_t k) { return k == 0 || k == last_point ? 0.5 : 1.0; };
  Series series{};
  for (std::size_t j = 0; j <= last_point; ++j) {
    for (std::size_t k = 0; k <= last_point; ++k) series[j] += weight(k) * values[k] * chebyshev_values[j][k];
    series[j] *= weight(j) * 2 / last_point;
  }
  return series;
}

StepRemainder::Values StepRemainder::evaluate(const Series& series) {
  Values values{};
  for (std::size_t j = 0; j < series.size(); ++j) {
    for (std::size_t k = 0; k <= last_point; ++k) values[k] += series[j] * chebyshev_values[j][k];
  }
  return values;
}

StepRemainder::Series StepRemainder::integrate(const Series& rate) const {
  Series integral{};
  for (std::size_t j = integral.size() - 1; j > 0; --j) {
    const double below = j == 1 ? 2 * rate[0] : rate[j - 1];
    const double above = j + 1 < rate.size() ? rate[j + 1] : 0;
    integral[j] = length_ * (below - above) / static_cast<double>(4 * j);
    integral[0] -= integral[j] * chebyshev_values[j][0];
  }
  return integral;
}

StepRemainder::Series StepRemainder::nested_form(const Series& series) const {
  Series nested{};
  for (std::size_t j = 0; j < series.size(); ++j) {
    for (std::size_t k = 0; k <= j; ++k) nested[k] += series[j] * nested_basis_[j][k];
  }
  return nested;
}

void StepPolynomials::assign(const Interpolant& step) {
  const std::size_t n = step.size;
  step_ = step;
  step_.dense_count = std::max(step.dense_count, StepRemainder::point_count - 1);
  values_.assign((2 + step_.dense_count) * n, 0);
  std::copy_n(step.start, n, values_.data());
  std::copy_n(step.end, n, values_.data() + n);
  std::copy_n(step.dense, step.dense_count * n, values_.data() + 2 * n);
  step_.start = values_.data();
  step_.end = step_.start + n;
  step_.dense = step_.end + n;
}

void StepPolynomials::add(std::size_t i, const StepRemainder::Series& nested) {
  for (std::size_t k = 0; k < nested.size(); ++k) coefficient(k, i) += k == 1 ? nested[0] + nested[1] : nested[k];
}

void StepPolynomials::hold(std::size_t i, double value) {
  for (std::size_t k = 0; k < 2 + step_.dense_count; ++k) coefficient(k, i) = k < 2 ? value : 0;
}

void StepPolynomials::restrict_to(double from, double to, double end_time) {
  std::vector<double> powers(2 + step_.dense_count);
  for (std::size_t i = 0; i < step_.size; ++i) {
    const double first = step_.at(i, from);
    const double last = step_.at(i, to);
    coefficient(1, i) -= coefficient(0, i);
    std::ranges::fill(powers, 0);
    for (std::size_t k = powers.size(); k-- > 0;) {
      multiply_by_line(std::span(powers).first(powers.size() - k), k % 2 == 0 ? from : 1 - from,
                       k % 2 == 0 ? to - from : from - to);
      powers[0] += coefficient(k, i);
    }
    powers_to_nested(powers);
    powers[0] = first;
    powers[1] = last;
    for (std::size_t k = 0; k < powers.size(); ++k) coefficient(k, i) = powers[k];
  }
  step_.start_time = step_.time_at(from);
  step_.end_time = end_time;
}

}  // namespace simrun::ode
