#pragma once

#include <memory>
#include <optional>

#include "models/analysis/descriptor_system.hpp"
#include "observe/output_spec.hpp"
#include "sim/analysis.hpp"
#include "sim/graph/graph_model_builder.hpp"

namespace simrun::models {

/// The steady state of a model, its eigenvalues, and perhaps its frequency response.
struct AnalysisModel final : Analysis {
  struct Sweep {
    std::size_t output = 0;  ///< among the equations' outputs
    double from = 0;
    double to = 0;
    std::size_t count = 0;
    std::string title{};
  };

  explicit AnalysisModel(std::unique_ptr<DescriptorSystem> system) : equations(std::move(system)) {}

  const OutputSchema& output_schema() const override { return schema; }
  std::unique_ptr<Run> start(const RunSetup& setup) const override;
  void declare_figures(plot::FigureSet& figure_set) const override;
  std::size_t differentiable_count() const override { return output_count; }
  std::optional<std::vector<RealVector>> sensitivities(std::span<const double> parameters,
                                                       const std::vector<RealVector>& directions) const override;

  /// Its outputs are the first results: the model's columns, then the measures.
  std::unique_ptr<DescriptorSystem> equations;
  std::size_t column_count = 0;
  std::size_t output_count = 0;
  std::size_t eigenvalue_count = 0;
  std::optional<Sweep> sweep;
  OutputSchema schema;
  OutputSpec table;
};

/// Reads the scenario's `analysis`, its measures and its `output`. Throws `InputError` or `TextError`.
std::unique_ptr<Model> read_analysis(BuildContext& reader, const ConfigNode& scenario, GraphModelBuilder& builder,
                                     const ImplicitEquations& implicit);

}  // namespace simrun::models
