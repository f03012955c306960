#pragma once

#include "models/actors/measures.hpp"
#include "run/table_plan.hpp"

namespace simrun::actors {

/// A scene, with what the scenario asks to be told of it.
struct SceneModel final : Model {
  /// Reads the scenario's `measure` and `output`.
  SceneModel(Reader& reader, const Entry& scenario, Scene given);

  const Outline& outline() const override { return shape; }
  std::unique_ptr<Run> start(const RunSetup& setup) const override;
  void illustrate(plot::Gallery& gallery) const override;

  Scene scene;
  Outline shape;
  SceneMeasures measures;
  TablePlan table;
};

}  // namespace simrun::actors
