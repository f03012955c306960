#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "core/math/simd.hpp"
#include "core/sorted_set.hpp"
#include "core/statistics/compensated_sum.hpp"
#include "core/text.hpp"
#include "models/nbody/particles/chunks.hpp"
#include "models/nbody/particles/forces/force.hpp"
#include "models/nbody/particles/packed_neighbour_lists.hpp"

namespace simrun::models::particles {
namespace {

using Ends = std::pair<std::uint32_t, std::uint32_t>;

struct SpringSet {
  std::vector<Ends> pairs;
  double within = 0;  ///< in place of `pairs`
  double stiffness = 0;
  double damping = 0;
  std::optional<double> length;
};

std::vector<Ends> pairs_within(double distance, const World& world, const std::vector<BodyState>& start) {
  const std::vector<double> state = flattened(start, world.dimensions);
  const double reach = distance * (1 + 1e-9);  // so that the spacing of a lattice can be given as it is
  CellList sites(world.box, world.dimensions, {});
  PackedNeighbourLists lists;
  if (!sites.arrange(std::span(state).first(state.size() / 2), reach)) return {};
  lists.build(sites, reach, false);
  std::vector<Ends> pairs;
  for (std::size_t k = 0; k < start.size(); ++k) {
    const std::uint32_t a = sites.owner(sites.member(k));
    for (const std::uint32_t site : lists.of(k)) {
      if (site < sites.size() && a < sites.owner(site)) pairs.emplace_back(a, sites.owner(site));
    }
  }
  sort_and_drop_repeats(pairs);
  return pairs;
}

/// Each spring's force is worked out once, on any thread, and then they are handed to the bodies in order.
class Springs final : public Force {
 public:
  Springs(const SpringSet& set, const ForceSetup& setup) : stiffness_(set.stiffness), damping_(set.damping) {
    for (const auto& [a, b] : set.within > 0 ? pairs_within(set.within, setup.world, setup.start) : set.pairs) {
      const Vec3 apart = setup.start[a].position - setup.start[b].position;
      const Vec3 image = setup.world.box.nearest_image(apart) - apart;
      springs_.push_back({a, b, set.length.value_or(norm(apart + image)), image});
    }
    pair_forces_.resize(springs_.size() + lane_count);
  }

  void add_to(const Configuration& at, double* forces) override {
    for_each_chunk(springs_.size(), light_chunk, [&](const Chunk& chunk) {
      with_widest_lanes([&] {
        for (std::size_t s = chunk.first; s < chunk.end; s += lane_count) compute_four_forces(at, s);
      });
    });
    for (std::size_t s = 0; s < springs_.size(); ++s) {
      for (std::size_t axis = 0; axis < 3; ++axis) {
        if (axis >= at.dimensions) break;
        forces[springs_[s].a * at.dimensions + axis] += pair_forces_[s][axis];
        forces[springs_[s].b * at.dimensions + axis] -= pair_forces_[s][axis];
      }
    }
  }

  PotentialEnergy energy(const Configuration& at) override {
    CompensatedSum sum;
    for (const Spring& spring : springs_) {
      const double stretch = norm(spring.apart(at)) - spring.length;
      sum.add(stiffness_ / 2 * stretch * stretch);
    }
    return {sum.value()};
  }

  void for_each_interaction(const Configuration& at, const PairVisitor& visit) override {
    for (const Spring& spring : springs_) {
      const Vec3 apart = spring.apart(at);
      const double slack = spring.length > 0 ? spring.length / norm(apart) : 0;
      visit({spring.a, spring.b, apart, {stiffness_ * (slack - 1), -stiffness_, damping_}});
    }
  }

 private:
  struct Spring {
    std::uint32_t a;
    std::uint32_t b;
    double length;
    Vec3 image;  ///< across a periodic box, it keeps to the image that was nearest at the start

