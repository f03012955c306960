#pragma once

#include "sim/graph/graph_model.hpp"
#include "sim/graph/sensitivity/differentiator.hpp"

namespace simrun::sim {

/// What `Differentiator::find` does for a model that runs as loops. Throws `sensitivity::NotDifferentiable`.
/// `probed` lists the model's results that `wanted` are made of, in order.
std::function<Differentiator::Evaluation(const Differentiator::Request&)> loop_differentiator(
    const CompiledScenario& compiled, const GraphModel& model, std::vector<std::size_t> wanted,
    std::vector<std::size_t> probed, const std::vector<Differentiator::Reading>& readings,
    const std::vector<Exprs>& handles, bool is_strict);

/// True if such a model has exact derivatives of all its results by any parameter, as far as it would when unrolled.
bool are_loops_differentiable(const GraphModel& model);

}  // namespace simrun::sim
