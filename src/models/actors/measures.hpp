#pragma once

#include <memory>
#include <span>
#include <vector>

#include "models/actors/scene.hpp"
#include "sim/trajectory.hpp"

namespace simrun::models::actors {

/// The user's measures of a scene's columns. Cubics are fitted to the columns, and passed to the accumulators that
/// integrated models use.
class SceneMeasures {
 public:
  /// `schema` has the scene's columns.
  SceneMeasures(BuildContext& reader, const ConfigNode& measures, const OutputSchema& schema);

  const std::vector<Measure>& all() const { return measures_; }
  std::size_t state_count() const { return columns_.size(); }

  /// Passes the whole scene to `measures`. `breaks` has, in order, the times between the start and the end at which a
  /// column may jump.
  void pass(const Scene& scene, std::span<const double> breaks, MeasureSet& measures) const;
  /// The measured columns at a time. The view points into `state`.
  StateView at(SceneEvaluator& evaluator, double time, std::vector<double>& state) const;

 private:
  std::vector<Measure> measures_;
  std::vector<std::size_t> columns_;  ///< those that they read, which are their states
  std::vector<double> tolerances_;    ///< of the fit to each
  std::shared_ptr<Graph> graph_;
  ExprContext view_;
};

}  // namespace simrun::models::actors
