#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "sim/model.hpp"

namespace simrun::sim {

/// How the runs of one model can share SIMD lanes.
struct LanePlan {
  /// Why they cannot, as a constant text; empty if `run_interleaved` serves them.
  std::string_view obstacle{};
  /// `run_in_lanes` does too: the equations are smooth, the method is explicit, events can only end a run, and there
  /// are no measures.
  bool takes_whole_runs = false;
  /// The fewest runs that make good use of the lanes.
  std::size_t grain = 1;
};

LanePlan plan_lanes(const Model& model);

struct LaneResults {
  std::vector<double> results;  ///< those of the output schema, for each run in turn
  std::vector<bool> is_done;    ///< the others must be run in another way
  Stats stats;
};

/// Takes whole runs of such a model through the lanes, with `count` sets of parameters and no `Solver`. It makes none
/// unless they agree in their `RunTimeSettings`. `poll` is called now and then, and may throw.
LaneResults run_in_lanes(const Model& model, std::span<const double> parameters, std::size_t count,
                         const std::function<void()>& poll);

}  // namespace simrun::sim
