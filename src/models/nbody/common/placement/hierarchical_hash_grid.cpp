#include "models/nbody/common/placement/hierarchical_hash_grid.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "models/nbody/common/huge_pages.hpp"
#include "models/nbody/common/lane_arithmetic.hpp"

namespace simrun::models {
namespace {

constexpr int size_classes = 12;  // each is a quarter of the size of the one before; points come after them all
constexpr double farthest_cell = 1e15;

}  // namespace

HierarchicalHashGrid::HierarchicalHashGrid(const World& world, double margin)
    : box_(world.box), dimensions_(world.dimensions), found_(world.bodies.size() + few) {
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

inline std::int64_t HierarchicalHashGrid::HashGrid::index_at(std::size_t axis, double x) const {
  const double scaled = x * cells_per_length[axis];
  const double coordinate = scaled > -farthest_cell ? std::min(scaled, farthest_cell) : -farthest_cell;
  const auto whole = static_cast<std::int64_t>(coordinate);
  return whole - (coordinate < static_cast<double>(whole) ? 1 : 0);
}

void HierarchicalHashGrid::clear() {
  for (HashGrid& grid : grids_) {
    for (Bucket& bucket : grid.buckets) bucket.ids.clear();
  }
}

HierarchicalHashGrid::Bucket& HierarchicalHashGrid::bucket_of(std::size_t id) {
  HashGrid& grid = grids_[grid_of_[id]];
  std::uint64_t hash = 0;
  for (std::size_t k = 0; k < dimensions_; ++k)
    hash += grid.hash_term(k, grid.wrapped(k, grid.index_at(k, spheres_[id].centre[k])));
  return grid.buckets[hash & (grid.buckets.size() - 1)];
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

std::uint32_t* HierarchicalHashGrid::gather(HashGrid& grid, const Block& block, std::uint32_t* next) const {
  const auto take = [&next, search = searches_](Bucket& bucket) {
    if (std::exchange(bucket.last_search, search) == search) return;
    const std::span<const std::uint32_t> ids(bucket.ids.data(), bucket.ids.size());
    // A copy of a fixed length needs no branch, and the bucket always has room for that many.
    std::memcpy(next, ids.data(), few * sizeof(std::uint32_t));
    if (ids.size() > few) std::ranges::copy(ids, next);
    next += ids.size();
  };
  const std::span<Bucket> buckets = grid.buckets;
  if (block.size() > static_cast<double>(buckets.size())) {
    std::ranges::for_each(buckets, take);
    return next;
  }
  for (std::int64_t k = 0, z = block.first[2]; k < block.sides[2]; ++k, z = grid.after(2, z)) {
    for (std::int64_t j = 0, y = block.first[1]; j < block.sides[1]; ++j, y = grid.after(1, y)) {
      const std::uint64_t row = grid.hash_term(2, z) + grid.hash_term(1, y);
      for (std::int64_t i = 0, x = block.first[0]; i < block.sides[0]; ++i, x = grid.after(0, x))
        take(buckets[(row + grid.hash_term(0, x)) & (buckets.size() - 1)]);
    }
  }
  return next;
}

std::span<const std::uint32_t> HierarchicalHashGrid::overlapping(const Vec3& centre, double radius) {
  ++searches_;
  std::uint32_t* end = found_.data();
  for (HashGrid& grid : grids_) {
    const double reach = radius + grid.largest_radius;
    if (reach > 0) end = gather(grid, block_around(grid, centre, reach), end);
  }
  const std::span<const std::uint32_t> candidates(found_.data(), end);
  if (candidates.empty()) return {};
  std::fill_n(end, lane_count - 1, found_.front());
#pragma GCC unroll 4
  for (const std::uint32_t id : candidates) __builtin_prefetch(&spheres_[id]);
  std::size_t count = 0;
  with_widest_lanes([&] { count = keep_overlapping(candidates.size(), centre, radius); });
  return candidates.first(count);
}

inline std::size_t HierarchicalHashGrid::keep_overlapping(std::size_t candidates, const Vec3& centre, double radius) {
  constexpr std::size_t mask_bits = 64;
  constexpr double rounder = 0x1.8p52;  // adding it leaves no fraction
  std::uint32_t* const ids = found_.data();
  std::size_t count = 0;
  for (std::size_t first = 0; first < candidates; first += mask_bits) {
    const std::size_t size = std::min(mask_bits, candidates - first);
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
    const std::int64_t low = grid.index_at(k, centre[k] - reach);
    block.first[k] = grid.wrapped(k, low);
    block.sides[k] = grid.index_at(k, centre[k] + reach) - low + 1;
    if (grid.period[k] > 0) block.sides[k] = std::min(block.sides[k], grid.period[k]);
  }
  return block;
}

}  // namespace simrun::models
