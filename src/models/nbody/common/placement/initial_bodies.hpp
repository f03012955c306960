#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/random/distribution.hpp"
#include "models/nbody/common/world.hpp"

namespace simrun::models {

constexpr double max_bodies = 1e7;

/// The bodies that one entry of `bodies` makes.
struct Group {
  enum class Placement : std::uint8_t { given, drawn, random, square, hex, fcc };

  std::string path;
  std::size_t first = 0;  ///< id
  std::size_t count = 0;
  Placement placement = Placement::given;
  Box region{};  ///< periodic only along an axis of which it holds a whole period
  std::vector<std::optional<Distribution>> velocities{};  ///< of each component, where it is drawn
  std::optional<double> kT{};
  std::vector<std::optional<Distribution>> positions{};  ///< of each component, where it is drawn
  std::optional<Distribution> mass{};
  std::string name{};
  std::string colour{};  ///< as CSS writes it

  std::size_t end() const { return first + count; }
};

struct InitialBodies {
  std::vector<Group> groups;
  /// All that is not random. Bodies that are placed at random are where `trial_key` puts them.
  std::vector<BodyState> states;
  RandomKey trial_key;

  const Group& group_of(std::size_t id) const { return *(std::ranges::upper_bound(groups, id, {}, &Group::first) - 1); }
  bool has_names() const {
    return std::ranges::any_of(groups, [](const Group& group) { return !group.name.empty(); });
  }
};

/// The declaration of `bodies`.
FieldSchema bodies_field();
/// The entries of `bodies`, which may be one entry in place of a list.
std::vector<ConfigNode> group_entries(const ConfigNode& bodies);
/// Adds an entry's bodies to a world that has its box. If the world has no dimensions yet, a file gives it some.
void read_group(BuildContext& reader, const ConfigNode& entry, World& world, InitialBodies& initial_bodies);
/// A vector, which must have as many components as the world has dimensions.
Vec3 read_vec3(BuildContext& reader, const ConfigNode& entry, std::size_t dimensions);

/// Checks the given positions and finds the others. `entries` are those of the groups.
void place_bodies(const World& world, InitialBodies& initial_bodies, const std::vector<ConfigNode>& entries);

}  // namespace simrun::models
