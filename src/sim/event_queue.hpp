#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/constants.hpp"

namespace simrun::sim {

/// The future event list, as a binary heap ordered by time. At one time the lower `kind` goes first, and within a kind,
/// the one that was scheduled first.
///
/// Most events schedule another, so taking one leaves the root vacant, and the next entry sinks from there.
template <class Kind>
class EventQueue {
 public:
  struct Entry {
    double time = 0;
    std::uint64_t order = 0;  ///< the kind, then a serial number
    std::uint32_t subject = 0;
    std::uint32_t cancellable = 0;  ///< as wide as `subject`, so that an entry is copied in whole words

    Kind kind() const { return static_cast<Kind>(order >> serial_bits); }
    bool operator<(const Entry& other) const {
      // Ties are rare, so this branch is well predicted, and the usual comparison needs none.
      if (time == other.time) [[unlikely]]
        return order < other.order;
      return time < other.time;
    }
  };

  void schedule(double time, Kind kind, std::uint32_t subject) { push({time, order_of(kind), subject}); }

  /// A subject may have one such entry at a time. Subjects should be small numbers, since they index a table.
  void schedule_cancellable(double time, Kind kind, std::uint32_t subject) {
    if (subject >= heap_index_.size()) heap_index_.resize(subject + std::size_t{1});
    push({time, order_of(kind), subject, 1});
  }
  /// The subject must have a cancellable entry that is still to come.
  void cancel(std::uint32_t subject) {
    fill_root();
    remove(heap_index_[subject]);
  }

  double next_time() const {
    const Entry* next = peek();
    return next != nullptr ? next->time : infinity;
  }
  /// True if the next entry is at `time`, and of a kind before `kind`.
  bool has_earlier_kind(double time, Kind kind) const {
    const Entry* next = peek();
    return next != nullptr && next->time == time && next->kind() < kind;
  }
  std::size_t size() const { return heap_.size() - static_cast<std::size_t>(is_root_vacant_); }

  Entry take_next() {
    fill_root();
    is_root_vacant_ = true;
    // Field by field, as they were written: a wider load would wait for the stores to drain.
    return {heap_.front().time, heap_.front().order, heap_.front().subject};
  }

 private:
  static constexpr unsigned serial_bits = 56;

  std::uint64_t order_of(Kind kind) { return static_cast<std::uint64_t>(kind) << serial_bits | serial_++; }

  void put(std::size_t index, const Entry& entry) {
    heap_[index] = entry;
    if (entry.cancellable != 0) heap_index_[entry.subject] = index;
  }

  const Entry* peek() const {
    if (!is_root_vacant_) return heap_.empty() ? nullptr : heap_.data();
    return heap_.size() > 1 ? &heap_[earlier_of_pair(1)] : nullptr;
  }

  std::size_t earlier_of_pair(std::size_t child) const {
    return child + 1 < heap_.size() ? child + static_cast<std::size_t>(heap_[child + 1] < heap_[child]) : child;
  }

  void fill_root() {
    if (std::exchange(is_root_vacant_, false)) remove(0);
  }

  void push(const Entry& entry) {
    if (std::exchange(is_root_vacant_, false)) return sink_from_root(entry);
    heap_.emplace_back();
    rise(heap_.size() - 1, entry);
  }

  void sink_from_root(const Entry& entry) {
    std::size_t index = 0;
    while (2 * index + 1 < heap_.size()) {
      const std::size_t child = earlier_of_pair(2 * index + 1);
      if (entry < heap_[child]) break;
      put(index, heap_[child]);
      index = child;
    }
    put(index, entry);
  }

  void rise(std::size_t index, const Entry& entry) {
    for (; index > 0 && entry < heap_[(index - 1) / 2]; index = (index - 1) / 2) put(index, heap_[(index - 1) / 2]);
    put(index, entry);
  }

  /// The gap sinks to the bottom of the heap, and the last entry rises from there.
  void remove(std::size_t index) {
    const Entry last = heap_.back();
    heap_.pop_back();
    if (index == heap_.size()) return;
    for (std::size_t child = 2 * index + 1; child < heap_.size(); child = 2 * index + 1) {
      child = earlier_of_pair(child);
      put(index, heap_[child]);
      index = child;
    }
    rise(index, last);
  }

  std::vector<Entry> heap_;
  std::vector<std::size_t> heap_index_;
  std::uint64_t serial_ = 0;
  bool is_root_vacant_ = false;
};

}  // namespace simrun::sim
