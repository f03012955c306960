#pragma once

#include "models/actors/measures.hpp"
#include "observe/output_spec.hpp"
#include "sim/model.hpp"

namespace simrun::models::actors {

/// A scene, with what the scenario asks to be told of it.
struct SceneModel final : Model {
  /// Reads the scenario's `measure` and `output`.
  SceneModel(BuildContext& reader, const ConfigNode& scenario, Scene given);

  const OutputSchema& output_schema() const override { return schema; }
  std::unique_ptr<Run> start(const RunSetup& setup) const override;
  void declare_figures(plot::FigureSet& figure_set) const override;

  Scene scene;
  OutputSchema schema;
  SceneMeasures measures;
  OutputSpec table;
  OutputSpec trace;  ///< without its times
};

}  // namespace simrun::models::actors
