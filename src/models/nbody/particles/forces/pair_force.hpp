#pragma once

#include <algorithm>
#include <vector>

#include "core/statistics/compensated_sum.hpp"
#include "models/nbody/particles/chunks.hpp"
#include "models/nbody/particles/verlet_list.hpp"

namespace simrun::models::particles {

/// A force between every two bodies in range. `Law` has:
///
///   Double4 force_over_r(const Pairs&, const Configuration&)     the same bits from both ends, and 0 out of range
///   Double4 energy(const Pairs&)                                 continuous, and 0 out of range
///   Double4 jump(const Pairs&)                                   see `PotentialEnergy`
///   PairForceTerms force_terms(double r, const Body&, const Body&)
///
/// In place of the first, it may have `Vec3 force_on(k, const VerletList&)`. If it has
/// `Double4 prepare(squared)`, the first gets the result as `Pairs::prepared`.
/// Each chunk of bodies has a copy of the law, so it may keep working memory.
template <class Law>
class PairForce : public Force {
 public:
  PairForce(const World& world, const Cutoff& range, const Law& law, ForceRanges force_ranges = {})
      : world_(world),
        neighbours_(world, range),
        laws_(chunk_count(world.bodies.size(), neighbours_.chunk_size()), law),
        energies_(laws_.size()),
        force_ranges_(std::move(force_ranges)) {}

  void add_to(const Configuration& at, double* forces) override {
    if (!neighbours_.update(at)) {
      std::fill_n(forces, at.positions.size(), not_a_number);
      return;
    }
    for_each_chunk(neighbours_.body_count(), neighbours_.chunk_size(), [&](const Chunk& chunk) {
      with_widest_lanes([&] {
        Law& law = laws_[chunk.index];
        for (std::size_t k = chunk.first; k < chunk.end; ++k) {
          double* const total = forces + neighbours_.id_of(k) * at.dimensions;
          __builtin_prefetch(total);
          const Vec3 force = force_on(k, law, at);
          for (std::size_t axis = 0; axis < 3; ++axis) {
            if (axis < at.dimensions) total[axis] += force[axis];
          }
        }
      });
    });
  }

  PotentialEnergy energy(const Configuration& at) override {
    if (!neighbours_.update(at)) return {not_a_number};
    for_each_chunk(neighbours_.body_count(), neighbours_.chunk_size(), [&](const Chunk& chunk) {
      with_widest_lanes([&] {
        Law& law = laws_[chunk.index];
        CompensatedSum continuous;
        CompensatedSum jumps;
        for (std::size_t k = chunk.first; k < chunk.end; ++k) {
          Double4 energy{};
          Double4 jump{};
          neighbours_.for_each_four(k, [&](const Pairs& pairs) {
            energy += law.energy(pairs);
            jump += law.jump(pairs);
          });
          continuous.add(sum_of(energy));
          jumps.add(sum_of(jump));
        }
        energies_[chunk.index] = {continuous.value(), jumps.value()};
      });
    });
    CompensatedSum continuous;
    CompensatedSum jumps;
    for (const PotentialEnergy& part : energies_) {
      continuous.add(part.continuous);
      jumps.add(part.jumps);
    }
    return {continuous.value() / 2, jumps.value() / 2};
  }

  void for_each_interaction(const Configuration& at, const PairVisitor& visit) override {
    if (!neighbours_.update(at)) return;
    neighbours_.for_each_pair([&](std::uint32_t a, std::uint32_t b, const Vec3& apart) {
      visit({a, b, apart, laws_.front().force_terms(norm(apart), world_.bodies[a], world_.bodies[b])});
    });
  }

  void add_ranges(ForceRanges& force_ranges) const override {
    force_ranges.distances.insert(force_ranges.distances.end(), force_ranges_.distances.begin(),
                                  force_ranges_.distances.end());
    force_ranges.at_contact = force_ranges.at_contact || force_ranges_.at_contact;
    force_ranges.unknown_below = std::max(force_ranges.unknown_below, force_ranges_.unknown_below);
  }

 private:
  Vec3 force_on(std::size_t k, Law& law, const Configuration& at) const {
    if constexpr (requires { law.force_on(k, neighbours_); }) {
      return law.force_on(k, neighbours_);
    } else {
      Double4 x{};
      Double4 y{};
      Double4 z{};
      const auto prepare = [&](const Double4& squared, Double4& prepared) {
        if constexpr (requires { law.prepare(squared); }) {
          prepared = law.prepare(squared);
        } else {
          prepared = Double4{};
        }
      };
      neighbours_.for_each_four(k, prepare, [&](const Pairs& pairs) {
        const Double4 radial_force = law.force_over_r(pairs, at);
        x += radial_force * pairs.apart[0];
        y += radial_force * pairs.apart[1];
        z += radial_force * pairs.apart[2];
      });
      return {{sum_of(x), sum_of(y), sum_of(z)}};
    }
  }

  const World& world_;
  VerletList neighbours_;
  std::vector<Law> laws_;
  std::vector<PotentialEnergy> energies_;
  ForceRanges force_ranges_;
};

/// For a law whose potential is 0 at its cutoff, or that has none.
struct WithoutJump {
  [[gnu::always_inline]] static Double4 jump(const Pairs& /*pairs*/) { return Double4{}; }
};

}  // namespace simrun::models::particles
