#pragma once

#include <algorithm>
#include <cmath>

#include "core/math/elementary.hpp"
#include "core/random/random.hpp"
#include "expr/graph/math.hpp"

namespace simrun::ode {

/// Keeps a noisy state at or above 0. Clipping each step would add to the mean every time.
///
/// Noise that is still there at 0 is reflected, by Lepingle's scheme, which draws the lowest point within the step.
/// Noise that vanishes at 0 gets full truncation (Lord, Koekkoek and van Dijk): the scheme's own variable may be
/// negative, and the state is its positive part.
class ZeroBoundary {
 public:
  explicit ZeroBoundary(RandomStream stream) : stream_(stream) {}

  /// Where a step of length h ends, if without the boundary it would go from `from` to `to`.
  double end_of_step(double from, double to, double h, double drift, double g, double g_at_zero) {
    // Only a drift away from 0 has a deficit to make up. Otherwise the state is at rest there, or an event moved it.
    if (from > 0 || drift <= 0) deficit_ = 0;
    const double uniform = stream_.uniform();  // at every step, so that runs on one seed stay in step
    const double variance = g * g * h;
    if (reflection_margin(from, to, h, g) <= 0 && 2 * g_at_zero * g_at_zero >= g * g) {
      const double change = to - from;
      to = std::max(to, (change + std::sqrt(change * change - 2 * variance * elementary().log(1 - uniform))) / 2);
    }
    if (!std::isfinite(to)) return to;
    to -= deficit_;
    deficit_ = std::max(-to, 0.0);
    return std::max(to, 0.0);
  }

  /// 1 if a step is certain to end as it would without the boundary, or else 0.
  static Expr is_clear(Expr from, Expr to, Expr h, Expr g, Expr g_at_zero) {
    return (0 < from) * (0 < to) * max(0 < reflection_margin(from, to, h, g), 2 * g_at_zero * g_at_zero < g * g);
  }

  /// In place of `end_of_step`, for steps that are clear.
  void pass_clear_steps(std::size_t count) {
    for (std::size_t k = 0; k < count; ++k) stream_.uniform();
    if (count > 0) deficit_ = 0;
  }

 private:
  /// A Brownian bridge touches 0 with probability exp(-2*from*to/variance), which is negligible if this is positive.
  template <class Number>
  static Number reflection_margin(Number from, Number to, Number h, Number g) {
    return from * to - 20 * (g * g * h);
  }

  RandomStream stream_;
  double deficit_ = 0;  ///< how far the scheme's variable is below 0
};

}  // namespace simrun::ode
