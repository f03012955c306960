#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::observe {

/// Points joined by straight lines. The times never fall; a repeated one is a jump. A value may be NaN, for none.
struct Polyline {
  std::vector<double> times;
  std::vector<double> values;
};

/// Where a run and its baseline differ.
struct Mismatch {
  double time = 0;
  double found = 0;
  double expected = 0;
  double gap = 0;  ///< what is left of their difference after the best shift in time
};

/// Infinite if only one is NaN.
double gap_between(double a, double b);

/// The first and worst mismatches above a tolerance.
class MismatchTracker {
 public:
  explicit MismatchTracker(double tolerance) : tolerance_(tolerance) {}

  void consider(const Mismatch& mismatch);

  std::optional<Mismatch> first;
  std::optional<Mismatch> worst;

 private:
  double tolerance_;
};

/// Compares each point of either curve with the nearest value that the other takes within `time_slack` of it.
/// Points further than that beyond the other's ends are passed over.
void compare_curves(const Polyline& found, const Polyline& expected, double time_slack, MismatchTracker& mismatches);

}  // namespace simrun::observe
