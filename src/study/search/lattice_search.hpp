#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/constants.hpp"

namespace simrun::study {

/// How good a candidate is. The less is better: first by how far it is from feasible, then by its objective.
struct Score {
  auto operator<=>(const Score&) const = default;

  double violation = infinity;  ///< infinite if it failed
  double objective = infinity;
};

/// A value for each variable that takes only whole numbers.
using Candidate = std::vector<std::int64_t>;

struct LatticeProblem {
  double candidate_count() const;

  Candidate lower{};
  Candidate upper{};
  std::size_t max_candidates = 0;  ///< for each start
  /// It is given no candidate twice.
  std::function<std::vector<Score>(std::span<const Candidate>)> evaluate{};
};

struct LatticeVerdict {
  std::size_t tried = 0;
  bool is_exhaustive = false;
  /// No neighbour of the best candidate is better.
  bool has_converged = false;
};

/// Tries every candidate if there are no more than `max_candidates`. Otherwise it makes a pattern search from each
/// start: along the axes with a step that halves down to 1, and then by trading one variable against another.
LatticeVerdict search_lattice(const LatticeProblem& problem, std::span<const Candidate> starts);

}  // namespace simrun::study
