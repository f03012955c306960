#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::study {

/// The wanted numbers of a run, or nothing if it failed.
using Outputs = std::optional<std::vector<double>>;
/// The readout some steps to one side.
using PerturbedRun = std::function<Outputs(double)>;

/// Which outputs have a kink, a jump or an infinite slope. Such a one bends far more between two small steps to either
/// side than its slope explains, and ten times the steps do not bend it a hundred times as much, as they would a curve.
std::vector<bool> find_kinks(const std::vector<double>& middle, const Outputs& below, const Outputs& above,
                             const PerturbedRun& shifted);

}  // namespace simrun::study
