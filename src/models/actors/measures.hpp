#pragma once

#include <memory>
#include <span>
#include <vector>

#include "models/actors/scene.hpp"
#include "sim/trajectory.hpp"

namespace simrun::models::actors {

/// The user's measures of a scene's columns. The meters that serve integrated models work them out, from cubics that
/// are fitted to those columns.
class SceneMeasures {
 public:
  /// `outline` has the scene's columns.
  SceneMeasures(BuildContext& reader, const ConfigNode& measures, const OutputSchema& outline);

  const std::vector<Measure>& all() const { return measures_; }
  std::size_t state_count() const { return columns_.size(); }

  /// Passes the whole scene to `measures`. `breaks` has, in order, the times between the start and the end at which a
  /// column may jump.
  void pass(const Scene& scene, std::span<const double> breaks, MeasureSet& measures) const;
  /// The snapshot points into `state`.
  StateView at(SceneEvaluator& stage, double time, std::vector<double>& state) const;

 private:
  std::vector<Measure> measures_;
  std::vector<std::size_t> columns_;  ///< those that they read, which are their states
  std::vector<double> tolerances_;    ///< of the fit to each
  std::shared_ptr<Graph> graph_;
  ExprContext view_;
};

}  // namespace simrun::models::actors
