#include "models/nbody/common/placement/hierarchical_hash_grid.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "models/nbody/common/huge_pages.hpp"
#include "models/nbody/common/lane_arithmetic.hpp"

namespace simrun::models {
namespace {

constexpr int size_classes = 12;  // each is a quarter of the size of the one before; points come after them all
constexpr double farthest_cell = 1e15;

}  // namespace

HierarchicalHashGrid::HierarchicalHashGrid(const World& world, double margin)
    : box_(world.box), dimensions_(world.dimensions) {
  const double largest = std::ranges::max(world.bodies, {}, &Body::radius).radius + margin;
  constexpr std::uint8_t nobody = UINT8_MAX;
  std::array<std::uint8_t, size_classes + 1> grid_of_class{};
  grid_of_class.fill(nobody);
  std::vector<std::size_t> counts;
  spheres_ = vector_in_huge_pages<Sphere>(world.bodies.size());
  for (const Body& body : world.bodies) {
    const double radius = body.radius + margin;
    std::uint8_t& grid =
        grid_of_class[radius > 0 ? std::min(std::ilogb(largest / radius) / 2, size_classes - 1) : size_classes];
    if (grid == nobody) {
      grid = static_cast<std::uint8_t>(grids_.size());
      grids_.emplace_back();
      counts.push_back(0);
    }
    spheres_[grid_of_.size()].radius = radius;
    grid_of_.push_back(grid);
    grids_[grid].largest_radius = std::max(grids_[grid].largest_radius, radius);
    ++counts[grid];
  }
  for (std::size_t k = 0; k < grids_.size(); ++k) {
    const double radius = grids_[k].largest_radius > 0 ? grids_[k].largest_radius : largest;
    lay_out(grids_[k], counts[k], radius > 0 ? 2 * radius : 1);
  }
  for (std::size_t k = 0; k < dimensions_; ++k) {
    if (!box_.periodic[k]) continue;
    periods_[k] = box_.length(k);
    frequencies_[k] = 1 / periods_[k];
  }
}

void HierarchicalHashGrid::lay_out(HashGrid& grid, std::size_t count, double cell_length) const {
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
  const bool is_dense = all_cells <= static_cast<double>(std::bit_ceil(count));
  if (is_dense) grid.strides = dense_strides;
  grid.buckets = vector_in_huge_pages<Bucket>(std::bit_ceil(is_dense ? static_cast<std::size_t>(all_cells) : count));
}

void HierarchicalHashGrid::clear() {
  for (HashGrid& grid : grids_) {
    for (Bucket& bucket : grid.buckets) bucket.ids.clear();
  }
}

HierarchicalHashGrid::Bucket& HierarchicalHashGrid::bucket_of(std::size_t id) {
  HashGrid& grid = grids_[grid_of_[id]];
  const Cell cell = block_around(grid, spheres_[id].centre, 0).low;
  return grid.buckets[(grid.hash_term(0, cell[0]) + grid.hash_term(1, cell[1]) + grid.hash_term(2, cell[2])) &
                      (grid.buckets.size() - 1)];
}

void HierarchicalHashGrid::insert(std::size_t id, const Vec3& centre) {
  spheres_[id].centre = centre;
  bucket_of(id).ids.push_back(static_cast<std::uint32_t>(id));
}

void HierarchicalHashGrid::remove(std::size_t id) {
  auto& ids = bucket_of(id).ids;
  *std::ranges::find(ids, id) = ids.back();
  ids.pop_back();
}

inline void HierarchicalHashGrid::gather(Bucket& bucket) {
  if (bucket.last_search == searches_) return;
  bucket.last_search = searches_;
  const std::size_t count = bucket.ids.size();
  if (found_.size() < found_count_ + count + few) found_.resize(2 * (found_count_ + count + few));
  // A copy of a fixed length needs no branch, and the bucket always has room for that many.
  std::memcpy(&found_[found_count_], bucket.ids.data(), few * sizeof(std::uint32_t));
  if (count > few) std::copy_n(bucket.ids.data(), count, &found_[found_count_]);
  found_count_ += count;
}

void HierarchicalHashGrid::gather(HashGrid& grid, const Block& block) {
  if (block.size() > static_cast<double>(grid.buckets.size())) {
    for (Bucket& bucket : grid.buckets) gather(bucket);
    return;
  }
  for (std::int64_t z = block.low[2]; z <= block.high[2]; ++z) {
    for (std::int64_t y = block.low[1]; y <= block.high[1]; ++y) {
      const std::uint64_t row = grid.hash_term(2, z) + grid.hash_term(1, y);
      for (std::int64_t x = block.low[0]; x <= block.high[0]; ++x)
        gather(grid.buckets[(row + grid.hash_term(0, x)) & (grid.buckets.size() - 1)]);
    }
  }
}

std::span<const std::uint32_t> HierarchicalHashGrid::overlapping(const Vec3& centre, double radius) {
  ++searches_;
  found_count_ = 0;
  for (HashGrid& grid : grids_) {
    const double reach = radius + grid.largest_radius;
    if (reach > 0) gather(grid, block_around(grid, centre, reach));
  }
  if (found_count_ == 0) return {};
  std::fill_n(&found_[found_count_], lane_count - 1, found_.front());
  for (const std::uint32_t id : std::span(found_.data(), found_count_)) __builtin_prefetch(&spheres_[id]);
  std::size_t count = 0;
  with_widest_lanes([&] { count = keep_overlapping(centre, radius); });
  return {found_.data(), count};
}

inline std::size_t HierarchicalHashGrid::keep_overlapping(const Vec3& centre, double radius) {
  constexpr std::size_t mask_bits = 64;
  constexpr double rounder = 0x1.8p52;  // adding it leaves no fraction
  std::uint32_t* const ids = found_.data();
  std::size_t count = 0;
  for (std::size_t first = 0; first < found_count_; first += mask_bits) {
    const std::size_t size = std::min(mask_bits, found_count_ - first);
    std::uint64_t overlaps = 0;
    for (std::size_t k = 0; k < size; k += lane_count) {
      const auto sphere = [&](std::size_t lane) { return &spheres_[ids[first + k + lane]]; };
      const auto parts = transposed_lanes({sphere(0), sphere(1), sphere(2), sphere(3)});
      Vec3Lanes apart;
#pragma GCC unroll 3
      for (std::size_t axis = 0; axis < 3; ++axis) {
        apart[axis] = parts[axis] - centre[axis];
        apart[axis] -= periods_[axis] * ((apart[axis] * frequencies_[axis] + rounder) - rounder);
      }
      const Double4 reach = radius + parts[3];
      overlaps |= std::uint64_t{bits_of(dot_in_lanes(apart, apart) < reach * reach)} << k;
    }
    for (overlaps &= UINT64_MAX >> (mask_bits - size); overlaps != 0; overlaps &= overlaps - 1)
      ids[count++] = ids[first + static_cast<std::size_t>(std::countr_zero(overlaps))];
  }
  return count;
}

HierarchicalHashGrid::Block HierarchicalHashGrid::block_around(const HashGrid& grid, const Vec3& centre,
                                                               double reach) const {
  Block block;
  for (std::size_t k = 0; k < dimensions_; ++k) {
    const auto cell = [&](double x) {
      const double scaled = x * grid.cells_per_length[k];
      const double coordinate = scaled > -farthest_cell ? std::min(scaled, farthest_cell) : -farthest_cell;
      const auto whole = static_cast<std::int64_t>(coordinate);
      return whole - (coordinate < static_cast<double>(whole) ? 1 : 0);
    };
    block.low[k] = cell(centre[k] - reach);
    block.high[k] = cell(centre[k] + reach);
    if (grid.period[k] > 0) block.high[k] = std::min(block.high[k], block.low[k] + grid.period[k] - 1);
  }
  return block;
}

}  // namespace simrun::models
