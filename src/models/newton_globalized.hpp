#pragma once

#include "sim/graph/process.hpp"

namespace simrun::models {

/// Finds a root as a steady state of x' = equations, or of x' = -equations. Each step is an iterate on the way to it.
ProcessMaker globalized_newton(System system, const Exprs& equations);

}  // namespace simrun::models
