#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "linalg/sparse_lu.hpp"
#include "models/nbody/particles/forces/force.hpp"
#include "models/nbody/particles/forces/force_field.hpp"

namespace simrun::models::particles {

using BodyPairs = std::vector<std::pair<std::uint32_t, std::uint32_t>>;

/// The exact Jacobian of the equations of motion, with a block for each body and for each of some pairs.
class PairJacobian {
 public:
  PairJacobian(const World& world, const BodyPairs& pairs, bool reads_velocities);

  SparsePattern pattern() const;
  /// Writes the Jacobian of force-free motion.
  void clear(double* entries) const;
  /// Adds a pair's terms. False if the pattern has no block for it. `signs` are those of `ReflectingWalls::fold`, one
  /// for each coordinate, or none.
  bool add(const PairInteraction& interaction, const Configuration& at, std::span<const double> signs,
           double* entries) const;
  /// Adds the terms of `fields.force` on a body that moves.
  void add_field(std::size_t id, const ForceField::Values& values, std::span<const double> signs,
                 double* entries) const;

 private:
  using Block = std::array<Vec3, 3>;

  std::size_t row_length(std::size_t id) const { return (firsts_[id + 1] - firsts_[id]) * dimensions_ * parts_; }
  std::size_t first_entry(std::size_t id) const {
    return (world_.bodies.size() + firsts_[id] * dimensions_ * parts_) * dimensions_;
  }

  const World& world_;
  std::size_t dimensions_;
  std::size_t parts_;  ///< 2 if accelerations depend on velocities as well as on positions
  /// For each body that moves, itself and its neighbours that move, in order.
  std::vector<std::size_t> firsts_;
  std::vector<std::uint32_t> neighbours_;
};

}  // namespace simrun::models::particles
