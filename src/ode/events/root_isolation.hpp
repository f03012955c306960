#pragma once

#include <optional>

#include "ode/events/guard_along_step.hpp"

namespace simrun::ode {

struct Root {
  double theta = 0;    ///< a fraction of the step
  double heading = 0;  ///< 1 through the top, -1 through the bottom, 0 by a jump, or to or from NaN
  /// The guard has come to the edge at the very end of the search, and may or may not go on through it.
  bool touch = false;
};

/// Root isolation: the least u between two fractions of the step at which g(u) leaves `band`.
///
///   isolate(I):  none, if the interval bound g(I) lies in the band;
///                else, if g is resolved on I, with a Chebyshev proxy p whose error e is tiny wherever g may have a
///                cusp:
///                  the root in the first gap of p's points that leaves the band, if p is monotone;
///                  none, if p(I) ± e lies in the band;
///                else isolate(first half of I), then isolate(second half).
///
/// An affine g that is monotone needs only its ends. So the whole segment is covered, and not only some points of it.
/// An excursion no larger than `slack` plus rounding is no root. A band of NaN stands for where g has no value.
std::optional<Root> first_crossing(GuardAlongStep& curve, Interval band, double slack, double from, double to,
                                   SubdivisionBudget& effort);

}  // namespace simrun::ode
