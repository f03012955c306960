#pragma once

#include <vector>

#include "models/constraints/constraint_builder.hpp"

/// The keys `unknowns`, `constraints` and `initial` of a model.
namespace simrun::models {

FieldSchemas constraint_keys();

/// Adds the unknowns as states and columns. Call it before any expression is read.
void read_unknowns(BuildContext& reader, const ConfigNode& section, GraphModelBuilder& model,
                   ConstraintBuilder& constraints);
/// `has_derivative` says for which states one is written.
void read_constraints(BuildContext& reader, const ConfigNode& section, const std::vector<bool>& has_derivative,
                      GraphModelBuilder& model, ConstraintBuilder& constraints);

}  // namespace simrun::models
