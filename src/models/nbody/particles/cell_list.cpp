#include "models/nbody/particles/cell_list.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/math/simd.hpp"
#include "models/nbody/particles/chunks.hpp"

namespace simrun::models::particles {

struct CellList::Item {
  std::uint64_t key;
  std::uint32_t owner;
  std::array<std::int8_t, 3> side;
};

namespace {

/// Calls `work` with the number of dimensions as a constant, so that its loops over the axes are unrolled.
template <class Work>
void with_dimensions(std::size_t dimensions, const Work& work) {
  if (dimensions == 1) return work(std::integral_constant<std::size_t, 1>());
  if (dimensions == 2) return work(std::integral_constant<std::size_t, 2>());
  work(std::integral_constant<std::size_t, 3>());
}

/// A stable radix sort, over only the bits that are in use.
template <class Item>
void sort_by_key(std::vector<Item>& items) {
  const auto bits = static_cast<unsigned>(std::bit_width(std::ranges::max(items, {}, &Item::key).key));
  const unsigned digit = items.size() < 1000 ? 6 : 11;
  const std::uint64_t mask = (std::uint64_t{1} << digit) - 1;
  std::vector<Item> sorted(items.size());
  std::vector<std::uint32_t> offsets;
  for (unsigned shift = 0; shift < bits; shift += digit) {
    offsets.assign(mask + 1, 0);
    for (const Item& item : items) ++offsets[item.key >> shift & mask];
    std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), 0U);
    for (const Item& item : items) sorted[offsets[item.key >> shift & mask]++] = item;
    items.swap(sorted);
  }
}

double median_along(std::span<const double> positions, std::size_t dimensions, std::size_t axis) {
  std::vector<double> values;
  for (std::size_t i = axis; i < positions.size(); i += dimensions) values.push_back(positions[i]);
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

CellList::CellList(const Box& box, std::size_t dimensions, std::span<const double> properties)
    : box_(box), dimensions_(dimensions), properties_(properties) {
  for (std::size_t axis = 0; axis < dimensions; ++axis) {
    if (!box.periodic[axis]) continue;
    // Two bodies then see each other at exactly the same distance across the edge, and agree on a cutoff.
    centre_[axis] = (box.min[axis] + box.max[axis]) / 2;
    rounding_[axis] = std::ldexp(1.5, std::ilogb(box.length(axis)) + 2);
    period_[axis] = (box.length(axis) + rounding_[axis]) - rounding_[axis];
  }
}

template <std::size_t dimensions>
Vec3 CellList::inside(const double* position, const Laps& laps) const {
  Vec3 x;
  for (std::size_t axis = 0; axis < dimensions; ++axis)
    x[axis] = ((position[axis] - centre_[axis] - laps[axis] * period_[axis]) + rounding_[axis]) - rounding_[axis];
  return x;
}

template <std::size_t dimensions>
CellList::Laps CellList::laps_of(const double* position) const {
  Laps laps{};
  for (std::size_t axis = 0; axis < dimensions; ++axis) {
    const double x = position[axis] - centre_[axis];
    if (box_.periodic[axis] && 2 * std::abs(x) > period_[axis])
      laps[axis] = static_cast<std::int32_t>(std::lround(x / period_[axis]));
  }
  return laps;
}

void CellList::lay_out_cells(std::span<const double> positions, double reach) {
  const double max_cells = std::ldexp(1, dimensions_ == 3 ? 20 : 30);
  std::uint64_t stride = 1;
  row_offsets_ = {0};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    strides_[axis] = stride;
    if (axis >= dimensions_) continue;
    const std::uint64_t margin = axis == 0 ? cells_in_reach : 1;
    cells_per_length_[axis] = static_cast<double>(margin) / (reach * (1 + 1e-6));
    double high = period_[axis] / 2 + reach;
    double low = -high;
    if (!box_.periodic[axis]) {
      low = high = positions[axis];
      for (std::size_t i = axis; i < positions.size(); i += dimensions_) {
        low = std::min(low, positions[i]);
        high = std::max(high, positions[i]);
      }
      // Stragglers beyond the cells that keys can count share the outermost ones.
      const double widest = max_cells / cells_per_length_[axis];
      if (high - low > widest) low = std::max(low, median_along(positions, dimensions_, axis) - widest / 2);
    } else {
      cells_per_length_[axis] = std::min(cells_per_length_[axis], max_cells / (high - low));
    }
    origin_[axis] = low;
    last_cell_[axis] = std::min(std::floor((high - low) * cells_per_length_[axis]), max_cells);
    for (std::size_t k = 0, count = row_offsets_.size(); axis > 0 && k < count; ++k)
      row_offsets_.insert(row_offsets_.end(), {row_offsets_[k] - stride, row_offsets_[k] + stride});
    stride *= static_cast<std::uint64_t>(last_cell_[axis]) + 1 + 2 * margin;
  }
}

