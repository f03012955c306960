#pragma once

#include <vector>

#include "models/nbody/common/placement/initial_bodies.hpp"

namespace simrun::models {

/// Puts the bodies of the groups that are placed at random where they overlap nothing. False if it finds no way.
/// It gives up once `patience` rounds of pushing them apart have gained little.
bool pack_randomly(const World& world, const std::vector<Group>& groups, RandomKey key, std::size_t patience,
                   std::vector<BodyState>& states);

}  // namespace simrun::models
