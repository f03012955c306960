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
  /// The reverse entry: `owner`, as it appears in this neighbour's list.
  Neighbour view_of(std::size_t owner) const { return {owner, images - 1 - image()}; }
  bool operator==(const Neighbour&) const = default;

 private:
  std::uint32_t bits_ = UINT32_MAX;
};

/// Verlet lists: the balls that each ball can hit while all stay within `skin` of their reference positions.
/// They spare a collision any search over all the balls.
class NeighbourLists {
 public:
  static constexpr std::size_t usual_length = 24;

  NeighbourLists(const World& world, const std::vector<BodyState>& start);

  /// The skin is infinite where the lists never change: on a line, for points, and for a few balls that cannot wrap.
  double skin() const { return skin_; }
  const Vec3& reference_position(std::size_t id) const { return shells_->centre(id); }
  /// A ball's neighbours. On a line, the one below is first and the one above last; a missing one is the ball itself.
  std::span<const Neighbour> of(std::size_t id) const { return {lists_[id].data(), lists_[id].size()}; }
  /// The start of a ball's list. Past its end are other valid entries, so that a loop can have a fixed length.
  std::span<const Neighbour, usual_length> start_of(std::size_t id) const {
    return std::span<const Neighbour, usual_length>(lists_[id].data(), usual_length);
  }
  [[gnu::always_inline]] void prefetch(std::size_t id) const {
    __builtin_prefetch(&lists_[id]);
    __builtin_prefetch(reinterpret_cast<const char*>(&lists_[id]) + 64);
  }
  const Vec3& shift(Neighbour neighbour) const { return shifts_[neighbour.image()].offset; }

  /// Sets a ball's reference position, which must be inside the box, and updates the lists that this affects.
  void update_list(std::size_t id, const Vec3& reference_position);
  /// A cheaper skin, if there is one, given the recent counts of neighbours examined and of list updates.
  std::optional<double> better_skin(double looks, double looks_for_each_ball, double moves) const;
  void rebuild(double skin, const std::vector<Vec3>& reference_positions);

 private:
  /// Most lists fit in two cache lines.
  struct alignas(64) List : boost::container::small_vector<Neighbour, 26> {
    List() {
      assign(usual_length, {0, Neighbour::unshifted});
      clear();
    }
  };

  /// It fills a SIMD register, so that it can be read as one.
  struct alignas(32) Shift {
    Vec3 offset;
    double padding = 0;
  };

  bool can_meet(std::size_t a, std::size_t b) const;
  void line_up(const std::vector<BodyState>& start);
  double first_skin(const std::vector<BodyState>& start) const;
  /// Fills `found_`.
  void search(std::size_t id, const Vec3& reference_position);
  void add_images(std::size_t other, const Vec3& apart, double reach);

  std::array<Shift, Neighbour::images> shifts_;
  const World& world_;
  double min_skin_;
  double max_skin_ = infinity;
  double skin_ = infinity;
  bool has_inert_pairs_;  ///< two points or two fixed balls
  std::vector<std::size_t> usable_images_;
  double shortest_period_ = infinity;
  std::unique_ptr<HierarchicalHashGrid> shells_;  ///< null while the skin is infinite
  std::vector<List> lists_;
  std::vector<Neighbour> found_;
  std::vector<Neighbour> lost_;
  std::vector<Neighbour> gained_;
};

}  // namespace simrun::models
