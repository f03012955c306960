#include "models/nbody/common/placement/random_packing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "core/stop_check.hpp"
#include "models/nbody/common/placement/hierarchical_hash_grid.hpp"

namespace simrun::models {
namespace {

/// Drops bodies in one by one, the largest first. That alone jams at a loose packing, so those that find no gap are
/// left overlapping, and then all are pushed apart.
class Scatter {
 public:
  Scatter(const World& world, const std::vector<Group>& groups, RandomKey key, std::vector<BodyState>& states)
      : world_(world),
        states_(states),
        finder_(world),
        stream_(key, "bodies.position"),
        regions_(states.size()),
        is_unsettled_(states.size()) {
    for (const Group& group : groups) {
      for (std::size_t id = group.first; id < group.end(); ++id) {
        if (group.placement != Group::Placement::random) {
          finder_.insert(id, states[id].position);
          continue;
        }
        regions_[id] = &group.region;
        loose_.push_back(id);
      }
    }
    std::ranges::stable_sort(loose_, std::greater{}, [&](std::size_t id) { return world.bodies[id].radius; });
  }

  bool run(std::size_t patience) {
    for (const std::size_t id : loose_) drop(id);
    double best = infinity;
    for (std::size_t idle = 0; idle < patience; ++idle) {
      const double overlap = push_all_apart();
      if (overlap == 0) return true;
      if (overlap < 0.9 * best) {
        best = overlap;
        idle = 0;
      }
    }
    return false;
  }

 private:
  /// Where a body's centre may be: the whole body is in its region if that is wide enough, and always within the walls.
  std::pair<double, double> range(std::size_t id, std::size_t axis) const {
    const Box& region = *regions_[id];
    const double radius = world_.bodies[id].radius;
    const double margin = region.periodic[axis] ? 0 : std::min(radius, region.length(axis) / 2);
    const auto within_walls = [&](double x) {
      if (!world_.box.has_walls(axis)) return x;
      return std::max(std::min(x, world_.box.max[axis] - radius), world_.box.min[axis] + radius);
    };
    return {within_walls(region.min[axis] + margin), within_walls(region.max[axis] - margin)};
  }

  bool is_in_wall(std::size_t id) const {
    return world_.obstacle_at(states_[id].position, world_.bodies[id].radius) != nullptr;
  }

  void scatter(std::size_t id) {
    for (std::size_t axis = 0; axis < world_.dimensions; ++axis) {
      const auto [low, high] = range(id, axis);
      states_[id].position[axis] = world_.box.wrapped(low + (high - low) * stream_.uniform(), axis);
    }
  }

  void drop(std::size_t id) {
    constexpr int tries = 20;
    check_for_stop();
    bool is_blocked = true;
    for (int k = 0; k < tries && is_blocked; ++k) {
      scatter(id);
      for (int again = 0; again < 1000 && is_in_wall(id); ++again) scatter(id);
      is_blocked = is_in_wall(id) || !finder_.overlapping(states_[id].position, finder_.radius(id)).empty();
    }
    is_unsettled_[id] = is_blocked;
    finder_.insert(id, states_[id].position);
  }

  void shift(std::size_t id, const Vec3& by) {
    for (std::size_t axis = 0; axis < world_.dimensions; ++axis) {
      const auto [low, high] = range(id, axis);
      double& x = states_[id].position[axis];
      x += by[axis];
      x = world_.box.wrapped(regions_[id]->periodic[axis] ? x : std::max(std::min(x, high), low), axis);
    }
    is_unsettled_[id] = true;
    finder_.remove(id);
    finder_.insert(id, states_[id].position);
  }

