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

    /// One axis's term in the hash of a cell.
    std::uint64_t hash_term(std::size_t axis, std::int64_t index) const {
      if (period[axis] > 0 && (index < 0 || index >= period[axis]))
        index = (index % period[axis] + period[axis]) % period[axis];
      return static_cast<std::uint64_t>(index) * strides[axis];
    }
  };

  struct Block {
    Cell low{};
    Cell high{};

    double size() const {
      const auto side = [&](std::size_t k) { return static_cast<double>(high[k] - low[k] + 1); };
      return side(0) * side(1) * side(2);
    }
  };

  Block block_around(const HashGrid& grid, const Vec3& centre, double reach) const;
  void lay_out(HashGrid& grid, std::size_t count, double cell_length) const;
  Bucket& bucket_of(std::size_t id);
  void gather(Bucket& bucket);
  void gather(HashGrid& grid, const Block& block);
  /// Moves those of `found_` that overlap the ball to its front, in order, and returns how many they are.
  std::size_t keep_overlapping(const Vec3& centre, double radius);

  Box box_;
  std::size_t dimensions_;
  std::vector<Sphere> spheres_;
  std::vector<std::uint8_t> grid_of_;
  std::vector<HashGrid> grids_;
  Vec3 periods_;  ///< these two are 0 along an axis that is not periodic
  Vec3 frequencies_;
  std::uint64_t searches_ = 0;
  std::vector<std::uint32_t> found_;
  std::size_t found_count_ = 0;
};

}  // namespace simrun::models
