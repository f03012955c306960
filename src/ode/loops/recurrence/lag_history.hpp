#pragma once

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "ode/loops/loop_system.hpp"

namespace simrun::ode {

/// What the lags of a recurrence look back to. It is linear, so it serves values, their changes and their adjoints.
///
/// `values` has the states, and after them the places of the earlier values. Before n = 0, all is as `fill` first finds
/// it.
class LagHistory {
 public:
  explicit LagHistory(const LoopSystem& system) : copies_(&system.earlier) {
    for (const LoopSystem::EarlierValues& copy : *copies_) {
      Ring& ring = rings_[copy.source];
      ring.before.resize(copy.size);
      ring.length = std::max(ring.length, static_cast<std::size_t>(copy.lag));
    }
  }

  /// Writes the earlier values that step n reads. All the steps before it must have been kept.
  void fill(std::size_t n, double* values) {
    for (const LoopSystem::EarlierValues& copy : *copies_) {
      if (n == 0) std::copy_n(values + copy.source, copy.size, rings_.at(copy.source).before.begin());
      for_each_read(copy, n, values, [](double& earlier, const double& source) { earlier = source; });
    }
  }

  void keep(std::size_t n, const double* values) {
    for (auto& [source, ring] : rings_) std::copy_n(values + source, ring.before.size(), ring.at(n));
  }

  /// The transpose of `fill`. It leaves 0 in the places of the earlier values.
  void fill_transposed(std::size_t n, double* adjoints) {
    for (const auto& copy : std::views::reverse(*copies_)) {
      for_each_read(copy, n, adjoints, [](double& earlier, double& source) { source += std::exchange(earlier, 0); });
      std::vector<double>& before = rings_.at(copy.source).before;
      for (std::size_t i = 0; n == 0 && i < before.size(); ++i)
        adjoints[copy.source + i] += std::exchange(before[i], 0);
    }
  }

  void keep_transposed(std::size_t n, double* adjoints) {
    for (auto& [source, ring] : rings_) {
      double* const kept = ring.at(n);
      for (std::size_t i = 0; i < ring.before.size(); ++i) adjoints[source + i] += std::exchange(kept[i], 0);
    }
  }

 private:
  /// The values of one array at the last `length` steps. It grows with the steps.
  struct Ring {
    double* at(std::size_t n) {
      while (n % length >= steps.size()) steps.emplace_back(before.size());
      return steps[n % length].data();
    }

    std::vector<double> before;
    std::size_t length = 0;
    std::vector<std::vector<double>> steps;
  };

  template <class Visit>
  void for_each_read(const LoopSystem::EarlierValues& copy, std::size_t n, double* values, const Visit& visit) {
    Ring& ring = rings_.at(copy.source);
    const auto row_at = [&](double lag) {
      const auto steps = static_cast<std::size_t>(lag);
      return n < steps ? ring.before.data() : ring.at(n - steps);
    };
    double* const out = values + copy.start;
    if (copy.lags.empty()) {
      double* const row = row_at(copy.lag);
      for (std::size_t k = 0; k < copy.size; ++k) visit(out[k], row[k]);
    }
    for (std::size_t k = 0; k < copy.lags.size(); ++k) {
      if (copy.lags[k] > 0) visit(out[k], row_at(copy.lags[k])[copy.elements[k]]);
    }
  }

  const std::vector<LoopSystem::EarlierValues>* copies_;
  std::map<std::size_t, Ring> rings_;  ///< by the array's first address
};

}  // namespace simrun::ode
