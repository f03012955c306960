#pragma once

#include <functional>
#include <optional>
#include <vector>

namespace simrun::study {

/// The wanted numbers of a run, or nothing if it failed.
using Readout = std::optional<std::vector<double>>;
/// The readout some steps to one side.
using Shifted = std::function<Readout(double)>;

/// Which outputs have a kink, a jump or an infinite slope. Such a one bends far more between two small steps to either
/// side than its slope explains, and ten times the steps do not bend it a hundred times as much, as they would a curve.
std::vector<bool> find_kinks(const std::vector<double>& middle, const Readout& below, const Readout& above,
                             const Shifted& shifted);

}  // namespace simrun::study
