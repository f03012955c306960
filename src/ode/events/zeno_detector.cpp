#include "ode/events/zeno_detector.hpp"

#include <algorithm>
#include <cmath>

#include "core/constants.hpp"

namespace simrun::ode {

void ZenoDetector::note(double time, std::span<const double> state) {
  if (count_ > 0 && time == time_) {
    ++stalls_;
    ++count_;
    return;
  }
  const double gap = std::abs(time - time_);
  const double ratio = gap / gap_;
  const bool shrinks = count_ > 1 && ratio < 1;
  steady_shrinks_ = shrinks && std::abs(ratio - ratio_) < 0.2 * ratio ? steady_shrinks_ + 1 : 0;
  stalls_ = count_ > 0 && gap <= 64 * epsilon * std::abs(time) ? stalls_ + 1 : 0;
  if (!shrinks) {
    first_gap_ = gap;
    run_start_ = time_;
  }
  ++count_;
  time_ = time;
  gap_ = gap;
  ratio_ = ratio;
  if (!(gap < 0.999 * first_gap_)) return;  // only firings that draw closer are extrapolated
  std::ranges::rotate(states_, states_.end() - 1);
  states_[0].assign(state.begin(), state.end());
}

std::optional<double> ZenoDetector::limit() const {
  // Gaps of a millionth mean heights of 1e-12, below which a floor that is not at 0 is lost in rounding.
  if (count_ < 4 || steady_shrinks_ < 2 || gap_ > 1e-6 * first_gap_) return std::nullopt;
  const double rest = gap_ * ratio_ / (1 - ratio_);
  if (rest > 1e-4 * std::abs(time_ - run_start_)) return std::nullopt;
  return time_ + std::copysign(rest, time_ - run_start_);
}

void ZenoDetector::extrapolate(std::span<double> state) const {
  for (std::size_t i = 0; i < state.size(); ++i) {
    const double change = states_[0][i] - states_[1][i];
    const double ratio = change / (states_[1][i] - states_[2][i]);
    if (std::abs(ratio) < (1 + ratio_) / 2) state[i] += change * ratio / (1 - ratio);
  }
}

}  // namespace simrun::ode
