#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "models/nbody/particles/cell_list.hpp"
#include "models/nbody/particles/index_arena.hpp"

namespace simrun::models::particles {

/// Full neighbour lists: for each body, all sites within a distance. A pair is in the lists of both its bodies. That
/// doubles the arithmetic, but each body then sums its own force in a fixed order, on any thread.
class PackedNeighbourLists {
 public:
  static constexpr std::size_t chunk_size = 512;

  /// The distance is `reach`, plus both sites' properties if `adds_properties`. The sites must be arranged for it.
  /// Throws `Error` if there are more pairs than memory should hold.
  void build(const CellList& sites, double reach, bool adds_properties);

  /// The list of the k-th body in cell order, padded to whole SIMD packs with the far-away site.
  std::span<const std::uint32_t> of(std::size_t k) const {
    const std::uint32_t first = k % chunk_size == 0 ? 0 : ends_[k - 1];
    return {chunks_[k / chunk_size] + first, ends_[k] - first};
  }
  double mean_length() const { return mean_length_; }

 private:
  class Search;

  IndexArena arena_;
  std::vector<const std::uint32_t*> chunks_;
  std::vector<std::uint32_t> ends_;
  double mean_length_ = 0;
};

}  // namespace simrun::models::particles
