#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "core/namespaces.hpp"

namespace simrun::models {

/// Addresses that wait their turn to be prefetched. A core has room for about twenty cache misses at once, and drops or
/// stalls on prefetches beyond that, so they must be spread through the work. If they pile up, the oldest are lost.
class PrefetchQueue {
 public:
  PrefetchQueue() { addresses_.fill(&capacity); }

  template <class... Records>
  void add(const Records*... records) {
    ((addresses_[added_++ % capacity] = records), ...);
  }

  template <class Item, class AddressOf>
  void add_each(std::span<const Item> items, const AddressOf& address_of) {
    for (const Item item : items) add(address_of(item));
    issued_ = added_ - std::min(added_ - issued_, capacity / 2);
  }

  /// If fewer are waiting, it makes up the count with needless ones, which cost less than a mispredicted branch.
  template <std::size_t count>
  [[gnu::always_inline]] void issue() {
    static_assert(count <= padding);
    if (added_ == 0) return;
    const std::size_t first = issued_ % capacity;
    const void* const* addresses = &addresses_[std::max(first, capacity * static_cast<std::size_t>(issued_ == added_))];
    for (std::size_t k = 0; k < count; ++k) __builtin_prefetch(addresses[k]);
    issued_ = std::min(issued_ + std::min(count, capacity - first), added_);
  }

 private:
  static constexpr std::size_t capacity = 256;
  static constexpr std::size_t padding = 8;

  std::array<const void*, capacity + padding> addresses_;  ///< a ring, and then an address that stays in the cache
  std::size_t added_ = 0;
  std::size_t issued_ = 0;
};

}  // namespace simrun::models
