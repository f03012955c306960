#pragma once

#include <span>
#include <vector>

#include "ode/rhs.hpp"

namespace simrun::ode {

/// What the Jacobian at one point says of how fast each state responds, and of how large the others can make it.
class StateCoupling {
 public:
  StateCoupling(const System& system, const Rhs& rhs);

  /// No rate is taken to be below `min_rate`.
  void linearize(RhsEvaluator& rhs, double t, const double* state, double min_rate);
  /// The rate at which a state relaxes by itself, or oscillates with another. It does not depend on their units.
  double rate(std::size_t i) const { return rates_[i]; }
  /// Raises each scale to what the states that drive it can give it, but never above the scale at the head of the
  /// chain. `state` is the point that was linearized.
  void propagate(const double* state, std::span<double> scales);

 private:
  double entry(std::uint32_t row, std::uint32_t column) const;
  bool are_in_one_array(std::size_t i, std::size_t j) const;

  const System& system_;
  const SparsePattern& pattern_;
  std::vector<double> jacobian_;
  std::vector<double> rates_;
  std::vector<double> ceilings_;
};

}  // namespace simrun::ode
