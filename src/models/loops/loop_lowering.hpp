#pragma once

#include "ode/loops/loop_system.hpp"

namespace simrun::models::loops {

/// The switches whose crossings a run is to locate. The others are evaluated as they come.
struct Locating {
  bool conditions = false;  ///< all those of events
  bool jumps = false;
  bool corners = false;  ///< abs, min and max
  bool zero_bounds = false;
  /// A state below 0 is only put back after the step. An implicit step has no solution if its derivative jumps at 0.
  bool only_projects = false;
};

/// True if each element's derivative reads only the same element of other arrays, and single values.
bool has_separate_elements(const LoopSystem& system);

/// Completes the planned loops of differential equations: gives the derived arrays their memory, freezes the switches,
/// bounds the nonnegative states, and adds the further terms of the noise. Throws `Unsupported`.
/// Returns true if a corner that was to be located cannot be, because it reads a long sum or a delayed value.
bool lower_loops(LoopSystem& system, const Locating& locating, bool is_milstein);

}  // namespace simrun::models::loops
