#pragma once

#include <algorithm>
#include <cmath>

#include "ode/methods/adaptive_stepper.hpp"
#include "ode/methods/explicit/butcher_tableau.hpp"
#include "ode/methods/explicit/eigenvalue_estimates.hpp"

namespace simrun::ode {

/// An embedded Runge-Kutta pair, on a work array.
struct EmbeddedScheme : AdaptiveLayout {
  /// First same as last (FSAL): the first stage derivative is the last of the previous step.
  template <class Equations, class Number>
  void attempt(Equations& rhs, Number* w) const {
    // Eigenvalues are taken at an inner stage, so that nothing waits for them.
    const std::size_t inner = tableau.stages - 3;
    take_stages(tableau, 1, inner + 1, rhs, n, w[t], w[h], w + start, w + stage_derivatives, w + last_stage);
    const auto eigenvalues = squared_eigenvalues(w, tableau.c[inner]);
    take_stages(tableau, inner + 1, tableau.stages, rhs, n, w[t], w[h], w + start, w + stage_derivatives,
                w + last_stage);
    take_stages(tableau, tableau.stages, tableau.stages + 1, rhs, n, w[t], w[h], w + start, w + stage_derivatives,
                w + end);
    error_weights<Number>(n, w[rtol], w + atol, w + start, w + end, w + weights);
    const auto squared = [&](const Weights& estimate) {
      combine(n, nullptr, w[h], estimate, w + stage_derivatives, w + scratch);
      return mean_square<Number>(n, w + scratch, w + weights);
    };
    const Number fine = squared(tableau.error);
    w[squared_error] = fine;
    if (tableau.coarse_error.empty()) return;
    const Number within = fast_mode_error(w, eigenvalues, fine);
    // The coarse estimate tempers the fine one only so far: if it is huge, the step is outside the asymptotic regime.
    const Number coarse = squared(tableau.coarse_error);
    const Number tempered = fine * (fine / (fine + 0.01 * coarse + 1e-300));
    // It is also outside if the coarse estimate is a fair part of the step's own change, as in a step across a whole
    // period. The fine one may then be small by chance, so the error is taken to fall as a power of that ratio.
    for (std::size_t i = 0; i < n; ++i) w[scratch + i] = w[end + i] - w[start + i];
    const Number ratio = coarse / (coarse + mean_square<Number>(n, w + scratch, w + weights) + 1e-300);
    w[squared_error] = max(max(tempered, max(within, coarse * w[rtol] * w[rtol])), 0.01 * coarse * ratio * ratio - 1);
  }

  /// At the state in `last_stage`. A traced step has one for each state, and any other step one for all.
  Exprs squared_eigenvalues(const Expr* w, double theta) const {
    if (tableau.coarse_error.empty()) return {};
    return squared_eigenvalues_by_state(equations, w[t] + w[h] * theta, w + last_stage);
  }
  double squared_eigenvalues(const double* w, double /*theta*/) const { return w[tracked_radius] * w[tracked_radius]; }

  /// The squared error that fast modes make within a step of dop853. Its own estimate misses that in two ways: a slow
  /// mode's coarse estimate tempers a fast mode's fine one, and beyond z = |h*lambda| = 5 the interpolant amplifies a
  /// mode 50 to 1000 times as much as the fine estimate does.
  ///
  /// Let e be the fine estimate, which is in `scratch`, and d the end of the step less the last stage. On
  /// y' = lambda*y, with z from 3 to 20, the interpolant's largest error is at most a few times
  ///
  ///     gain(z)*sqrt(d^2 + e^2),    gain(z) = min((z/4.5)^8, 2500).
  ///
  /// Neither would do alone: d vanishes at h*lambda = -4.7, and e at -5.65. Below z = 2 the method's own estimate is
  /// the larger, so other problems keep their steps. The cap lets a step pass a point where the Jacobian is singular.
  /// A step can also keep to the slow solution exactly, with d = e = 0 at any z. The rounding of a moving state is
  /// still amplified then, so that gets the gain with no cap.
  Expr fast_mode_error(const Expr* w, const Exprs& squared_eigenvalues, Expr /*fine*/) const {
    Expr sum = literal(0, w[h]);
    for (std::size_t i = 0; i < n; ++i) {
      if (squared_eigenvalues[i].is(0)) continue;
      const Expr d = (w[end + i] - w[last_stage + i]) * w[weights + i];
      const Expr e = w[scratch + i] * w[weights + i];
      const Expr rounding = min(epsilon * abs(w[end + i]), abs(w[end + i] - w[start + i])) * w[weights + i];
      sum = multiply_add(squared_gain(w[h], squared_eigenvalues[i]), multiply_add(e, e, d * d), sum);
      sum = multiply_add(squared_gain(w[h], squared_eigenvalues[i], 1e60), rounding * rounding, sum);
    }
    return nan_fallback(sum * (1.0 / static_cast<double>(n)), 0);  // the Jacobian may have no value
  }
  double fast_mode_error(double* w, double squared_eigenvalue, double fine) const {
    if (w[h] * w[h] * squared_eigenvalue < 1) return 0;
    for (std::size_t i = 0; i < n; ++i) w[scratch + i] = w[end + i] - w[last_stage + i];
    return squared_gain(w[h], squared_eigenvalue) * (mean_square<double>(n, w + scratch, w + weights) + fine);
  }

