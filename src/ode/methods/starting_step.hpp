#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/math/elementary.hpp"
#include "ode/methods/absolute_tolerances.hpp"

namespace simrun::ode {

/// The length of a first attempt, from the sizes of a state and of its first two derivatives: Hairer, Norsett and
/// Wanner, section II.4. Nothing in it is fused, so numbers and traced expressions give the same bits.
class StartingStep {
 public:
  /// The method's error estimate goes as the step to the power `order`.
  StartingStep(std::size_t n, int order, double direction) : n_(n), order_(order), direction_(direction) {}

  /// The length to take where the equations suggest none.
  static double guess_for(const TimeSpan& span) { return 1e-6 * std::min(1.0, std::abs(span.stop - span.start)); }

  template <class Number>
  struct Start {
    Number t;
    const Number* state;
    const Number* rate;
    const Number* atol;
    Number rtol;
    Number guess;
  };

  /// It takes one evaluation. `weights` is scratch for one state, and `ahead` for two.
  template <class Equations, class Number>
  Number length(Equations& rhs, const Start<Number>& at, Number* weights, Number* ahead) const {
    const Number zero = literal(0, at.t);
    for (std::size_t i = 0; i < n_; ++i) {
      // A state with no scale yet says nothing of the step.
      const Number weight = 1.0 / (at.rtol * abs(at.state[i]) + at.atol[i]);
      weights[i] = choose(abs(at.state[i]) <= 0, choose(at.atol[i] <= min_atol, zero, weight), weight);
    }
    const Number state_norm = norm(at.state, weights);
    const Number rate_norm = norm(at.rate, weights);
    const Number probe =
        choose(1e-5 < state_norm, choose(1e-5 < rate_norm, 0.01 * state_norm / rate_norm, at.guess), at.guess);
    const Number h = direction_ * probe;
    Number* const second_derivative = ahead + n_;
    for (std::size_t i = 0; i < n_; ++i) ahead[i] = at.state[i] + h * at.rate[i];
    rhs.derivative(at.t + h, ahead, second_derivative);
    for (std::size_t i = 0; i < n_; ++i) second_derivative[i] = (second_derivative[i] - at.rate[i]) / h;
    const Number curvature = norm(second_derivative, weights);
    const Number by_error = root(0.01 / choose(rate_norm < curvature, curvature, rate_norm));
    const Number size = choose(by_error < 100 * probe, by_error, 100 * probe);
    return larger(choose(0 < size, size, at.guess), 1000 * epsilon * abs(at.t));
  }

 private:
  static double choose(bool condition, double a, double b) { return condition ? a : b; }
  static Expr choose(Expr condition, Expr a, Expr b) { return select(condition, a, b); }
  double root(double x) const { return elementary().pow(x, 1.0 / order_); }
  Expr root(Expr x) const { return x.graph().make(Op::pow, x, literal(1.0 / order_, x)); }

  template <class Number>
  Number norm(const Number* values, const Number* weights) const {
    using std::sqrt;
    Number sum = literal(0, values[0]);
    Number other = sum;
    for (std::size_t i = 0; i < n_; ++i) {
      const Number weighted = values[i] * weights[i];
      other = std::exchange(sum, weighted * weighted + other);
    }
    return sqrt((sum + other) * (1.0 / static_cast<double>(n_)));
  }

  std::size_t n_;
  int order_;
  double direction_;
};

}  // namespace simrun::ode
