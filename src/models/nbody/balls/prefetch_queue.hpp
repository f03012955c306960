#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <utility>

#include "core/namespaces.hpp"

namespace simrun::models {

/// Addresses that wait their turn to be prefetched. A core has room for about twenty cache misses at once, and drops or
/// stalls on prefetches beyond that, so they must be spread through the work. If they pile up, the oldest are lost.
class PrefetchQueue {
 public:
  PrefetchQueue() { addresses_.fill(&capacity); }

  template <class... Records>
  void add(const Records*... records) {
    const void** next = extend(sizeof...(records));
    ((*next++ = records), ...);
  }

  /// Adds those of the first `count` items. It works out all the addresses, in a loop of a fixed length.
  template <class Item, std::size_t size, class AddressOf>
  void add_first(std::size_t count, std::span<const Item, size> items, const AddressOf& address_of) {
    static_assert(size <= padding);
    std::ranges::transform(items, extend(std::min(count, size)), address_of);
  }

  /// If fewer are waiting, it makes up the count with needless ones, which cost less than a mispredicted branch.
  template <std::size_t count>
  [[gnu::always_inline]] void issue() {
    static_assert(count <= padding);
    if (added_ == 0) return;
    for (std::size_t k = 0; k < count; ++k) __builtin_prefetch(addresses_[issued_ + k]);
    issued_ = std::min(issued_ + count, added_);
  }

 private:
  static constexpr std::size_t capacity = 512;
  static constexpr std::size_t padding = 32;

  /// Returns where to write `count` more.
  const void** extend(std::size_t count) {
    if (added_ > capacity) [[unlikely]]
      move_to_front();
    return &addresses_[std::exchange(added_, added_ + count)];
  }

  [[gnu::noinline]] void move_to_front() {
    const std::size_t kept = std::min(added_ - issued_, capacity / 4);
    std::copy_n(&addresses_[added_ - kept], kept, addresses_.begin());
    issued_ = 0;
    added_ = kept;
  }

  std::array<const void*, capacity + 2 * padding> addresses_;
  std::size_t added_ = 0;
  std::size_t issued_ = 0;
};

}  // namespace simrun::models
