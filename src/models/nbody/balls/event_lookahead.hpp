#pragma once

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "models/nbody/balls/tournament_tree.hpp"

namespace simrun::models {

/// Announces the entries of an event queue a fixed number of turns before they are due, so that their data can be
/// prefetched: late enough to stay in the cache and the TLB, and early enough to arrive.
///
/// It merges the first entries of the queue's groups. One that closely follows another of its group is announced late.
class EventLookahead {
 public:
  /// The queue must have more than one group.
  explicit EventLookahead(const TournamentTree& queue)
      : unannounced_(queue.group_count()), firsts_(queue.group_count()) {}

  /// Call it after an index's time is set.
  void note(const TournamentTree& queue, std::size_t index) {
    const std::size_t group = queue.group_of(index);
    const std::size_t first = queue.first_in(group);
    if (std::exchange(firsts_[group], first) != first || first == index) unannounced_.set(group, queue.time_in(group));
  }

  /// The index of the next entry, unless enough of those announced are still to come after `now`.
  std::optional<std::size_t> announce(double now) {
    double& oldest = announced_times_[announced_ % lead];
    if (oldest > now || unannounced_.time() == infinity) return std::nullopt;
    oldest = unannounced_.time();
    ++announced_;
    const std::size_t group = unannounced_.index();
    unannounced_.set(group, infinity);
    return firsts_[group];
  }

 private:
  static constexpr std::size_t lead = 8;

  TournamentTree unannounced_;       ///< by group
  std::vector<std::size_t> firsts_;  ///< of each group
  std::array<double, lead> announced_times_{};
  std::size_t announced_ = 0;
};

}  // namespace simrun::models