/// There are empty cells all round, so that looking sideways never wraps into another row.
std::uint64_t CellList::key_along(std::size_t axis, double x) const {
  const double cell = std::clamp((x - origin_[axis]) * cells_per_length_[axis], 0.0, last_cell_[axis]);
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(cell) + 1) * strides_[axis];
}

template <std::size_t dimensions>
std::vector<CellList::Item> CellList::items_of(std::span<const double> positions, double reach) const {
  const std::size_t count = positions.size() / dimensions;
  std::vector<Item> items;
  items.reserve(std::max(count, size() + size() / 16));
  for (std::uint32_t id = 0; id < count; ++id) {
    const double* const position = &positions[id * dimensions];
    const Vec3 x = inside<dimensions>(position, laps_of<dimensions>(position));
    std::uint64_t key = cells_in_reach - 1;
    for (std::size_t axis = 0; axis < dimensions; ++axis) key += key_along(axis, x[axis]);
    const std::size_t first = items.size();
    Item& own = items.emplace_back();
    own.key = key;
    own.owner = id;
    for (std::size_t axis = 0; axis < dimensions; ++axis) {
      if (box_.periodic[axis] && -std::abs(x[axis]) <= reach - period_[axis] / 2)
        add_images(items, first, axis, x[axis], reach);
    }
  }
  return items;
}

void CellList::add_images(std::vector<Item>& items, std::size_t first, std::size_t axis, double x, double reach) const {
  const std::size_t end = items.size();
  for (const int side : {-1, 1}) {
    if (side * x > reach - period_[axis] / 2) continue;
    const std::uint64_t shift = key_along(axis, x + side * period_[axis]) - key_along(axis, x);
    for (std::size_t k = first; k < end; ++k) {
      Item& image = items.emplace_back(items[k]);
      image.key += shift;
      image.side[axis] = static_cast<std::int8_t>(side);
    }
  }
}

template <std::size_t dimensions>
void CellList::make_sites(std::span<const Item> items, std::span<const double> positions) {
  std::vector<std::uint32_t> site_of(positions.size() / dimensions);
  owners_.resize(items.size());
  keys_.resize(items.size());
  members_.resize(site_of.size());
  images_.resize(items.size() - site_of.size());
  auto member = members_.begin();
  auto next_image = images_.begin();
  for (std::uint32_t site = 0; site < items.size(); ++site) {
    const Item& item = items[site];
    owners_[site] = item.owner;
    keys_[site] = item.key;
    if ((item.side[0] | item.side[1] | item.side[2]) != 0) {
      *next_image++ = {site, 0, item.side};
    } else {
      *member++ = {site, laps_of<dimensions>(&positions[item.owner * dimensions])};
      site_of[item.owner] = site;
    }
  }
  for (Image& image : images_) image.source = site_of[owners_[image.site]];
}

bool CellList::arrange(std::span<const double> positions, double reach) {
  for (std::size_t axis = 0; axis < dimensions_; ++axis) {
    const double bound = box_.periodic[axis] ? 1e9 * period_[axis] : far_away * 1e-10;
    for (std::size_t i = axis; i < positions.size(); i += dimensions_) {
      if (!(std::abs(positions[i] - centre_[axis]) < bound)) return false;
    }
  }
  lay_out_cells(positions, reach);
  with_dimensions(dimensions_, [&](auto dimensions) {
    std::vector<Item> items = items_of<dimensions>(positions, reach);
    sort_by_key(items);
    make_sites<dimensions>(items, positions);
  });
  finish_arranging();
  move_to(positions.data());
  return true;
}

void CellList::arrange_by_id(std::size_t count) {
  centre_ = period_ = rounding_ = {};
  owners_.resize(count);
  std::iota(owners_.begin(), owners_.end(), 0U);
  for (const std::uint32_t id : owners_) members_.push_back({id, {}});
  finish_arranging();
}

void CellList::finish_arranging() {
  sites_.resize(size() + lane_count);
  for (std::size_t site = 0; site < size() && !properties_.empty(); ++site)
    sites_[site].property = properties_[owners_[site]];
  std::ranges::fill(std::span(sites_).subspan(size()), Site{{{far_away, 0, 0}}});
}

void CellList::move_to(const double* positions) {
  for_each_chunk(members_.size(), light_chunk, [&](const Chunk& chunk) {
    with_dimensions(dimensions_, [&](auto dimensions) {
      for (const Member& member : std::span(members_).subspan(chunk.first, chunk.end - chunk.first))
        sites_[member.site].position = inside<dimensions>(positions + owners_[member.site] * dimensions, member.laps);
    });
  });
  for (const Image& image : images_) {
    const Vec3 shift{{image.side[0] * period_[0], image.side[1] * period_[1], image.side[2] * period_[2]}};
    sites_[image.site].position = sites_[image.source].position + shift;
  }
}

}  // namespace simrun::models::particles
