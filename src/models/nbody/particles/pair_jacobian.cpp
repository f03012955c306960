#include "models/nbody/particles/pair_jacobian.hpp"

#include <algorithm>
#include <numeric>

#include "core/sorted_set.hpp"

namespace simrun::models::particles {
namespace {

using Block = std::array<Vec3, 3>;

/// The derivatives of the force on a by its position and by its velocity. With n the direction from b and w the
/// relative velocity, that force is (radial force - damping*n.w)*n.
std::array<Block, 2> derivatives_of(const PairInteraction& interaction, const Configuration& at) {
  const PairForceTerms& terms = interaction.terms;
  const double r = norm(interaction.apart);
  const double per_r = r > 0 ? 1 / r : 0;
  const Vec3 n = per_r * interaction.apart;
  const Vec3 w =
      interaction.b == PairInteraction::wall ? Vec3{} : at.velocity(interaction.a) - at.velocity(interaction.b);
  const double sideways = terms.force_over_r - terms.damping * dot(n, w) * per_r;
  const Vec3 turning = (terms.damping * per_r) * (w - dot(n, w) * n);
  std::array<Block, 2> blocks{};
  for (std::size_t i = 0; i < 3; ++i) {
    blocks[0][i] = n[i] * ((terms.force_derivative - sideways) * n - turning);
    blocks[0][i][i] += sideways;
    blocks[1][i] = (-terms.damping * n[i]) * n;
  }
  return blocks;
}

}  // namespace

PairJacobian::PairJacobian(const World& world, const BodyPairs& pairs, bool reads_velocities)
    : world_(world), dimensions_(world.dimensions), parts_(reads_velocities ? 2 : 1), firsts_(world.bodies.size() + 1) {
  BodyPairs blocks;
  for (std::uint32_t id = 0; id < world.bodies.size(); ++id) blocks.emplace_back(id, id);
  for (const auto& [a, b] : pairs) blocks.insert(blocks.end(), {{a, b}, {b, a}});
  std::erase_if(blocks,
                [&](auto block) { return world.bodies[block.first].fixed || world.bodies[block.second].fixed; });
  sort_and_drop_repeats(blocks);
  for (const auto& [id, neighbour] : blocks) {
    ++firsts_[id + 1];
    neighbours_.push_back(neighbour);
  }
  std::partial_sum(firsts_.begin(), firsts_.end(), firsts_.begin());
}

SparsePattern PairJacobian::pattern() const {
  const std::size_t half = world_.bodies.size() * dimensions_;
  SparsePattern pattern;
  const auto add_column = [&](std::size_t column) { pattern.columns.push_back(static_cast<std::uint32_t>(column)); };
  const auto end_row = [&] { pattern.row_starts.push_back(static_cast<std::uint32_t>(pattern.columns.size())); };
  for (std::size_t i = 0; i < half; ++i) {
    add_column(half + i);
    end_row();
  }
  for (std::size_t i = 0; i < half; ++i) {
    const std::size_t id = i / dimensions_;
    for (std::size_t part = 0; part < parts_; ++part) {
      for (std::size_t p = firsts_[id]; p < firsts_[id + 1]; ++p) {
        for (std::size_t axis = 0; axis < dimensions_; ++axis)
          add_column(part * half + neighbours_[p] * dimensions_ + axis);
      }
    }
    end_row();
  }
  return pattern;
}

void PairJacobian::clear(double* entries) const {
  const std::size_t half = world_.bodies.size() * dimensions_;
  std::fill_n(entries, half, 1);
  std::fill(entries + half, entries + first_entry(world_.bodies.size()) + 2 * half, 0);
}

void PairJacobian::add_field(std::size_t id, const ForceField::Values& values, std::span<const double> signs,
                             double* entries) const {
  const auto sign_of = [&](std::size_t axis) { return signs.empty() ? 1 : signs[id * dimensions_ + axis]; };
  const auto neighbours = std::span(neighbours_).subspan(firsts_[id], firsts_[id + 1] - firsts_[id]);
  const auto own = static_cast<std::size_t>(std::ranges::lower_bound(neighbours, id) - neighbours.begin());
  double* const by_time = entries + first_entry(world_.bodies.size()) + (world_.bodies.size() + id) * dimensions_;
  for (std::size_t i = 0; i < dimensions_; ++i) {
    const double scale = sign_of(i) / world_.bodies[id].mass;
    by_time[i] += scale * values[1 + FieldFormula::time][i];
    for (std::size_t part = 0; part < parts_; ++part) {
      double* const row =
          entries + first_entry(id) + i * row_length(id) + (part * neighbours.size() + own) * dimensions_;
      const std::size_t first = 1 + (part == 0 ? FieldFormula::position : FieldFormula::velocity);
      for (std::size_t j = 0; j < dimensions_; ++j) row[j] += scale * sign_of(j) * values[first + j][i];
    }
  }
}

bool PairJacobian::add(const PairInteraction& interaction, const Configuration& at, std::span<const double> signs,
                       double* entries) const {
  const std::array<Block, 2> blocks = derivatives_of(interaction, at);
  const auto sign_of = [&](std::size_t id, std::size_t axis) {
    return signs.empty() ? 1 : signs[id * dimensions_ + axis];
  };
  // How the acceleration of one body changes with the other's state.
  const auto add_block = [&](std::uint32_t id, std::uint32_t other) {
    if (world_.bodies[id].fixed || world_.bodies[other].fixed) return true;
    const auto neighbours = std::span(neighbours_).subspan(firsts_[id], firsts_[id + 1] - firsts_[id]);
    const auto found = std::ranges::lower_bound(neighbours, other);
    if (found == neighbours.end() || *found != other) return false;
    double* const corner =
        entries + first_entry(id) + static_cast<std::size_t>(found - neighbours.begin()) * dimensions_;
    const double scale = (id == other ? 1 : -1) / world_.bodies[id].mass;
    for (std::size_t part = 0; part < parts_; ++part) {
      for (std::size_t i = 0; i < dimensions_; ++i) {
        double* const row = corner + i * row_length(id) + part * neighbours.size() * dimensions_;
        for (std::size_t j = 0; j < dimensions_; ++j)
          row[j] += scale * sign_of(id, i) * sign_of(other, j) * blocks[part][i][j];
      }
    }
    return true;
  };
  add_block(interaction.a, interaction.a);
  return interaction.b == PairInteraction::wall ||
         (add_block(interaction.b, interaction.b) && add_block(interaction.a, interaction.b) &&
          add_block(interaction.b, interaction.a));
}

}  // namespace simrun::models::particles
