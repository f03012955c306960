#pragma once

#include <algorithm>
#include <cmath>

#include "core/namespaces.hpp"

namespace simrun::models::particles {

/// The size of a quantity, such as the kinetic energy, against which a drift is judged. A close encounter raises it
/// without bound for a moment, so its maximum alone would hide any drift.
class DriftScale {
 public:
  void add_sample(double time, double size) {
    if (has_samples_) {
      // The smaller end, because the peak of an encounter does not last until the next sample.
      integral_ += std::min(last_, size) * std::abs(time - last_time_);
      duration_ += std::abs(time - last_time_);
    } else {
      first_ = size;
    }
    has_samples_ = true;
    last_time_ = time;
    last_ = size;
    max_ = std::max(max_, size);
  }

  /// The larger of the first sample and the mean over time.
  double sustained() const { return std::max(first_, duration_ > 0 ? integral_ / duration_ : 0); }
  double typical() const { return std::max(sustained(), last_); }
  /// The largest sample, up to ten times what is typical.
  double capped_max() const { return typical() > 0 ? std::min(max_, 10 * typical()) : max_; }

 private:
  bool has_samples_ = false;
  double first_ = 0;
  double last_ = 0;
  double max_ = 0;
  double last_time_ = 0;
  double integral_ = 0;
  double duration_ = 0;
};

}  // namespace simrun::models::particles
