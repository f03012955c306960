#pragma once

#include <map>
#include <vector>

#include "models/analysis/descriptor_system.hpp"

namespace simrun::models {

/// Weights w with w.F(v) = 0 for all v, so that w.G(v) never changes.
struct ConservedTotal {
  std::uint32_t row;  ///< which the total can replace: its weight is 1, and is 0 in the other totals
  std::map<std::uint32_t, double> weights;
};

/// The first point and two near it, at which to look for totals.
std::vector<RealVector> samples_about(const RealVector& point);

/// A basis of the weights that annul F and its Jacobian at each of the samples.
std::vector<ConservedTotal> find_conserved_totals(DescriptorEvaluator& equations,
                                                  const std::vector<RealVector>& samples);

}  // namespace simrun::models
