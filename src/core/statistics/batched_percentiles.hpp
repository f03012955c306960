#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/statistics/statistics.hpp"

namespace simrun::core {

/// Percentiles of a correlated series with confidence intervals, in bounded memory, by Woodruff's method.
///
/// With F the empirical distribution function and q = F^-1(p), the fraction of the values that exceed q is a mean, so
/// batch means give it a margin m. The interval for q is then from F^-1(p - m) to F^-1(p + m).
class BatchedPercentiles {
 public:
  static constexpr std::size_t batch_count = 32;

  void add(double value, std::size_t batch) {
    histogram_.add(value);
    if (value < LogHistogram::min) return;
    const std::size_t bucket = LogHistogram::bucket_of(value);
    std::vector<std::uint32_t>& octave = octaves_[bucket / width];
    if (octave.empty()) octave.resize(batch_count * width);
    ++octave[batch * width + bucket % width];
  }

  /// `sizes` has the number of values in each batch. An end that lies beyond all the values is NaN.
  ConfidenceInterval at(double probability, const std::vector<double>& sizes) const;
  const LogHistogram& histogram() const { return histogram_; }

 private:
  static constexpr std::size_t width = LogHistogram::buckets_per_octave;

  /// The margin of the fraction of the values that are in this bucket or a later one.
  double margin_from(std::size_t bucket, const std::vector<double>& sizes) const;

  LogHistogram histogram_;
  std::array<std::vector<std::uint32_t>, LogHistogram::octave_count> octaves_;  ///< the counts of each batch in turn
};

}  // namespace simrun::core
