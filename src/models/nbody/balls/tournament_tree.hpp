#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/constants.hpp"

namespace simrun::models {

/// One time for each of a fixed number of things, and which is the earliest; of equals, the first.
/// It is a tournament of eight at a table, so that a round reads one line of the cache.
class TournamentTree {
 public:
  explicit TournamentTree(std::size_t count) {
    do {
      count = (count + seats - 1) / seats;
      rounds_.push_back({std::vector<Node>(count), std::vector<std::uint32_t>(count)});
      if (count > few_tables) ++late_round_;
    } while (count > 1);
  }

  double time() const { return time_; }
  std::size_t index() const { return rounds_.back().winners.front(); }

  void prefetch(std::size_t index) const { __builtin_prefetch(&rounds_.front().tables[index / seats]); }

  /// If that brings something into the last few rounds, so that it will soon be due, it says which.
  std::optional<std::size_t> set(std::size_t index, double time) {
    std::optional<std::size_t> contender;
    const std::uint32_t* entrants = nullptr;
    for (Level& round : rounds_) {
      std::array<double, seats>& times = round.tables[index / seats].times;
      const double old_time = times[index % seats];
      times[index % seats] = time;
      // Written so as to have no branch but the one that ends the climb.
      const auto of_two = [&](std::size_t k) { return std::min(times[k], times[k + 1]); };
      const auto of_four = [&](std::size_t k) { return std::min(of_two(k), of_two(k + 2)); };
      const double least = std::min(of_four(0), of_four(4));
      if (std::min(old_time, time) > least) return contender;
      unsigned leaders = 0;
#pragma GCC unroll 8
      for (std::size_t k = 0; k < seats; ++k) leaders |= static_cast<unsigned>(times[k] <= least) << k;
      time = least;
      index /= seats;
      const std::size_t seat = index * seats + static_cast<std::size_t>(std::countr_zero(leaders));
      const std::uint32_t winner = entrants != nullptr ? entrants[seat] : static_cast<std::uint32_t>(seat);
      if (&round == &rounds_[late_round_] && winner != round.winners[index]) contender = winner;
      round.winners[index] = winner;
      entrants = round.winners.data();
    }
    time_ = time;
    return contender;
  }

 private:
  static constexpr std::size_t seats = 8;
  static constexpr std::size_t few_tables = 64;

  struct alignas(64) Node {
    std::array<double, seats> times{infinity, infinity, infinity, infinity, infinity, infinity, infinity, infinity};
  };
  struct Level {
    std::vector<Node> tables;
    std::vector<std::uint32_t> winners;  ///< of each table
  };

  std::vector<Level> rounds_;
  std::size_t late_round_ = 0;
  double time_ = infinity;
};

}  // namespace simrun::models
