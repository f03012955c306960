#pragma once

#include <cmath>

#include "core/constants.hpp"

namespace simrun::core {

/// How many standard errors a 95% confidence interval reaches to each side, by Student's t.
double student_margin(double degrees_of_freedom);

/// The mean and the spread of a stream of values (Welford).
class RunningMoments {
 public:
  void add(double value) {
    const double deviation = value - mean_;
    mean_ += deviation / ++count_;
    squares_ += deviation * (value - mean_);
  }

  double count() const { return count_; }
  double mean() const { return count_ > 0 ? mean_ : not_a_number; }
  double sd() const { return count_ > 1 ? std::sqrt(squares_ / (count_ - 1)) : not_a_number; }
  double standard_error() const { return sd() / std::sqrt(count_); }
  /// Half the width of the mean's 95% confidence interval.
  double margin() const { return count_ > 1 ? student_margin(count_ - 1) * standard_error() : not_a_number; }

 private:
  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

}  // namespace simrun::core