  template <class Number>
  static Number squared_gain(Number step, Number squared_eigenvalue, double max_gain = 2500) {
    using std::min;
    const auto square = [](Number x) { return x * x; };
    return square(square(min(std::sqrt(max_gain), square(square(step * (1 / 4.5)) * squared_eigenvalue))));
  }

  template <class Equations, class Number>
  void interpolate(Equations& rhs, Number* w) const {
    take_stages(tableau, tableau.stages + 1, tableau.c.size(), rhs, n, w[t], w[h], w + start, w + stage_derivatives,
                w + scratch);
    hermite_coefficients<Number>(n, w[h], w + start, w + end, w + stage_derivatives, w + end_derivative(), w + dense);
    for (std::size_t k = 0; k < tableau.dense.size(); ++k)
      combine(n, nullptr, w[h], tableau.dense[k], w + stage_derivatives, w + dense + (k + 2) * n);
    if (tableau.dense_error.empty()) return;
    combine(n, nullptr, w[h], tableau.dense_error, w + stage_derivatives, w + scratch);
    w[squared_dense_error] = mean_square<Number>(n, w + scratch, w + weights);
  }

  /// False if the interpolant needs an `InterpolantRefit`. The step's error does not cover the interpolant's own
  /// stages, and `fast_mode_error` is only as good as its eigenvalues.
  template <class Number>
  auto keeps_interpolant(const Number* w) const {
    const Number error = tableau.dense_error.empty() ? literal(0, w[h]) : w[squared_dense_error];
    return error <= max_dense_error * max_dense_error;
  }

  /// The last two stages are at the same time, so the difference of their derivatives is the Jacobian times that of
  /// their states.
  template <class Work>
  double spectral_radius(const Work& w) const {
    double derivative_gap = 0;
    double state_gap = 0;
    for (std::size_t i = 0; i < n; ++i) {
      const double slope = w[weights + i] * (w[end_derivative() + i] - w[end_derivative() - n + i]);
      const double state = w[weights + i] * (w[end + i] - w[last_stage + i]);
      derivative_gap += slope * slope;
      state_gap += state * state;
    }
    return state_gap > 0 ? std::sqrt(derivative_gap / state_gap) : 0;
  }

  /// True if the solution curved so little during the step that a method of order 5 could take a much longer one.
  /// With a state of R tolerances, such a method's steps leave the tangent by some multiple of R^0.6 tolerances.
  template <class Work>
  bool is_short(const Work& w) const {
    double curve = 0;
    double size = 0;
    for (std::size_t i = 0; i < n; ++i) {
      const double off_tangent = w[weights + i] * w[h] / 2 * (w[end_derivative() + i] - w[stage_derivatives + i]);
      const double state = w[weights + i] * w[end + i];
      curve += off_tangent * off_tangent;
      size += state * state;
    }
    const auto count = static_cast<double>(n);
    size = std::max(size, 1e4 * count);
    return curve * curve * curve * curve * curve < size * size * size * count * count;
  }

  /// The error estimate of dop853 leaves out the derivative at the end. If an early stage has met something steep and
  /// thrown the later ones clear of it, that derivative is the only one to show it.
  template <class Work>
  bool has_unforeseen_end_derivative(const Work& w) const {
    for (std::size_t i = 0; i < n; ++i) {
      if (!is_end_derivative_foreseen(w, i)) return true;
    }
    return false;
  }

