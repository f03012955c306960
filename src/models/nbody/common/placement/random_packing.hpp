#pragma once

#include <optional>
#include <vector>

#include "models/nbody/common/placement/initial_bodies.hpp"

namespace simrun::models {

/// Draws the positions that have distributions, each again and again until it is in the box and overlaps nothing. Gives
/// the index of a group in which one found no such place in 100*`patience` draws.
std::optional<std::size_t> draw_positions(const World& world, const std::vector<Group>& groups, RandomKey key,
                                          std::size_t patience, std::vector<BodyState>& states);

/// Puts the bodies of the groups that are placed at random where they overlap nothing. False if it finds no way.
/// It gives up once `patience` rounds of pushing them apart have gained little.
bool pack_randomly(const World& world, const std::vector<Group>& groups, RandomKey key, std::size_t patience,
                   std::vector<BodyState>& states);

}  // namespace simrun::models
