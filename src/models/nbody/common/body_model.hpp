#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "models/nbody/common/body_integrator.hpp"

namespace simrun::models {

/// What sets one model of many bodies apart from another.
struct BodyModelSpec {
  /// Called for each run, on any thread. The world and all that `RunSetup` refers to outlive the motion. Warnings go
  /// to the setup's report, and the rows of the event log to its sink.
  std::function<std::unique_ptr<BodyIntegrator>(const World&, const std::vector<BodyState>& start, const RunSetup&)>
      start;
  std::vector<OutputVariable> results{};  ///< for `BodyIntegrator::results`
  std::vector<OutputVariable> columns{};  ///< for `BodyIntegrator::own_column`
  std::vector<ColumnInfo> event_log{{"t"}, {"event"}};
  bool has_fixed_steps = false;  ///< so the table has every step, unless `output` says otherwise
  std::vector<std::pair<std::uint32_t, std::uint32_t>> drawn_pairs{};  ///< pairs of bodies that pictures join by a line
};

/// Adds the table, the measures and the `final` results.
std::unique_ptr<Model> build_body_model(BuildContext& reader, const ConfigNode& scenario,
                                        std::shared_ptr<const World> world, BodyModelSpec spec);

/// A column or result whose dimension is known.
inline OutputVariable named(std::string name, const Dimension& dimension) {
  return {std::move(name), {.dimension = dimension, .has_units = true}};
}

}  // namespace simrun::models
