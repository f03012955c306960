#pragma once

#include <functional>
#include <span>
#include <vector>

#include "sim/model.hpp"

namespace simrun::sim {

/// The fewest runs that make good use of the SIMD lanes.
constexpr std::size_t lane_grain = 32;

struct LaneResults {
  std::vector<double> results;  ///< those of the output schema, for each run in turn
  std::vector<bool> is_done;    ///< the others must be run alone
  Stats stats;
};

/// True for small, smooth equations under an explicit Runge-Kutta method, whose only results are their final values.
/// False if SIMRUN_NO_LANES is set.
bool suits_lanes(const Model& model);

/// Runs such a model with `count` sets of parameters. `poll` is called now and then, and may throw.
LaneResults run_in_lanes(const Model& model, std::span<const double> parameters, std::size_t count,
                         const std::function<void()>& poll);

}  // namespace simrun::sim
