#pragma once

#include "sim/graph/sensitivity/differentiator.hpp"

namespace simrun::sim {

/// What `Differentiator::find` does for a scenario with an `analysis`, or nothing for another. Sets `obstacle` if one
/// of the results has no exact derivative.
std::function<Differentiator::Evaluation(const Differentiator::Request&)> analysis_differentiator(
    const CompiledScenario& compiled, const std::vector<std::size_t>& results, bool has_readings,
    const std::vector<Exprs>& handles, std::string& obstacle);

}  // namespace simrun::sim
