#pragma once

#include <algorithm>
#include <cmath>

#include "core/constants.hpp"

namespace simrun::core {

/// True if two times differ by no more than a few roundings.
inline bool same_instant(double a, double b) {
  return std::abs(a - b) <= 8 * epsilon * std::min(std::abs(a), std::abs(b)) || a == b;
}

/// True if a row asked for at `wanted` belongs to the instant `found`, which may have been located by iteration.
inline bool same_output_time(double wanted, double found) {
  return std::abs(wanted - found) <= 32 * epsilon * std::abs(found);
}

/// The interval of time that a run covers. `stop` is infinite where only the model can end the run.
struct TimeSpan {
  double start = 0;
  double stop = infinity;

  double direction() const { return stop < start ? -1 : 1; }
  /// True if the run reaches `a` before `b`.
  bool before(double a, double b) const { return stop < start ? a > b : a < b; }
  double earlier(double a, double b) const { return before(b, a) ? b : a; }
  /// A time that the run never reaches.
  double never() const { return direction() * infinity; }
};

}  // namespace simrun::core
