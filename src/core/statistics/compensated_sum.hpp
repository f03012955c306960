#pragma once

#include <cmath>

#include "core/namespaces.hpp"

namespace simrun::core {

/// A running sum whose rounding does not grow with the number of terms (Neumaier).
class CompensatedSum {
 public:
  CompensatedSum() = default;
  CompensatedSum(double rounded_sum, double correction) : sum_(rounded_sum), lost_(correction) {}

  void add(double term) {
    const double next = sum_ + term;
    lost_ += std::abs(sum_) >= std::abs(term) ? (sum_ - next) + term : (term - next) + sum_;
    sum_ = next;
  }

  double value() const { return sum_ + lost_; }
  double rounded_sum() const { return sum_; }
  double correction() const { return lost_; }

 private:
  double sum_ = 0;
  double lost_ = 0;
};

}  // namespace simrun::core
