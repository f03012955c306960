#include <fmt/core.h>

#include <algorithm>
#include <numbers>
#include <span>

#include "core/text.hpp"
#include "models/nbody/common/placement/hierarchical_hash_grid.hpp"
#include "models/nbody/common/placement/initial_bodies.hpp"
#include "models/nbody/common/placement/lattice.hpp"
#include "models/nbody/common/placement/random_packing.hpp"

namespace simrun::models {
namespace {

using Placement = Group::Placement;

/// Bodies that overlap by less than this fraction of their size are touching: their positions were rounded.
constexpr double touching = 1e-9;
constexpr std::size_t trial_patience = 200;
/// The fractions of space that equal balls can fill in 1, 2 and 3 dimensions: at best, and in disorder.
constexpr std::array densest_packing{1.0, 0.90690, 0.74049};
constexpr std::array densest_disorder{1.0, 0.84, 0.64};

double volume_of(double radius, std::size_t dimensions) {
  const std::array factors{2.0, std::numbers::pi * radius, 4 * std::numbers::pi * radius * radius / 3};
  return factors[dimensions - 1] * radius;
}

class Placer {
 public:
  Placer(const World& world, InitialBodies& initial_bodies, const std::vector<ConfigNode>& entries)
      : world_(world),
        initial_bodies_(initial_bodies),
        entries_(entries),
        is_hard_(world.hardness == Hardness::hard),
        finder_(world) {}

  void place() {
    DiagnosticList diagnostics;
    const auto for_groups = [&](const auto& is_wanted, void (Placer::*action)(const Group&, const ConfigNode&)) {
      for (std::size_t g = 0; g < entries_.size(); ++g) {
        const Group& group = initial_bodies_.groups[g];
        if (group.count > 0 && is_wanted(group.placement))
          diagnostics.attempt([&] { (this->*action)(group, entries_[g]); });
      }
      diagnostics.throw_if_any();
    };
    for_groups([](Placement) { return true; }, &Placer::check_size);
    for_groups([](Placement how) { return how >= Placement::random; }, &Placer::check_room);
    for_groups([](Placement how) { return how == Placement::given; }, &Placer::check_given);
    for_groups([](Placement how) { return how > Placement::random; }, &Placer::place_on_lattice);
    if (const auto stuck = draw_positions(world_, initial_bodies_.groups, initial_bodies_.trial_key, trial_patience,
                                          initial_bodies_.states)) {
      entries_[*stuck]["position"].fail(
          "gives no free place for every body: too many draws are outside the box, or overlap a wall or another body; "
          "widen the distribution, or lower the count or the radius");
    }
    if (pack_randomly(world_, initial_bodies_.groups, initial_bodies_.trial_key, trial_patience,
                      initial_bodies_.states))
      return;
    const auto max = std::ranges::max_element(initial_bodies_.groups, {}, [&](const Group& group) {
      return group.placement == Placement::random ? packing_of(group) : -1;
    });
    refuse_disorder(*max, entries_[static_cast<std::size_t>(max - initial_bodies_.groups.begin())]);
  }

 private:
  std::span<const Body> bodies_of(const Group& group) const { return {&world_.bodies[group.first], group.count}; }
  double largest_radius(const Group& group) const {
    return std::ranges::max(bodies_of(group), {}, &Body::radius).radius;
  }

  double packing_of(const Group& group) const {
    double fraction = 0;
    for (std::size_t id = group.first; id < group.end(); ++id)
      fraction += volume_of(world_.bodies[id].radius, world_.dimensions);
    for (std::size_t k = 0; fraction > 0 && k < world_.dimensions; ++k)
      fraction /= std::max(group.region.length(k), 2 * largest_radius(group));
    return fraction;
  }

  void check_size(const Group& group, const ConfigNode& entry) {
    if (!is_hard_ && group.placement < Placement::random) return;
    const double diameter = 2 * largest_radius(group);
    for (std::size_t k = 0; k < world_.dimensions; ++k) {
      if (diameter <= world_.box.length(k) * (1 + touching)) continue;
      entry["radius"].fail(fmt::format("a body {} across does not fit in the box, which is {} along {}",
                                       rounded_text(diameter), rounded_text(world_.box.length(k)), "xyz"[k]));
    }
  }

  [[noreturn]] void refuse_disorder(const Group& group, const ConfigNode& entry) const {
    entry["count"].fail(fmt::format(
        "found no way to fit {} bodies at random without overlap, where they fill {}% of the space; lower the count or "
        "the radius, give them more room, or use \"lattice\": \"{}\"",
        group.count, rounded_text(100 * packing_of(group), 3),
        std::array{"square", "hex", "fcc"}[world_.dimensions - 1]));
  }

  void check_room(const Group& group, const ConfigNode& entry) {
    const double packing = packing_of(group);
    const bool are_equal = std::ranges::min(bodies_of(group), {}, &Body::radius).radius == largest_radius(group);
    const double max = are_equal ? densest_packing[world_.dimensions - 1] : 1;
    if (packing > max * (1 + touching)) {
      entry["count"].fail(fmt::format(
          "{} bodies do not fit: they would fill {}% of the {}, and no packing fills more than {}%; lower the count or "
          "the radius, or give them more room",
          group.count, rounded_text(100 * packing, 4), entry["region"] ? "region" : "box", rounded_text(100 * max, 3)));
    }
    // A few may fall into order by chance, but trying with many would take long.
    const bool is_hopeless = are_equal && group.count > 200 && packing > densest_disorder[world_.dimensions - 1];
    if (group.placement == Placement::random && is_hopeless) refuse_disorder(group, entry);
  }

