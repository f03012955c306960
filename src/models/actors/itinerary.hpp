#pragma once

#include <vector>

#include "models/actors/route.hpp"
#include "scenario/reader.hpp"

namespace simrun::actors {

/// The declaration of the list of actors.
Field actors_field();

/// Works out when each actor is where. One with a fault keeps its name, and has no legs.
std::vector<Actor> read_actors(Reader& reader, const Entry& list, Frame frame, const TimeSpan& span);

}  // namespace simrun::actors
