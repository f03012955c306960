#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::models::particles {

/// Keeps lists of indices in a few large blocks, which can have huge pages. The blocks are used again after `clear`.
class IndexArena {
 public:
  /// A block has no more entries than this, unless one list needs them.
  explicit IndexArena(std::size_t max_block = std::size_t{4} << 20U) : max_block_(max_block) {}

  /// Drops the lists. About `list_count` are to come, of much the same length.
  void clear(std::size_t list_count);
  /// Returns a copy that is good until `clear`. Several threads may call it at once.
  const std::uint32_t* keep(std::span<const std::uint32_t> list);

 private:
  std::uint32_t* allocate(std::size_t size);

  std::size_t max_block_;
  std::size_t list_count_ = 1;
  std::vector<std::vector<std::uint32_t>> blocks_;
  std::size_t current_ = 0;  ///< the block that is being filled
  std::size_t used_ = 0;     ///< of that block
  std::mutex mutex_;
};

}  // namespace simrun::models::particles
