#include "core/statistics/quantile_sketch.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/constants.hpp"

namespace simrun::core {

void QuantileSketch::promote(std::size_t level) {
  if (level + 1 == levels_.size()) levels_.emplace_back();
  if (levels_[level + 1].values.size() == capacity_) promote(level + 1);
  std::vector<double>& values = levels_[level].values;
  std::vector<double>& above = levels_[level + 1].values;
  if (level == 0) std::ranges::sort(values);
  const auto had = static_cast<std::ptrdiff_t>(above.size());
  for (std::size_t i = levels_[level].keeps_odd ? 1 : 0; i < values.size(); i += 2) above.push_back(values[i]);
  std::ranges::inplace_merge(above, above.begin() + had);
  levels_[level].keeps_odd = !levels_[level].keeps_odd;
  values.clear();
}

std::vector<double> QuantileSketch::at(const std::vector<double>& probabilities) const {
  std::vector<std::pair<double, double>> ranked;  // a value, and its weight or then the count up to it
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    for (const double value : levels_[level].values)
      ranked.emplace_back(value, std::ldexp(1.0, static_cast<int>(level)));
  }
  std::ranges::sort(ranked);
  double count = 0;
  for (auto& [value, weight] : ranked) weight = count += weight;
  const auto of_rank = [&](double rank) {
    return std::ranges::upper_bound(ranked, rank, {}, &std::pair<double, double>::second)->first;
  };
  std::vector<double> found(probabilities.size(), not_a_number);
  for (std::size_t i = 0; count > 0 && i < probabilities.size(); ++i) {
    const double rank = probabilities[i] * (count - 1);
    found[i] = std::lerp(of_rank(std::floor(rank)), of_rank(std::ceil(rank)), rank - std::floor(rank));
  }
  return found;
}

}  // namespace simrun::core
