#pragma once

#include <optional>

#include "ode/events/guard_along_step.hpp"

namespace simrun::ode {

struct Root {
  double place = 0;    ///< a fraction of the step
  double heading = 0;  ///< 1 through the top, -1 through the bottom, 0 by a jump, or to or from NaN
  /// The curve has come to the edge at the very end of the search, and may or may not go on through it.
  bool touch = false;
};

/// The first place between two fractions of the step where a curve leaves `band`.
///
/// The whole stretch is covered, not only some points of it. A part is cleared by interval arithmetic or, if it is
/// tame, by the bounds of its sketch; otherwise it is halved. An excursion no larger than `slack` plus rounding is no
/// exit. A band of NaN stands for the places where the curve has no value.
std::optional<Root> first_crossing(GuardAlongStep& curve, Interval band, double slack, double from, double to,
                                   SubdivisionBudget& effort);

}  // namespace simrun::ode
