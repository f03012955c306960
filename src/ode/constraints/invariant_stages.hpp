#pragma once

#include <vector>

#include "ode/constraints/constraints.hpp"

namespace simrun::ode {

/// Chooses the states that are moved to meet the invariants that index reduction leaves.
///
/// Where an equation M x' = f has a finite right side, a jump d of the states has M d = 0: a capacitor keeps its charge
/// when its source steps. As many of those conditions are kept as leave the invariants a solution. The rest have an
/// impulse on the right, and the states that they would hold move as little as may be.
struct InvariantStaging {
  /// `levels` have names and residuals. Those that were differentiated most come first, so that positions are not moved
  /// to suit velocities.
  std::vector<Constraints::Stage> stages_for(const std::vector<Constraints::Stage>& levels) const;

  std::vector<bool> is_movable;
  std::vector<bool> is_guess;
  std::vector<Constraints::Weights> continuous;  ///< the rows of M
};

}  // namespace simrun::ode
