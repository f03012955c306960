#pragma once

#include "models/loops/loop_planner.hpp"

namespace simrun::models::loops {

/// True if an entry is an expression with a sum written in it.
bool has_sum(const ConfigNode& entry);

/// How many terms the longest sum of states in a body has, with those of the sums inside it.
double longest_sum(LoopBodies& bodies, const LoopSystem& system, Expr body);

/// Makes `body` one of the system's totals, if it is a single value that sums many elements, and returns its number.
/// Between the steps of an integrator it must be a polynomial, so there it may be at most quadratic in the states.
std::optional<std::size_t> plan_total(LoopBodies& bodies, LoopPlanner& planner, LoopSystem& system, Expr body,
                                      const ConfigNode& entry, bool is_recurrence);

}  // namespace simrun::models::loops
