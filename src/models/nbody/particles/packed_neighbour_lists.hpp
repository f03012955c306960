#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "models/nbody/particles/cell_list.hpp"

namespace simrun::models::particles {

/// For each body, all the sites that are within a distance of it. A pair is in the lists of both its bodies. That
/// doubles the arithmetic, but each body then adds up its own force in a fixed order, on any thread.
class PackedNeighbourLists {
 public:
  static constexpr std::size_t chunk_size = 512;

  /// The distance is `reach`, plus both sites' properties if `adds_properties`. The sites must be arranged for it.
  /// Throws `Error` if there are more pairs than memory should hold.
  void build(const CellList& sites, double reach, bool adds_properties);

  /// Of the k-th body in the sites' order. It is filled up to whole lanes with the site that is far away.
  std::span<const std::uint32_t> of(std::size_t k) const {
    const std::uint32_t first = k % chunk_size == 0 ? 0 : ends_[k - 1];
    return {chunks_[k / chunk_size].data() + first, ends_[k] - first};
  }
  double mean_length() const { return mean_length_; }

 private:
  class Search;

  std::vector<std::vector<std::uint32_t>> chunks_;
  std::vector<std::uint32_t> ends_;
  double mean_length_ = 0;
};

}  // namespace simrun::models::particles
