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

/// Finds an analysis's extremes and crossings on the closed-form motion, so they do not depend on any step.
AnalysisResult search_analysis(const Scene& scene, const PairAnalysis& analysis);

}  // namespace simrun::models::actors
