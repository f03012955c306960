#include "models/bodies/overlaps.hpp"

#include <bit>

namespace simrun {
namespace {

constexpr int size_classes = 12;  // each is a quarter of the size of the one before; points come after them all
constexpr double farthest_cell = 1e15;

}  // namespace

OverlapFinder::OverlapFinder(const World& world, double margin) : box_(world.box), dimensions_(world.dimensions) {
  const double largest = std::ranges::max(world.bodies, {}, &Body::radius).radius + margin;
  std::array<std::uint32_t, size_classes + 1> grid_of_class{};
  grid_of_class.fill(nobody);
  std::vector<std::size_t> counts;
  spheres_.reserve(world.bodies.size());
  for (const Body& body : world.bodies) {
    const double radius = body.radius + margin;
    std::uint32_t& grid =
        grid_of_class[radius > 0 ? std::min(std::ilogb(largest / radius) / 2, size_classes - 1) : size_classes];
    if (grid == nobody) {
      grid = static_cast<std::uint32_t>(grids_.size());
      grids_.emplace_back();
      counts.push_back(0);
    }
    spheres_.push_back({{}, radius, nobody, grid});
    grids_[grid].largest_radius = std::max(grids_[grid].largest_radius, radius);
    ++counts[grid];
  }
  for (std::size_t k = 0; k < grids_.size(); ++k) {
    const double radius = grids_[k].largest_radius > 0 ? grids_[k].largest_radius : largest;
    lay_out(grids_[k], counts[k], radius > 0 ? 2 * radius : 1);
  }
}

void OverlapFinder::lay_out(Grid& grid, std::size_t count, double cell_length) const {
  grid.firsts.assign(std::bit_ceil(2 * count), nobody);
  std::array<std::uint64_t, 3> dense_strides{};
  double all_cells = 1;
  for (std::size_t k = 0; k < dimensions_; ++k) {
    const double cells = std::clamp(std::floor(box_.length(k) / cell_length), 1.0, 1e9);
    grid.period[k] = box_.periodic[k] ? static_cast<std::int64_t>(cells) : 0;
    grid.cells_per_length[k] = box_.periodic[k] ? cells / box_.length(k) : 1 / cell_length;
    dense_strides[k] = static_cast<std::uint64_t>(all_cells);
    all_cells *= box_.periodic[k] ? cells : cells + 3;
  }
  // Where there is a bucket for each cell of the box, none need share one.
  if (all_cells <= static_cast<double>(grid.firsts.size())) grid.strides = dense_strides;
}

void OverlapFinder::clear() {
  for (Grid& grid : grids_) std::ranges::fill(grid.firsts, nobody);
}

std::uint32_t& OverlapFinder::first_in_bucket(const Sphere& sphere) {
  Grid& grid = grids_[sphere.grid];
  const Cell cell = block_around(grid, sphere.centre, 0).low;
  return grid
      .firsts[(grid.share(0, cell[0]) + grid.share(1, cell[1]) + grid.share(2, cell[2])) & (grid.firsts.size() - 1)];
}

void OverlapFinder::insert(std::size_t id, const Triple& centre) {
  spheres_[id].centre = centre;
  std::uint32_t& first = first_in_bucket(spheres_[id]);
  spheres_[id].next = first;
  first = static_cast<std::uint32_t>(id);
}

void OverlapFinder::remove(std::size_t id) {
  std::uint32_t* link = &first_in_bucket(spheres_[id]);
  while (*link != id) link = &spheres_[*link].next;
  *link = spheres_[id].next;
}

OverlapFinder::Block OverlapFinder::block_around(const Grid& grid, const Triple& centre, double reach) const {
  Block block;
  for (std::size_t k = 0; k < dimensions_; ++k) {
    const auto cell = [&](double x) {
      const double scaled = x * grid.cells_per_length[k];
      const double place = scaled > -farthest_cell ? std::min(scaled, farthest_cell) : -farthest_cell;
      const auto whole = static_cast<std::int64_t>(place);
      return whole - (place < static_cast<double>(whole) ? 1 : 0);
    };
    block.low[k] = cell(centre[k] - reach);
    block.high[k] = cell(centre[k] + reach);
    if (grid.period[k] > 0) block.high[k] = std::min(block.high[k], block.low[k] + grid.period[k] - 1);
  }
  return block;
}

}  // namespace simrun
