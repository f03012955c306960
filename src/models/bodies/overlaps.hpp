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
  /// It reads `states` as they are when it is asked. Both must outlive it.
  OverlapFinder(const World& world, const std::vector<BodyState>& states);

  void clear();
  /// Files a body under where it is now.
  void insert(std::size_t id);

  /// Calls `visit(id, apart)` for each filed body that is nearer than touching a ball at `centre`, where `apart` leads
  /// from the centre to the body's nearest image. A body may be visited twice.
  template <class Visit>
  void visit_overlaps(const Triple& centre, double radius, const Visit& visit) const {
    const auto test = [&](std::uint32_t id) {
      const Triple apart = world_.box.nearest_image(states_[id].position - centre);
      const double reach = radius + world_.bodies[id].radius;
      if (dot(apart, apart) < reach * reach) visit(id, apart);
    };
    for (const Grid& grid : grids_) {
      if (grid.members.empty() || radius + grid.largest_radius <= 0) continue;
      const Block block = block_around(grid, centre, radius + grid.largest_radius);
      if (block.size() > static_cast<double>(grid.members.size())) {
        std::ranges::for_each(grid.members, test);
      } else {
        visit_block(grid, block, test);
      }
    }
  }

 private:
  using Cell = std::array<std::int64_t, 3>;
  static constexpr std::uint32_t nobody = UINT32_MAX;

  struct Grid {
    double largest_radius = 0;
    Triple cells_per_length;
    Cell period{};  ///< 0 along an axis that is not periodic
    std::vector<std::uint32_t> members;
    std::vector<std::uint32_t> firsts;  ///< of each bucket

    std::size_t bucket(Cell cell) const {
      for (std::size_t k = 0; k < 3; ++k) {
        if (period[k] > 0 && (cell[k] < 0 || cell[k] >= period[k]))
          cell[k] = (cell[k] % period[k] + period[k]) % period[k];
      }
      const auto part = [&](std::size_t k) { return static_cast<std::uint64_t>(cell[k]); };
      return (part(0) + part(1) * 73856093U + part(2) * 2654435761U) & (firsts.size() - 1);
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

  template <class Test>
  void visit_block(const Grid& grid, const Block& block, const Test& test) const {
    for (std::int64_t z = block.low[2]; z <= block.high[2]; ++z) {
      for (std::int64_t y = block.low[1]; y <= block.high[1]; ++y) {
        for (std::int64_t x = block.low[0]; x <= block.high[0]; ++x) {
          for (std::uint32_t id = grid.firsts[grid.bucket({x, y, z})]; id != nobody; id = nexts_[id]) test(id);
        }
      }
    }
  }

  Block block_around(const Grid& grid, const Triple& centre, double reach) const;
  void lay_out(Grid& grid, std::size_t count, double cell_length) const;

  const World& world_;
  const std::vector<BodyState>& states_;
  std::vector<Grid> grids_;
  std::vector<std::uint8_t> grid_of_;
  std::vector<std::uint32_t> nexts_;
};

}  // namespace simrun
