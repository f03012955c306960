#include "core/statistics/batched_percentiles.hpp"

#include <numeric>

namespace simrun::core {

double BatchedPercentiles::margin_from(std::size_t bucket, const std::vector<double>& sizes) const {
  std::vector<double> counts(batch_count);
  for (std::size_t octave = bucket / width; octave < octaves_.size(); ++octave) {
    const std::size_t skipped = octave == bucket / width ? bucket % width : 0;
    for (std::size_t batch = 0; batch < batch_count && !octaves_[octave].empty(); ++batch) {
      const std::uint32_t* row = &octaves_[octave][batch * width];
      if (sizes[batch] > 0)
        counts[batch] += static_cast<double>(std::accumulate(row + skipped, row + width, std::uint64_t{0}));
    }
  }
  const ConfidenceInterval fraction = ratio_by_batch_means(counts, sizes);
  return fraction.high - fraction.value;
}

ConfidenceInterval BatchedPercentiles::at(double probability, const std::vector<double>& sizes) const {
  ConfidenceInterval interval{histogram_.at(probability)};
  if (!(interval.value >= 0)) return interval;
  // Many values may equal the percentile, so each end has the margin of the fraction on its own side of them.
  const bool is_zero = interval.value < LogHistogram::min;
  const std::size_t bucket = is_zero ? 0 : LogHistogram::bucket_of(interval.value);
  const double low = probability - margin_from(bucket, sizes);
  const double high = probability + margin_from(is_zero ? 0 : bucket + 1, sizes);
  // With so few values that none need exceed the percentile, the sample does not bound it.
  if (std::accumulate(sizes.begin(), sizes.end(), 0.0) * (1 - probability) < 1) return interval;
  if (low > 0) interval.low = histogram_.at(low);
  if (high < 1) interval.high = histogram_.at(high);
  return interval;
}

}  // namespace simrun::core
