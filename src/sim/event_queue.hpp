#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/constants.hpp"

namespace simrun::sim {

/// The future event list, ordered by time. At one time the lower `kind` goes first, and within a kind, the one that was
/// scheduled first.
///
/// The next entry is kept apart, and the rest are in a binary tournament tree: with n slots, node n + s is slot s, and
/// node i < n is the earlier of nodes 2i and 2i + 1. Unlike a heap's, the path of an update is known beforehand, so it
/// needs no branch. Most events schedule another, so taking one leaves the front vacant, and one update does for both.
template <class Kind>
class EventQueue {
 public:
  struct Entry {
    double time = infinity;
    std::uint64_t order = UINT64_MAX;  ///< the kind, then a serial number
    std::uint32_t subject = 0;         ///< in a free slot, the next free one
    std::uint32_t cancellable = 0;     ///< as wide as `subject`, so that an entry is copied in whole words

    Kind kind() const { return static_cast<Kind>(order >> serial_bits); }
    bool operator<(const Entry& other) const {
      if (time == other.time) [[unlikely]]
        return order < other.order;
      return time < other.time;
    }
  };

  EventQueue() { grow(); }

  void schedule(double time, Kind kind, std::uint32_t subject) { push({time, order_of(kind), subject}); }

  /// A subject may have one such entry at a time. Subjects should be small numbers, since they index a table.
  void schedule_cancellable(double time, Kind kind, std::uint32_t subject) {
    if (subject >= slot_of_.size()) [[unlikely]]
      make_room_for(subject);
    push({time, order_of(kind), subject, 1});
  }
  /// The subject must have a cancellable entry that is still to come.
  void cancel(std::uint32_t subject) {
    if (!is_front_vacant_ && front_.cancellable != 0 && front_.subject == subject) {
      is_front_vacant_ = true;
    } else {
      clear(slot_of_[subject]);
    }
  }

  double next_time() const { return peek().time; }
  /// True if the next entry is at `time`, which is finite, and of a kind before `kind`.
  bool has_earlier_kind(double time, Kind kind) const { return peek().time == time && peek().kind() < kind; }
  std::size_t size() const { return slots_in_use_ + static_cast<std::size_t>(!is_front_vacant_); }

  Entry take_next() {
    // Field by field, as they were written: a wider load would wait for the stores to drain.
    const Entry next{peek().time, peek().order, peek().subject};
    if (std::exchange(is_front_vacant_, true)) clear(nodes_[1].slot);
    return next;
  }

 private:
  static constexpr unsigned serial_bits = 56;
  static constexpr std::uint32_t no_slot = UINT32_MAX;

  struct Node {
    std::int64_t key = 0;  ///< in the order of the times; those of free slots come after infinity, and all differ
    std::uint32_t slot = 0;
  };

  static std::int64_t key_of(double time) {
    const auto bits = std::bit_cast<std::int64_t>(time);
    return bits < 0 ? -(bits & INT64_MAX) : bits;
  }
  static Node free_node(std::uint32_t slot) { return {INT64_MAX - slot, slot}; }

  Node earlier(Node a, Node b) const {
    if (a.key == b.key) [[unlikely]]
      return entries_[a.slot].order < entries_[b.slot].order ? a : b;
    // g++ would make a branch of a conditional expression.
    const std::uint32_t if_b = -static_cast<std::uint32_t>(b.key < a.key);
    return {std::min(a.key, b.key), a.slot ^ ((a.slot ^ b.slot) & if_b)};
  }

  void update(Node leaf) {
    Node* const nodes = nodes_.data();
    for (std::size_t index = nodes_.size() / 2 + leaf.slot; index > 1; index /= 2) {
      nodes[index] = leaf;
      leaf = earlier(leaf, nodes[index ^ 1U]);
    }
    nodes[1] = leaf;
  }

  const Entry& peek() const { return is_front_vacant_ ? entries_[nodes_[1].slot] : front_; }
  std::uint64_t order_of(Kind kind) { return static_cast<std::uint64_t>(kind) << serial_bits | serial_++; }

  void push(Entry entry) {
    std::uint32_t slot = nodes_[1].slot;
    if (!std::exchange(is_front_vacant_, false)) {
      slot = claim_slot();
      if (entry < front_) std::swap(entry, front_);
    } else if (entry < entries_[slot]) {
      front_ = entry;
      return;
    } else {
      front_ = entries_[slot];
    }
    entries_[slot] = entry;
    if (entry.cancellable != 0) slot_of_[entry.subject] = slot;
    update({key_of(entry.time), slot});
  }

  std::uint32_t claim_slot() {
    if (first_free_ == no_slot) [[unlikely]]
      grow();
    ++slots_in_use_;
    return std::exchange(first_free_, entries_[first_free_].subject);
  }

  void clear(std::uint32_t slot) {
    --slots_in_use_;
    entries_[slot] = {.subject = std::exchange(first_free_, slot)};
    update(free_node(slot));
  }

  /// Doubles the slots, which must all be in use.
  [[gnu::noinline]] void grow() {
    const std::size_t used = entries_.size();
    const std::size_t count = std::max<std::size_t>(2 * used, 2);
    entries_.resize(count);
    nodes_.resize(2 * count);
    for (auto slot = static_cast<std::uint32_t>(count); slot-- > 0;) {
      if (slot >= used) entries_[slot].subject = std::exchange(first_free_, slot);
      nodes_[count + slot] = slot >= used ? free_node(slot) : Node{key_of(entries_[slot].time), slot};
    }
    for (std::size_t index = count - 1; index > 0; --index)
      nodes_[index] = earlier(nodes_[2 * index], nodes_[2 * index + 1]);
  }

  [[gnu::noinline]] void make_room_for(std::uint32_t subject) { slot_of_.resize(subject + std::size_t{1}); }

  std::vector<Entry> entries_;  ///< by slot
  std::vector<Node> nodes_;
  std::vector<std::uint32_t> slot_of_;  ///< by subject
  std::uint64_t serial_ = 0;
  std::size_t slots_in_use_ = 0;
  std::uint32_t first_free_ = no_slot;
  Entry front_;
  bool is_front_vacant_ = true;
};

}  // namespace simrun::sim
