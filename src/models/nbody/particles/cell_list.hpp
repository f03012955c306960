#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "models/nbody/common/space.hpp"

namespace simrun::models::particles {

/// A body or one of its periodic images, packed for one load.
struct alignas(32) Site {
  Vec3 position;
  double property = 0;  ///< the mass, charge or radius that a force reads
};

/// Further than any force reaches. The padding sites of a list are at this distance.
constexpr double far_away = 1e100;

/// A cell list: the bodies, and their periodic images within `reach` of the box, sorted by cell. Space is cut into rows
/// along x, as wide as the reach, and the rows into short cells. Only occupied cells exist, as sorted keys, so a body
/// that flies far off costs nothing.
class CellList {
 public:
  static constexpr std::uint64_t cells_in_reach = 8;

  /// `properties` has one for each body, or none. It must outlive this.
  CellList(const Box& box, std::size_t dimensions, std::span<const double> properties);

  /// Keeps the bodies in the order of their ids, with no images.
  void arrange_by_id(std::size_t count);
  /// `reach` must be less than the box's periodic lengths. False if a position is not finite, or is absurd.
  bool arrange(std::span<const double> positions, double reach);
  /// Moves the sites, and keeps their order.
  void move_to(const double* positions);

  /// The sites, padded with far-away ones so that whole SIMD packs can be read.
  const Site* data() const { return sites_.data(); }
  std::size_t size() const { return owners_.size(); }
  /// The id of the body at a site.
  std::uint32_t owner(std::size_t site) const { return owners_[site]; }
  std::size_t body_count() const { return members_.size(); }
  /// The site of the k-th body in this order, as opposed to those of its images.
  std::uint32_t member(std::size_t k) const { return members_[k].site; }

  /// The cell key of each site, in ascending order.
  std::span<const std::uint64_t> keys() const { return keys_; }
  std::uint64_t cells_in_row() const { return strides_[1]; }
  /// What to add to a key for each row that is within reach. The first is its own.
  std::span<const std::uint64_t> row_offsets() const { return row_offsets_; }

 private:
  /// The whole periods that wrap a body into the box.
  using Laps = std::array<std::int32_t, 3>;

  struct Member {
    std::uint32_t site;
    Laps laps;
  };
  struct Image {
    std::uint32_t site;
    std::uint32_t source;
    std::array<std::int8_t, 3> side;
  };
  struct Item;

  template <std::size_t dimensions>
  Vec3 inside(const double* position, const Laps& laps) const;
  template <std::size_t dimensions>
  Laps laps_of(const double* position) const;
  void lay_out_cells(std::span<const double> positions, double reach);
  /// One axis's term in the key of a cell.
  std::uint64_t key_along(std::size_t axis, double x) const;
  template <std::size_t dimensions>
  std::vector<Item> items_of(std::span<const double> positions, double reach) const;
  /// Adds the images along one axis of the items from `first` on, which are one body's, at `x` on that axis.
  void add_images(std::vector<Item>& items, std::size_t first, std::size_t axis, double x, double reach) const;
  template <std::size_t dimensions>
  void make_sites(std::span<const Item> items, std::span<const double> positions);
  void finish_arranging();

  Box box_;
  std::size_t dimensions_;
  std::span<const double> properties_;
  Vec3 centre_;    ///< this and the next two are 0 along an axis that is not periodic
  Vec3 period_;    ///< a multiple of the rounding
  Vec3 rounding_;  ///< adding it and taking it away leaves a coordinate whose images are exact

  Vec3 origin_;
  Vec3 cells_per_length_;
  Vec3 last_cell_;
  std::array<std::uint64_t, 3> strides_{};
  std::vector<std::uint64_t> row_offsets_;

  std::vector<Site> sites_;
  std::vector<std::uint32_t> owners_;
  std::vector<std::uint64_t> keys_;
  std::vector<Member> members_;
  std::vector<Image> images_;
};

}  // namespace simrun::models::particles
