#pragma once

#include <vector>

#include "models/actors/scene.hpp"

namespace simrun::models::actors {

struct MetricSample {
  double time = not_a_number;
  double value = not_a_number;
};

/// What an analysis finds over a whole run.
struct AnalysisResult {
  MetricSample lowest;  ///< each at the first time that it is reached
  MetricSample highest;
  std::vector<double> changes;        ///< its condition holds from the first to the second, from the third, and so on
  std::vector<MetricSample> closest;  ///< each approach, if it is a length
};

/// Searches the motion itself, so the findings do not depend on any step.
AnalysisResult survey(const Scene& scene, const Analysis& analysis);

}  // namespace simrun::models::actors
