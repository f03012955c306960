#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::study {

/// The requested outputs of a run, or nothing if it failed.
using Outputs = std::optional<std::vector<double>>;
/// The outputs at x + steps * h.
using PerturbedRun = std::function<Outputs(double)>;

/// Flags the outputs with a kink, a jump or an infinite derivative. There the second difference is large beside the
/// first, and does not grow a hundredfold with ten times the step, as it does for a smooth function.
std::vector<bool> find_nonsmooth(const std::vector<double>& middle, const Outputs& below, const Outputs& above,
                                 const PerturbedRun& shifted);

}  // namespace simrun::study
