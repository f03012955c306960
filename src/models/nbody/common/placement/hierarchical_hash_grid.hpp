#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <span>
#include <vector>

#include "models/nbody/common/world.hpp"

namespace simrun::models {

/// Finds the bodies that a ball overlaps, in a time that does not grow with their number. Bodies of like size share a
/// grid, so a few large ones do not slow down the many small. The grids are hashed, so space need not be bounded.
class HierarchicalHashGrid {
 public:
  /// It starts empty, and takes each body to be larger by `margin` in radius.
  explicit HierarchicalHashGrid(const World& world, double margin = 0);

  void clear();
  void insert(std::size_t id, const Vec3& centre);
  void remove(std::size_t id);
  const Vec3& centre(std::size_t id) const { return spheres_[id].centre; }
  double radius(std::size_t id) const { return spheres_[id].radius; }

  /// The bodies in it that are nearer than touching a ball at `centre`, or any image of it. Good until the next call.
  std::span<const std::uint32_t> overlapping(const Vec3& centre, double radius);

 private:
  using Cell = std::array<std::int64_t, 3>;
  static constexpr std::size_t few = 8;

  struct alignas(32) Sphere {
    Vec3 centre;
    double radius = 0;
  };

  struct alignas(64) Bucket {
    boost::container::small_vector<std::uint32_t, few> ids;
    std::uint64_t last_search = 0;  ///< cells can share a bucket, and it must count once
  };

  struct HashGrid {
    double largest_radius = 0;
    Vec3 cells_per_length;
    Cell period{};  ///< 0 along an axis that is not periodic
    std::array<std::uint64_t, 3> strides{1, 73856093, 2654435761};
    std::vector<Bucket> buckets;  ///< their count is a power of two

    std::int64_t wrapped(std::size_t axis, std::int64_t index) const {
      if (period[axis] == 0 || (index >= 0 && index < period[axis])) return index;
      return (index % period[axis] + period[axis]) % period[axis];
    }
    /// The wrapped index after a wrapped one.
    std::int64_t after(std::size_t axis, std::int64_t index) const { return index + 1 == period[axis] ? 0 : index + 1; }
    /// One axis's term in the hash of a cell, from its wrapped index.
    std::uint64_t hash_term(std::size_t axis, std::int64_t index) const {
      return static_cast<std::uint64_t>(index) * strides[axis];
    }
    std::int64_t index_at(std::size_t axis, double x) const;
  };

  struct Block {
    Cell first{};  ///< wrapped
    Cell sides{1, 1, 1};

    double size() const {
      return static_cast<double>(sides[0]) * static_cast<double>(sides[1]) * static_cast<double>(sides[2]);
    }
  };

  Block block_around(const HashGrid& grid, const Vec3& centre, double reach) const;
  void lay_out(HashGrid& grid, std::size_t count, double cell_length) const;
  Bucket& bucket_of(std::size_t id);
  /// Writes the ids in a block from `next` on, and returns where they end.
  std::uint32_t* gather(HashGrid& grid, const Block& block, std::uint32_t* next) const;
  /// Moves those of the first `candidates` in `found_` that overlap the ball to its front, in order, and returns how
  /// many they are.
  std::size_t keep_overlapping(std::size_t candidates, const Vec3& centre, double radius);

  Box box_;
  std::size_t dimensions_;
  std::vector<Sphere> spheres_;
  std::vector<std::uint8_t> grid_of_;
  std::vector<HashGrid> grids_;
  Vec3 periods_;  ///< these two are 0 along an axis that is not periodic
  Vec3 frequencies_;
  std::uint64_t searches_ = 0;
  std::vector<std::uint32_t> found_;  ///< with room for every body, and `few` more
};

}  // namespace simrun::models
