#include "models/bodies/overlaps.hpp"

#include <bit>

namespace simrun {
namespace {

constexpr int size_classes = 12;  // each is a quarter of the size of the one before; points come after them all
constexpr double farthest_cell = 1e15;

}  // namespace

OverlapFinder::OverlapFinder(const World& world, const std::vector<BodyState>& states)
    : world_(world), states_(states), grids_(size_classes + 1), nexts_(world.bodies.size()) {
  double largest = 0;
  for (const Body& body : world.bodies) largest = std::max(largest, body.radius);
  std::vector<std::size_t> counts(grids_.size());
  grid_of_.reserve(world.bodies.size());
  for (const Body& body : world.bodies) {
    const int k = body.radius > 0 ? std::min(std::ilogb(largest / body.radius) / 2, size_classes - 1) : size_classes;
    grid_of_.push_back(static_cast<std::uint8_t>(k));
    grids_[k].largest_radius = std::max(grids_[k].largest_radius, body.radius);
    ++counts[k];
  }
  for (std::size_t k = 0; k < grids_.size(); ++k) {
    const double radius = k < size_classes ? grids_[k].largest_radius : largest;
    if (counts[k] > 0) lay_out(grids_[k], counts[k], radius > 0 ? 2 * radius : 1);
  }
}

void OverlapFinder::lay_out(Grid& grid, std::size_t count, double cell_length) const {
  grid.firsts.assign(std::bit_ceil(2 * count), nobody);
  grid.members.reserve(count);
  for (std::size_t k = 0; k < world_.dimensions; ++k) {
    grid.cells_per_length[k] = 1 / cell_length;
    if (!world_.box.periodic[k]) continue;
    const double cells = std::clamp(std::floor(world_.box.length(k) / cell_length), 1.0, 1e9);
    grid.period[k] = static_cast<std::int64_t>(cells);
    grid.cells_per_length[k] = cells / world_.box.length(k);
  }
}

void OverlapFinder::clear() {
  for (Grid& grid : grids_) {
    grid.members.clear();
    std::ranges::fill(grid.firsts, nobody);
  }
}

void OverlapFinder::insert(std::size_t id) {
  Grid& grid = grids_[grid_of_[id]];
  std::uint32_t& first = grid.firsts[grid.bucket(block_around(grid, states_[id].position, 0).low)];
  nexts_[id] = first;
  first = static_cast<std::uint32_t>(id);
  grid.members.push_back(first);
}

OverlapFinder::Block OverlapFinder::block_around(const Grid& grid, const Triple& centre, double reach) const {
  Block block;
  for (std::size_t k = 0; k < world_.dimensions; ++k) {
    const auto cell = [&](double x) {
      const double place = std::floor(x * grid.cells_per_length[k]);
      return static_cast<std::int64_t>(place > -farthest_cell ? std::min(place, farthest_cell) : -farthest_cell);
    };
    block.low[k] = cell(centre[k] - reach);
    block.high[k] = cell(centre[k] + reach);
    if (grid.period[k] > 0) block.high[k] = std::min(block.high[k], block.low[k] + grid.period[k] - 1);
  }
  return block;
}

}  // namespace simrun
