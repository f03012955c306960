#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "core/constants.hpp"
#include "models/nbody/balls/prefetch_queue.hpp"
#include "models/nbody/common/huge_pages.hpp"
#include "models/nbody/common/lane_arithmetic.hpp"

namespace simrun::models {

/// A priority queue with one time for each index; ties go to the lowest index. It is an 8-ary tournament tree, in which
/// a node is one cache line.
class TournamentTree {
 public:
  explicit TournamentTree(std::size_t count) {
    do {
      count = (count + arity - 1) / arity;
      levels_.push_back({vector_in_huge_pages<Node>(count), vector_in_huge_pages<std::uint32_t>(count)});
      if (count > max_groups) ++group_level_;
    } while (count > 1);
  }

  double time() const { return time_; }
  std::size_t index() const { return levels_.back().winners.front(); }

  /// The indices are in at most `max_groups` groups, each of those under one node. These two need more than one group.
  std::size_t first_in(std::size_t group) const { return levels_[group_level_].winners[group]; }
  double time_in(std::size_t group) const {
    return levels_[group_level_ + 1].nodes[group / arity].times[group % arity];
  }
  std::size_t group_of(std::size_t index) const { return index >> std::countr_zero(arity) * (group_level_ + 1); }
  std::size_t group_count() const { return levels_[group_level_].nodes.size(); }

  /// Adds the nodes above an index, but for the top levels, which stay in the cache.
  void prefetch(std::size_t index, PrefetchQueue& queue) const {
    for (const Level& level : std::span(levels_).first(group_level_)) {
      index /= arity;
      queue.add(&level.nodes[index], &level.winners[index]);
    }
  }

  void set(std::size_t index, double time) {
    const std::uint32_t* child_winners = nullptr;
    Double4 least = all_lanes(time);
    for (Level& level : levels_) {
      std::array<double, arity>& times = level.nodes[index / arity].times;
      const double old_time = times[index % arity];
      const double new_time = least[0];
      // Whole registers are stored, because a load cannot take its value from a recent store of a part.
      const auto slot = static_cast<std::int64_t>(index % arity);
      const Double4 low = LaneMask{0, 1, 2, 3} == slot ? least : load_lanes(times.data());
      const Double4 high = LaneMask{4, 5, 6, 7} == slot ? least : load_lanes(&times[lane_count]);
      std::memcpy(times.data(), &low, sizeof low);
      std::memcpy(&times[lane_count], &high, sizeof high);
      least = least_lane(high < low ? high : low);
      if (std::min(old_time, new_time) > least[0]) return;
      const unsigned min_mask = bits_of(low <= least) | bits_of(high <= least) << lane_count;
      index /= arity;
      const std::size_t child = index * arity + static_cast<std::size_t>(std::countr_zero(min_mask));
      level.winners[index] = child_winners != nullptr ? child_winners[child] : static_cast<std::uint32_t>(child);
      child_winners = level.winners.data();
    }
    time_ = least[0];
  }

 private:
  static constexpr std::size_t arity = 8;
  static constexpr std::size_t max_groups = 512;

  struct alignas(64) Node {
    std::array<double, arity> times{infinity, infinity, infinity, infinity, infinity, infinity, infinity, infinity};
  };
  struct Level {
    std::vector<Node> nodes;
    std::vector<std::uint32_t> winners;  ///< of each node
  };

  std::vector<Level> levels_;
  std::size_t group_level_ = 0;
  double time_ = infinity;
};

}  // namespace simrun::models
