#pragma once

#include "results.hpp"
#include "scenario.hpp"
#include "tape.hpp"

namespace reference {

struct Solution {
  Results results;
  bool has_exact_ties = false;  // some switch that jumps was exactly on its bound
};

// One naive run. A step is halved wherever a switch may change within it, down to 1e-10 s. Throws Unsettled.
// `steps_per_second` is `grid_per_second` times a power of 2.
Solution integrate(const Scenario& scenario, int steps_per_second, Perturbation perturbation);

}  // namespace reference
