#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "models/bodies/world.hpp"

namespace simrun {

/// Finds the bodies that a ball overlaps, in a time that does not grow with their number. Bodies of like size share a
/// grid, so a few large ones do not slow down the many small. The grids are hashed, so space need not be bounded.
class OverlapFinder {
 public:
  /// It starts empty, and takes each body to be larger by `margin` in radius.
  explicit OverlapFinder(const World& world, double margin = 0);

  void clear();
  void insert(std::size_t id, const Triple& centre);
  void remove(std::size_t id);
  const Triple& centre(std::size_t id) const { return spheres_[id].centre; }
  double radius(std::size_t id) const { return spheres_[id].radius; }

  /// Calls `visit(id, apart)` for each body in it that is nearer than touching a ball at `centre`, where `apart` leads
  /// from the centre to the body's nearest image. A body may be visited twice.
  template <class Visit>
  void visit_overlaps(const Triple& centre, double radius, const Visit& visit) const {
    for (const Grid& grid : grids_) {
      if (radius + grid.largest_radius <= 0) continue;
      visit_buckets(grid, block_around(grid, centre, radius + grid.largest_radius), [&](std::uint32_t id) {
        for (; id != nobody; id = spheres_[id].next) {
          const Triple apart = box_.nearest_image(spheres_[id].centre - centre);
          const double reach = radius + spheres_[id].radius;
          if (dot(apart, apart) < reach * reach) visit(id, apart);
        }
      });
    }
  }

 private:
  using Cell = std::array<std::int64_t, 3>;
  static constexpr std::uint32_t nobody = UINT32_MAX;

  struct Sphere {
    Triple centre;
    double radius = 0;
    std::uint32_t next = nobody;  ///< in its bucket
    std::uint32_t grid = 0;
  };

  struct Grid {
    double largest_radius = 0;
    Triple cells_per_length;
    Cell period{};  ///< 0 along an axis that is not periodic
    std::array<std::uint64_t, 3> strides{1, 73856093, 2654435761};
    std::vector<std::uint32_t> firsts;  ///< of each bucket; their count is a power of two

    /// What one index of a cell adds to the number of its bucket.
    std::uint64_t share(std::size_t axis, std::int64_t index) const {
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

  template <class Visit>
  static void visit_buckets(const Grid& grid, const Block& block, const Visit& visit) {
    if (block.size() > static_cast<double>(grid.firsts.size())) {
      std::ranges::for_each(grid.firsts, visit);
      return;
    }
    for (std::int64_t z = block.low[2]; z <= block.high[2]; ++z) {
      for (std::int64_t y = block.low[1]; y <= block.high[1]; ++y) {
        const std::uint64_t row = grid.share(2, z) + grid.share(1, y);
        for (std::int64_t x = block.low[0]; x <= block.high[0]; ++x)
          visit(grid.firsts[(row + grid.share(0, x)) & (grid.firsts.size() - 1)]);
      }
    }
  }

  Block block_around(const Grid& grid, const Triple& centre, double reach) const;
  void lay_out(Grid& grid, std::size_t count, double cell_length) const;
  std::uint32_t& first_in_bucket(const Sphere& sphere);

  Box box_;
  std::size_t dimensions_;
  std::vector<Sphere> spheres_;
  std::vector<Grid> grids_;
};

}  // namespace simrun
