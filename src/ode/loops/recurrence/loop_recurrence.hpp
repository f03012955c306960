#pragma once

#include "ode/loops/loop_reductions.hpp"
#include "ode/loops/recurrence/lag_history.hpp"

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
  void draw();

  const LoopSystem& system_;
  LoopRhs updates_;
  Evaluator signals_;
  std::optional<LoopReductions> totals_;
  std::size_t n_ = 0;
  std::vector<double> values_;
  std::vector<double> next_;
  LagHistory history_{system_};
  std::vector<std::vector<RandomStream>> streams_;
};

}  // namespace simrun::ode