  /// Overshoots, which ends the overlaps in far fewer rounds, and jiggles, which frees bodies that are in line.
  double push_apart(std::size_t id, std::size_t other) {
    const Vec3 apart = world_.box.nearest_image(states_[other].position - states_[id].position);
    const double reach = world_.bodies[id].radius + world_.bodies[other].radius;
    const double distance = norm(apart);
    const double overlap = std::max(reach - distance, 0.0) + 1e-4 * reach;
    Vec3 push = distance > 0 ? (0.9 * overlap / distance) * apart : Vec3{};
    for (std::size_t axis = 0; axis < world_.dimensions; ++axis)
      push[axis] += 0.2 * overlap * (stream_.uniform() - 0.5);
    if (regions_[other] != nullptr) shift(other, push);
    shift(id, (regions_[other] != nullptr ? -1 : -2) * push);
    return overlap;
  }

  double push_all_apart() {
    double total = 0;

    for (const std::size_t id : loose_) {
      if (!is_unsettled_[id]) continue;
      is_unsettled_[id] = false;
      if (const Obstacle* wall = world_.obstacle_at(states_[id].position, world_.bodies[id].radius)) {
        const auto [distance, normal] = wall->separation(states_[id].position);
        const double depth = 1.001 * wall->reach(world_.bodies[id].radius) - distance;
        shift(id, depth * normal);
        total += depth;
      }
      check_for_stop();
      for (const std::size_t other : finder_.overlapping(states_[id].position, finder_.radius(id))) {
        if (other != id) total += push_apart(id, other);
      }
    }
    return total;
  }

  const World& world_;
  std::vector<BodyState>& states_;
  HierarchicalHashGrid finder_;
  RandomStream stream_;
  std::vector<const Box*> regions_;  ///< null for a body that stays where it is
  std::vector<std::size_t> loose_;
  std::vector<bool> is_unsettled_;
};

bool is_in_box(const World& world, const Vec3& position, double radius) {
  for (std::size_t k = 0; k < world.dimensions; ++k) {
    if (world.box.has_walls(k) && (position[k] < world.box.min[k] + radius || position[k] > world.box.max[k] - radius))
      return false;
  }
  return true;
}

}  // namespace

std::optional<std::size_t> draw_positions(const World& world, const std::vector<Group>& groups, RandomKey key,
                                          std::size_t patience, std::vector<BodyState>& states) {
  if (std::ranges::count(groups, Group::Placement::drawn, &Group::placement) == 0) return std::nullopt;
  HierarchicalHashGrid finder(world);
  for (const Group& group : groups) {
    if (group.placement == Group::Placement::drawn || group.placement == Group::Placement::random) continue;
    for (std::size_t id = group.first; id < group.end(); ++id) finder.insert(id, states[id].position);
  }
  const auto draw = [&](const Group& group, std::size_t id, RandomStream& stream) {
    Vec3& position = states[id].position;
    for (std::size_t k = 0; k < world.dimensions; ++k) {
      if (const auto& distribution = group.positions[k]) position[k] = distribution->sample(stream);
    }
    position = world.box.wrapped(position);
    const double radius = world.bodies[id].radius;
    return is_in_box(world, position, radius) && world.obstacle_at(position, radius) == nullptr &&
           finder.overlapping(position, radius).empty();
  };
  for (std::size_t g = 0; g < groups.size(); ++g) {
    if (groups[g].placement != Group::Placement::drawn) continue;
    RandomStream stream(key, fmt::format("bodies[{}].position", g));
    for (std::size_t id = groups[g].first; id < groups[g].end(); ++id) {
      for (std::size_t tries = 0; !draw(groups[g], id, stream); ++tries) {
        if (tries == 100 * patience) return g;
      }
      finder.insert(id, states[id].position);
    }
  }
  return std::nullopt;
}

bool pack_randomly(const World& world, const std::vector<Group>& groups, RandomKey key, std::size_t patience,
                   std::vector<BodyState>& states) {
  if (std::ranges::count(groups, Group::Placement::random, &Group::placement) == 0) return true;
  return Scatter(world, groups, key, states).run(patience);
}

}  // namespace simrun::models
