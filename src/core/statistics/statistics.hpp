#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "core/constants.hpp"

namespace simrun::core {

/// Percentiles of any number of values that are not negative, in bounded memory. A percentile is off by less than
/// 0.4% of itself (or 1e-12), and a value that occurs again and again comes back as it is.
class LogHistogram {
 public:
  static constexpr std::size_t buckets_per_octave = 256;
  static constexpr std::size_t octave_count = 128;
  static constexpr double min = 0x1p-40;  ///< smaller values count as 0, and have no bucket

  /// The exponent and the first bits of the fraction name a bucket.
  static std::size_t bucket_of(double value) {
    return (std::bit_cast<std::uint64_t>(std::min(value, 0x1p87)) - std::bit_cast<std::uint64_t>(min)) >> 44U;
  }

  void add(double value) {
    ++count_;
    if (value < min) return;
    const std::size_t key = bucket_of(value);
    std::vector<Bucket>& octave = octaves_[key / buckets_per_octave];
    if (octave.empty()) octave.resize(buckets_per_octave);
    Bucket& bucket = octave[key % buckets_per_octave];
    bucket.count += 1;
    bucket.sum += value;
  }

  /// The smallest value whose empirical distribution function is at least `probability`. NaN if there are none.
  double at(double probability) const;
  /// For a histogram: in turn a value, and how many of those that were added are about equal to it.
  std::vector<double> values_and_counts() const;

 private:
  struct Bucket {
    double count = 0;
    double sum = 0;
  };

  std::array<std::vector<Bucket>, octave_count> octaves_;
  std::uint64_t count_ = 0;
};

struct ConfidenceInterval {
  double value = not_a_number;
  double low = not_a_number;  ///< of a 95% confidence interval
  double high = not_a_number;
};

/// The ratio of two totals, each given for successive batches of one run, of which there are a power of two.
/// Neighbouring batches are merged while they are correlated, down to four.
ConfidenceInterval ratio_by_batch_means(std::vector<double> numerators, std::vector<double> denominators);

/// How many observations to drop from the start of a series as its transient, by the MSER-5 rule: at most half.
std::size_t transient_length(const std::vector<double>& series);

}  // namespace simrun::core