  template <class Work>
  auto is_end_derivative_foreseen(const Work& w, std::size_t i) const {
    const auto excess =
        abs(w[end_derivative() + i]) - 4 * (abs(w[end_derivative() - n + i]) + abs(w[stage_derivatives + i]));
    return excess * abs(w[h]) * w[weights + i] <= 100;
  }

  /// How far the interpolant of a state may go beyond the range of its two ends. Its slope is a weighted sum of
  /// derivatives that the stages have sampled all along the step. To go further, it would have to leave twice their
  /// range.
  template <class Number>
  Number reach_beyond_ends(const Number* w, std::size_t i) const {
    using std::min;
    const Number* const sampled = w + stage_derivatives + i;
    Number highest = sampled[0];
    Number lowest = highest;
    // From both ends at once, which halves the chain of comparisons.
    for (std::size_t s = 1, last = tableau.stages; s <= last; ++s, --last) {
      highest = larger(larger(sampled[s * n], sampled[last * n]), highest);
      lowest = min(min(sampled[s * n], sampled[last * n]), lowest);
    }
    const Number spread = highest - lowest;
    const Number middle = 0.5 * abs(highest + lowest);
    const Number against_middle = larger(spread - middle, literal(0, spread));
    return abs(w[h]) * (against_middle + 1e-3 * middle);
  }

  /// An attempt for a lane, with `start` in place. Returns the condition that its end derivative is foreseen.
  Expr trace_attempt(const RhsTracer& rhs, Expr* w, Expr follows_step) const {
    for (std::size_t i = 0; i < n; ++i)
      w[stage_derivatives + i] = select(follows_step, w[end_derivative() + i], w[stage_derivatives + i]);
    attempt(rhs, w);
    Expr is_sound = literal(1, follows_step);
    for (std::size_t i = 0; i < n; ++i) is_sound = is_sound * is_end_derivative_foreseen(w, i);
    return is_sound;
  }

  std::size_t end_derivative() const { return stage_derivatives + n * tableau.stages; }

  /// In tolerances. The estimate is of a lower order than the interpolant, and on smooth problems is mostly 1 to 10.
  static constexpr double max_dense_error = 50;

  const ButcherTableau& tableau;
  const Rhs& equations;
  std::size_t tracked_radius = layout.take();  ///< given to an attempt that is not traced
  std::size_t stage_derivatives = layout.take(n * tableau.c.size()), last_stage = layout.take(n);
  std::size_t squared_dense_error = layout.take();
  std::size_t dense = layout.take(n * (2 + tableau.dense.size())), scratch = layout.take_scratch(n);
};

/// Gathers evidence that it is stability that keeps an explicit method's steps short, in two independent ways: from an
/// estimate of the largest eigenvalue, and from the curvature of the solution. Restarts do not erase it.
class StiffnessDetector {
 public:
  template <class Work>
  void after_step(const EmbeddedScheme& scheme, const Work& work, double step_length, StepSizeController& sizer) {
    ++steps_;
    if (evidence_ == 0 && suspicion_ == 0 && (steps_ & (steps_ < 32 ? 3U : 15U)) != 0) return;
    const double fraction_of_limit =
        std::abs(step_length) * scheme.spectral_radius(work) / scheme.tableau.stability_limit;
    evidence_ = std::clamp(evidence_ + (fraction_of_limit > 0.5 ? 1 : -2), 0, 2 * enough);
    // At the very limit the ends of a step are still accurate, but the interpolant is not.
    if (evidence_ > 1) sizer.cap(0.7 * std::abs(step_length) / fraction_of_limit);
    if (suspicion_ == 0 && steps_ % 8 != 0) return;
    if (sizer.is_held_near(std::abs(step_length))) {
      suspicion_ = std::clamp(suspicion_ + (scheme.is_short(work) ? 2 : -2), 0, 2 * enough);
    } else if (steps_ % 4 == 0) {
      suspicion_ = std::max(suspicion_ - 1, 0);
    }
  }

  bool is_convinced() const { return evidence_ >= enough; }
  /// Enough to try a stiff method, but not to tell the user.
  bool suspects() const { return suspicion_ >= enough; }

 private:
  static constexpr int enough = 20;

  int evidence_ = 0;
  int suspicion_ = 0;
  std::uint64_t steps_ = 0;
};

}  // namespace simrun::ode
