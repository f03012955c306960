#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include <span>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::study {

/// The objective f(x), then each constraint g(x), which is satisfied if g(x) <= 0.
struct Trial {
  std::vector<double> values;      ///< none if the trial failed
  std::vector<double> jacobian{};  ///< d values / d x, row-major, if it was asked for
};

/// A constrained minimisation problem on the unit cube.
struct Problem {
  std::size_t size = 0;
  /// For each constraint, true if it is one side of a band with no width, which no point could keep to exactly.
  std::vector<bool> is_equality;
  bool has_gradient = false;
  std::size_t max_trials = 0;
  std::function<Trial(std::span<const double> x, bool with_gradient)> evaluate;
  /// Called when the point last evaluated is the best feasible one so far.
  std::function<void(double objective)> on_better;
};

enum class Verdict : std::uint8_t { converged, not_converged, infeasible, all_failed };

/// Looks for a local minimum from one start: by SLSQP, on differences if there are constraints but no gradients, and
/// otherwise by Subplex. It has converged only if no small step is better. Both methods evaluate in every iteration, so
/// `max_trials` bounds the work; NLopt's COBYLA does not, and can loop for ever.
Verdict minimize(const Problem& problem, std::vector<double> start);

}  // namespace simrun::study
