#pragma once

#include <vector>

#include "core/time_span.hpp"
#include "models/actors/routes/route.hpp"
#include "scenario/build_context.hpp"

namespace simrun::models::actors {

/// The declaration of the list of actors.
FieldSchema actors_field();

/// Reads the actors and builds their legs. An invalid one keeps its name, and has no legs.
std::vector<Actor> read_actors(BuildContext& reader, const ConfigNode& list, ReferenceFrame frame,
                               const TimeSpan& span);

}  // namespace simrun::models::actors
