#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "models/nbody/common/placement/hierarchical_hash_grid.hpp"

namespace simrun::models {

/// A periodic image of a ball.
class Neighbour {
 public:
  static constexpr std::size_t images = 125;  ///< from two periods down to two up, along each axis
  static constexpr std::size_t unshifted = images / 2;

  Neighbour() = default;
  Neighbour(std::size_t id, std::size_t image) : bits_(static_cast<std::uint32_t>(id << 7U | image)) {}

  std::size_t id() const { return bits_ >> 7U; }
  std::size_t image() const { return bits_ & 127U; }
  /// How this one sees the ball whose neighbour it is.
  Neighbour view_of(std::size_t owner) const { return {owner, images - 1 - image()}; }
  bool operator==(const Neighbour&) const = default;

 private:
  std::uint32_t bits_ = UINT32_MAX;
};

/// Which balls each ball could meet before it, or they, move more than a `skin` from home.
class NeighbourLists {
 public:
  NeighbourLists(const World& world, const std::vector<BodyState>& start);

  /// Infinite where the lists hold for good: on a line, for points, and for a few balls that cannot wrap round.
  double skin() const { return skin_; }
  const Vec3& home(std::size_t id) const { return shells_->centre(id); }
  /// On a line, the one below comes first, and the one above last. A ball stands in for one that it lacks.
  std::span<const Neighbour> of(std::size_t id) const { return {lists_[id].data(), lists_[id].size()}; }
  void prefetch(std::size_t id) const {
    __builtin_prefetch(&lists_[id]);
    __builtin_prefetch(reinterpret_cast<const char*>(&lists_[id]) + 64);
  }
  const Vec3& shift(Neighbour neighbour) const { return shifts_[neighbour.image()]; }

  /// `home` is inside the box.
  void move_home(std::size_t id, const Vec3& home);
  /// A skin that would suit better, if there is one, given the neighbours looked at and the homes moved of late.
  std::optional<double> better_skin(double looks, double looks_for_each_ball, double moves) const;
  void rebuild(double skin, const std::vector<Vec3>& homes);

 private:
  /// Most lists fit in these two lines of the cache.
  struct alignas(64) List : boost::container::small_vector<Neighbour, 26> {};

  bool can_meet(std::size_t a, std::size_t b) const;
  void line_up(const std::vector<BodyState>& start);
  double first_skin(const std::vector<BodyState>& start) const;
  /// Fills `found_`.
  void search(std::size_t id, const Vec3& home);
  void add_images(std::size_t other, const Vec3& apart, double reach);

  const World& world_;
  double least_skin_;
  double most_skin_ = infinity;
  double skin_ = infinity;
  bool has_inert_pairs_;  ///< two points or two fixed balls
  std::array<Vec3, Neighbour::images> shifts_;
  std::vector<std::size_t> usable_images_;
  double shortest_period_ = infinity;
  std::unique_ptr<HierarchicalHashGrid> shells_;  ///< null while the skin is infinite
  std::vector<List> lists_;
  std::vector<Neighbour> found_;
  std::vector<Neighbour> lost_;
  std::vector<Neighbour> gained_;
};

}  // namespace simrun::models
