#include "core/time_grid.hpp"

namespace simrun::core {

TimeGrid::TimeGrid(double start, double step) : step_(step), origin_(start), stride_(step) {
  // Whole numbers below 2^53 and powers of ten up to 1e22 are exact, so their quotient is rounded only once.
  double scale = 1;
  for (int decimals = 0; decimals <= 22; ++decimals, scale *= 10) {
    const double origin = std::round(start * scale);
    const double stride = std::round(step * scale);
    if (std::abs(origin) > 4e15 || std::abs(stride) > 1e14) return;
    if (origin / scale == start && stride / scale == step) {
      origin_ = origin;
      stride_ = stride;
      scale_ = scale;
      return;
    }
  }
}

double TimeGrid::tick_at_or_before(double time) const {
  if (std::isinf(time)) return infinity;
  const double nearest = std::round((time - at(0)) / step_);
  return (at(nearest) - time) * step_ <= 0 || same_instant(time, at(nearest)) ? nearest : nearest - 1;
}

}  // namespace simrun::core
