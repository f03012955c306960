#include "observe/baseline/mismatches.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "core/constants.hpp"

namespace simrun::observe {
namespace {

/// A sliding window on a curve. It only moves forward, so that a whole pass takes linear time however wide it is.
class TimeWindow {
 public:
  explicit TimeWindow(const Polyline& curve) : times_(curve.times), values_(curve.values) {}

  /// Of the values from `from` to `to`, the nearest to `value`. Nothing if the curve does not reach that interval.
  std::optional<double> nearest(double from, double to, double value) {
    move(from, to);
    if (begin_ == times_.size() || end_ == 0) return std::nullopt;
    if (std::isnan(value) && after_last_blank_ > begin_) return value;
    double low = lows_.empty() ? not_a_number : values_[lows_.front()];
    double high = highs_.empty() ? not_a_number : values_[highs_.front()];
    for (const double edge : {between(begin_, from), between(end_, to)}) {
      low = std::fmin(low, edge);
      high = std::fmax(high, edge);
    }
    return std::isnan(low) || std::isnan(value) ? low : std::clamp(value, low, high);
  }

 private:
  void move(double from, double to) {
    for (; end_ < times_.size() && times_[end_] <= to; ++end_) take(end_);
    while (begin_ < times_.size() && times_[begin_] < from) ++begin_;
    for (std::deque<std::size_t>* points : {&lows_, &highs_}) {
      while (!points->empty() && points->front() < begin_) points->pop_front();
    }
  }

  void take(std::size_t i) {
    if (std::isnan(values_[i])) {
      after_last_blank_ = i + 1;
      return;
    }
    while (!lows_.empty() && values_[lows_.back()] >= values_[i]) lows_.pop_back();
    while (!highs_.empty() && values_[highs_.back()] <= values_[i]) highs_.pop_back();
    lows_.push_back(i);
    highs_.push_back(i);
  }

  /// On the line that ends at point i, or NaN if there is none.
  double between(std::size_t i, double time) const {
    if (i == 0 || i == times_.size() || std::isnan(values_[i - 1] + values_[i])) return not_a_number;
    return std::lerp(values_[i - 1], values_[i], (time - times_[i - 1]) / (times_[i] - times_[i - 1]));
  }

  const std::vector<double>& times_;
  const std::vector<double>& values_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t after_last_blank_ = 0;
  std::deque<std::size_t> lows_;  ///< the points that no later one in the window is below
  std::deque<std::size_t> highs_;
};

/// Calls `visit` with each point's time and value, the other curve's value then, and the gap.
template <class Visit>
void visit_gaps(const Polyline& points, const Polyline& other, double time_slack, const Visit& visit) {
  TimeWindow around(other);
  TimeWindow instant(other);
  for (std::size_t i = 0; i < points.times.size(); ++i) {
    const double time = points.times[i];
    const double value = points.values[i];
    if (const auto nearest = around.nearest(time - time_slack, time + time_slack, value))
      visit(time, value, instant.nearest(time, time, value).value_or(*nearest), gap_between(value, *nearest));
  }
}

}  // namespace

double gap_between(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) == std::isnan(b) ? 0 : infinity;
  return std::abs(a - b);
}

void MismatchTracker::consider(const Mismatch& mismatch) {
  if (mismatch.gap <= tolerance_) return;
  if (!first || mismatch.time < first->time) first = mismatch;
  if (!worst || mismatch.gap > worst->gap) worst = mismatch;
}

void compare_curves(const Polyline& found, const Polyline& expected, double time_slack, MismatchTracker& mismatches) {
  visit_gaps(found, expected, time_slack,
             [&](double time, double own, double other, double gap) { mismatches.consider({time, own, other, gap}); });
  visit_gaps(expected, found, time_slack,
             [&](double time, double own, double other, double gap) { mismatches.consider({time, other, own, gap}); });
}

}  // namespace simrun::observe