    Vec3 apart(const Configuration& at) const { return at.position(a) - at.position(b) + image; }
  };

  void compute_four_forces(const Configuration& at, std::size_t first) {
    std::array<const Spring*, lane_count> four{};
    for (std::size_t lane = 0; lane < lane_count; ++lane)
      four[lane] = &springs_[std::min(first + lane, springs_.size() - 1)];
    std::array<Double4, 3> apart{};
    Double4 parting{};
    for (std::size_t axis = 0; axis < at.dimensions; ++axis) {
      const auto difference = [&](const double* values, const Spring* s) {
        return values[s->a * at.dimensions + axis] - values[s->b * at.dimensions + axis];
      };
      apart[axis] = gather(four, [&](const Spring* s) { return difference(at.positions.data(), s) + s->image[axis]; });
      if (damping_ != 0)
        parting += apart[axis] * gather(four, [&](const Spring* s) { return difference(at.velocities, s); });
    }
    const Double4 length = gather(four, [](const Spring* s) { return s->length; });
    const Double4 r = square_root(apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2]);
    // A spring of no length has no force when its ends meet, so it needs no direction there.
    const Double4 radial_force = only_where(r + length != 0, (stiffness_ * (length - r) - damping_ * parting / r) / r);
    for (std::size_t lane = 0; lane < lane_count; ++lane)
      pair_forces_[first + lane] = radial_force[lane] * Vec3{{apart[0][lane], apart[1][lane], apart[2][lane]}};
  }

  double stiffness_;
  double damping_;
  std::vector<Spring> springs_;
  std::vector<Vec3> pair_forces_;  ///< on each spring's body a
};

std::vector<Ends> read_pairs(BuildContext& reader, const ConfigNode& list, const World& world) {
  const auto read_id = [&](const ConfigNode& entry) {
    const double id = reader.number(entry);
    if (id >= static_cast<double>(world.bodies.size())) {
      entry.fail(fmt::format("there is no body {}; they are counted from 0, and the last is {}", exact_text(id),
                             world.bodies.size() - 1));
    }
    return static_cast<std::uint32_t>(id);
  };
  std::vector<Ends> pairs;
  for (const ConfigNode& pair : list.items()) {
    const std::vector<ConfigNode> ends = pair.items();
    const std::uint32_t a = read_id(ends.at(0));
    const std::uint32_t b = read_id(ends.at(1));
    if (a == b) pair.fail(fmt::format("joins body {} to itself; a spring needs two bodies", a));
    pairs.emplace_back(a, b);
  }
  return pairs;
}

double read_within(BuildContext& reader, const ConfigNode& entry, const World& world) {
  const double within = reader.number(entry);
  for (std::size_t axis = 0; axis < world.dimensions; ++axis) {
    if (world.box.periodic[axis] && 2 * within > world.box.length(axis))
      entry.fail("is more than half of the periodic box; shorten it, or list the pairs");
  }
  return within;
}

}  // namespace

ForceSpec read_springs(BuildContext& reader, const ConfigNode& force, const World& world) {
  const auto set = std::make_shared<SpringSet>();
  set->stiffness = reader.number(force["stiffness"]);
  set->damping = reader.number(force["damping"]);
  if (force["length"]) set->length = reader.number(force["length"]);
  ForceSpec spec{.make = [set](const ForceSetup& setup) { return std::make_unique<Springs>(*set, setup); },
                 .is_damped = set->damping != 0};
  const ConfigNode pairs = force["pairs"];
  if (pairs.json().is(Json::Type::array)) {
    spec.drawn = set->pairs = read_pairs(reader, pairs, world);
    return spec;
  }
  set->within = read_within(reader, pairs["within"], world);
  spec.drawn = pairs_within(set->within, world, trial_start(world));
  if (spec.drawn.empty()) pairs["within"].fail("no two bodies start so near each other; lengthen it");
  return spec;
}

}  // namespace simrun::models::particles
