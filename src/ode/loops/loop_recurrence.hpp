#pragma once

#include <map>

#include "ode/loops/loop_totals.hpp"

namespace simrun::ode {

/// One run of a `LoopSystem` whose `derivatives` are the next values.
class LoopRecurrence {
 public:
  LoopRecurrence(const LoopSystem& system, std::span<const double> parameters, RandomKey key);
  LoopRecurrence(const LoopRecurrence&) = delete;
  LoopRecurrence& operator=(const LoopRecurrence&) = delete;

  /// Fails the run if a next value is not finite.
  void step();
  /// The states at the present step, then the earlier values and the random numbers that it reads.
  const std::vector<double>& values() const { return values_; }
  /// The same at the step before, until the next call of `step`.
  const std::vector<double>& previous_values() const { return next_; }
  std::span<const double> totals();

 private:
  /// The values of one array at the last `length` steps. It grows with the steps.
  struct Ring {
    std::size_t size = 0;
    std::size_t length = 0;
    std::vector<std::vector<double>> steps;
  };

  void draw();

  const LoopSystem& system_;
  LoopRhs updates_;
  Evaluator signals_;
  std::optional<LoopTotals> totals_;
  std::size_t n_ = 0;
  std::vector<double> values_;
  std::vector<double> next_;
  std::map<std::size_t, Ring> rings_;  ///< by the array's first address
  std::vector<std::vector<RandomStream>> streams_;
};

}  // namespace simrun::ode
