#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/constants.hpp"

namespace simrun::models {

/// A priority queue with one time for each index; ties go to the lowest index. It is an 8-ary tournament tree, in which
/// a node is one cache line.
class TournamentTree {
 public:
  explicit TournamentTree(std::size_t count) {
    do {
      count = (count + arity - 1) / arity;
      levels_.push_back({std::vector<Node>(count), std::vector<std::uint32_t>(count)});
      if (count > few_nodes) ++notify_level_;
    } while (count > 1);
  }

  double time() const { return time_; }
  std::size_t index() const { return levels_.back().winners.front(); }

  void prefetch(std::size_t index) const { __builtin_prefetch(&levels_.front().nodes[index / arity]); }

  /// Sets an index's time. If that brings a new winner into the top levels, returns it, as it will soon be due.
  std::optional<std::size_t> set(std::size_t index, double time) {
    std::optional<std::size_t> contender;
    const std::uint32_t* child_winners = nullptr;
    for (Level& level : levels_) {
      std::array<double, arity>& times = level.nodes[index / arity].times;
      const double old_time = times[index % arity];
      times[index % arity] = time;
      // Written so as to have no branch but the one that ends the climb.
      const auto of_two = [&](std::size_t k) { return std::min(times[k], times[k + 1]); };
      const auto of_four = [&](std::size_t k) { return std::min(of_two(k), of_two(k + 2)); };
      const double min_time = std::min(of_four(0), of_four(4));
      if (std::min(old_time, time) > min_time) return contender;
      unsigned min_mask = 0;
#pragma GCC unroll 8
      for (std::size_t k = 0; k < arity; ++k) min_mask |= static_cast<unsigned>(times[k] <= min_time) << k;
      time = min_time;
      index /= arity;
      const std::size_t child = index * arity + static_cast<std::size_t>(std::countr_zero(min_mask));
      const std::uint32_t winner = child_winners != nullptr ? child_winners[child] : static_cast<std::uint32_t>(child);
      if (&level == &levels_[notify_level_] && winner != level.winners[index]) contender = winner;
      level.winners[index] = winner;
      child_winners = level.winners.data();
    }
    time_ = time;
    return contender;
  }

 private:
  static constexpr std::size_t arity = 8;
  static constexpr std::size_t few_nodes = 64;

  struct alignas(64) Node {
    std::array<double, arity> times{infinity, infinity, infinity, infinity, infinity, infinity, infinity, infinity};
  };
  struct Level {
    std::vector<Node> nodes;
    std::vector<std::uint32_t> winners;  ///< of each node
  };

  std::vector<Level> levels_;
  std::size_t notify_level_ = 0;
  double time_ = infinity;
};

}  // namespace simrun::models
