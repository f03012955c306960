#pragma once

#include "sim/model.hpp"

namespace simrun::models {

/// The declaration of `ranges`, which overrules the choice between loops and unrolling.
FieldSchema ranges_field();

/// An `equations` or `recurrence` model whose ranges stay loops. Null, with nothing recorded, for one that is to be
/// unrolled: because it is small, has something that loops do not take, or has an error, which unrolling describes
/// element by element.
std::unique_ptr<Model> read_looped_equations(BuildContext& reader, const ConfigNode& scenario);

}  // namespace simrun::models
