#pragma once

#include <algorithm>
#include <cmath>

#include "core/constants.hpp"

namespace simrun::ode {

/// Judges the iteration inside a fixed-step method, which has no tolerance and so goes on until rounding stops it.
class NewtonConvergenceTest {
 public:
  /// Notes that a value of about `size` was corrected by `change` in this round.
  void note(double change, double size) {
    change = std::abs(change);
    if (change != 0) relative_ = change > relative_ * size || std::isnan(change) ? change / size : relative_;
    change_ = std::max(change_, change);
    size_ = std::max(size_, size);
  }

  /// Ends a round. True if the corrections are roundings, or are tiny and have stopped shrinking.
  bool settled() {
    const bool stalled = std::isfinite(relative_) && change_ <= 1e-11 * size_ && change_ >= 0.9 * last_change_;
    const bool done = relative_ <= 16 * epsilon || stalled;
    last_change_ = change_;
    relative_ = change_ = size_ = 0;
    return done;
  }

 private:
  double relative_ = 0;
  double change_ = 0;
  double size_ = 0;
  double last_change_ = infinity;
};

}  // namespace simrun::ode
