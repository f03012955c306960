#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include <span>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::study {

/// What one point gives: the objective, and then each constraint, which holds if it is not above 0.
struct Trial {
  std::vector<double> values;    ///< none if the trial failed
  std::vector<double> slopes{};  ///< of each of them by each variable, if they were asked for
};

/// Something to minimise over the unit cube.
struct Problem {
  std::size_t size = 0;
  /// For each constraint, true if it is one side of a band with no width, which no point could keep to exactly.
  std::vector<bool> is_equality;
  bool has_slopes = false;
  std::size_t most_trials = 0;
  std::function<Trial(std::span<const double> x, bool with_slopes)> evaluate;
  /// Told when the point last evaluated is the best so far that keeps to the constraints.
  std::function<void(double objective)> on_better;
};

enum class Verdict : std::uint8_t { converged, not_converged, infeasible, all_failed };

/// Looks for a local minimum from one start: by SLSQP with slopes, and otherwise by COBYLA or, with no constraints,
/// Subplex. It has converged only if no small step is better.
Verdict minimize(const Problem& problem, std::vector<double> start);

}  // namespace simrun::study
