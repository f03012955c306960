#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sim/model.hpp"

namespace simrun::sim {

/// A model that a scenario's `analysis` puts in place of the run in time.
class Analysis : public Model {
 public:
  /// The first so many results have exact derivatives.
  virtual std::size_t differentiable_count() const = 0;
  /// Those derivatives, for each of some rates of the graph's parameters. Nothing where there are none.
  virtual std::optional<std::vector<std::vector<double>>> sensitivities(
      std::span<const double> parameters, const std::vector<std::vector<double>>& directions) const = 0;
};

/// The declaration of a scenario's `analysis`.
FieldSchema analysis_field();

/// Gives the input of a frequency response a handle, even if it is written as an expression.
void prepare_analysis(BuildContext& reader, const ConfigNode& scenario);
/// Fails if the scenario has an `analysis` that its model has not taken up.
void check_analysis(const ConfigNode& scenario, const Model& model);

/// The rates of a graph's parameters when those of `handles` move as one.
std::vector<double> direction_of(const Exprs& handles, std::size_t parameter_count);

}  // namespace simrun::sim
