#pragma once

#include <memory>
#include <vector>

#include "run/model.hpp"

namespace simrun {

/// The declaration of a scenario's `plots`.
Field plots_field();

/// The model's gallery, with the figures that the scenario asks for in place of its own. Null if it asks for none.
std::shared_ptr<const plot::Gallery> read_plots(Reader& reader, const Entry& scenario, const Model& model,
                                                const std::vector<Named>& results);

}  // namespace simrun
