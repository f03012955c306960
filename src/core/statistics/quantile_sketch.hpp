#pragma once

#include <cstddef>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::core {

/// Quantiles of a stream of finite values, in memory that grows only as the logarithm of their count.
///
/// Up to `capacity` values they are exact. Beyond that, every other value of a full, sorted buffer goes up a level with
/// twice the weight, and the rank of a quantile is off by less than log2(count/capacity)/capacity of the count.
class QuantileSketch {
 public:
  /// `capacity` is even.
  explicit QuantileSketch(std::size_t capacity) : capacity_(capacity), levels_(1) {}

  void add(double value) {
    if (levels_.front().values.size() == capacity_) promote(0);
    levels_.front().values.push_back(value);
  }
  /// The quantile for each probability from 0 to 1, interpolated between ranks as R and numpy do. NaN if there are no
  /// values.
  std::vector<double> at(const std::vector<double>& probabilities) const;

 private:
  struct Level {
    std::vector<double> values;
    bool keeps_odd = false;  ///< in turns, so that the errors cancel
  };

  void promote(std::size_t level);

  std::size_t capacity_;
  std::vector<Level> levels_;
};

}  // namespace simrun::core