  std::optional<std::size_t> first_overlap(const Vec3& centre, double radius) {
    std::optional<std::size_t> found;
    for (const std::size_t other : finder_.overlapping(centre, radius)) {
      const double distance = norm(world_.box.nearest_image(finder_.centre(other) - centre));
      if (distance < (1 - touching) * (radius + finder_.radius(other))) found = std::min(other, found.value_or(other));
    }
    return found;
  }

  void check_inside(std::size_t id, const ConfigNode& entry) const {
    const double radius = is_hard_ ? world_.bodies[id].radius : 0;
    for (std::size_t k = 0; k < world_.dimensions; ++k) {
      const double x = initial_bodies_.states[id].position[k];
      const double low = world_.box.min[k] + radius;
      const double high = world_.box.max[k] - radius;
      const double slack = touching * radius + 4 * epsilon * std::abs(x);
      if (!world_.box.has_walls(k) || (x >= low - slack && x <= high + slack)) continue;
      entry.fail(fmt::format("body {} is outside the box: its {} is {}, and{} must be from {} to {}", id, "xyz"[k],
                             rounded_text(x), radius > 0 ? " with a radius of " + rounded_text(radius) : "",
                             rounded_text(low), rounded_text(high)));
    }
  }

  void check_clear_of_walls(std::size_t id, const ConfigNode& entry) const {
    const Body& body = world_.bodies[id];
    const Vec3& position = initial_bodies_.states[id].position;
    const Obstacle* wall = body.fixed ? nullptr : world_.obstacle_at(position, body.radius);
    if (wall == nullptr) return;
    const double distance = wall->separation(position).distance;
    entry.fail(fmt::format("body {} starts inside model.walls[{}]: {}", id, wall->index,
                           distance < 0
                               ? "it is behind the plane; move it, or reverse the normal"
                               : fmt::format("its centre is {} from the wall, and its radius is {}; move one of them",
                                             rounded_text(distance), rounded_text(body.radius))));
  }

  void check_given(const Group& group, const ConfigNode& entry) {
    const ConfigNode source = entry["file"] ? entry["file"] : entry["position"];
    for (std::size_t id = group.first; id < group.end(); ++id) {
      Vec3& position = initial_bodies_.states[id].position;
      position = world_.box.wrapped(position);
      check_inside(id, source);
      check_clear_of_walls(id, source);
      const double radius = world_.bodies[id].radius;
      if (const auto other = is_hard_ ? first_overlap(position, radius) : std::nullopt) {
        const double distance = norm(world_.box.nearest_image(initial_bodies_.states[*other].position - position));
        source.fail(fmt::format("body {} overlaps {}: their centres are {} apart, and their radii add up to {}", id,
                                world_.name_of(*other), rounded_text(distance, 10),
                                rounded_text(radius + world_.bodies[*other].radius, 10)));
      }
      finder_.insert(id, initial_bodies_.states[id].position);
    }
  }

  /// Sites that walls or other bodies cover are left out, and made up for by a finer lattice.
  void place_on_lattice(const Group& group, const ConfigNode& entry) {
    const double radius = largest_radius(group);
    std::vector<Vec3> sites;
    for (std::size_t wanted = group.count; sites.size() < group.count;) {
      const Lattice lattice(group, world_.dimensions, radius, wanted);
      const bool has_room = lattice.spacing() >= 2 * radius * (1 - touching) && lattice.spacing() > 0;
      if (!has_room || wanted > 20 * group.count + 1000) {
        entry["count"].fail(fmt::format(
            "{} bodies of radius {} do not fit on a {} lattice here without overlap; lower the count or the radius, or "
            "give them more room",
            group.count, rounded_text(radius), entry["lattice"].text()));
      }
      sites = lattice.sites();
      wanted = sites.size();
      std::erase_if(sites, [&](const Vec3& site) {
        return first_overlap(site, radius) || world_.obstacle_at(world_.box.wrapped(site), radius) != nullptr;
      });
      wanted += std::max(group.count - std::min(group.count, sites.size()), wanted / 50);
    }
    for (std::size_t id = group.first; id < group.end(); ++id) {
      initial_bodies_.states[id].position = world_.box.wrapped(sites[id - group.first]);
      check_inside(id, entry["region"]);
      finder_.insert(id, initial_bodies_.states[id].position);
    }
  }

  const World& world_;
  InitialBodies& initial_bodies_;
  const std::vector<ConfigNode>& entries_;
  bool is_hard_;
  HierarchicalHashGrid finder_;
};

}  // namespace

void place_bodies(const World& world, InitialBodies& initial_bodies, const std::vector<ConfigNode>& entries) {
  Placer(world, initial_bodies, entries).place();
}

}  // namespace simrun::models
