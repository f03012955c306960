#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/clock.hpp"

namespace simrun {

/// One time for each of a fixed number of things, and which is the earliest; of equals, the first.
/// It is a tournament of eight at a table, so that a round reads one line of the cache.
class Earliest {
 public:
  explicit Earliest(std::size_t count) {
    do {
      count = (count + seats - 1) / seats;
      rounds_.push_back({std::vector<Table>(count), std::vector<std::uint32_t>(count)});
    } while (count > 1);
  }

  double time() const { return time_; }
  std::size_t index() const { return rounds_.back().winners.front(); }

  void set(std::size_t index, double time) {
    const std::uint32_t* entrants = nullptr;
    for (Round& round : rounds_) {
      std::array<double, seats>& times = round.tables[index / seats].times;
      const double old_time = times[index % seats];
      times[index % seats] = time;
      std::size_t seat = 0;
      double least = times[0];
      for (std::size_t k = 1; k < seats; ++k) {
        seat = times[k] < least ? k : seat;
        least = times[k] < least ? times[k] : least;
      }
      if (old_time > least && time > least) return;
      time = least;
      index /= seats;
      seat += index * seats;
      round.winners[index] = entrants != nullptr ? entrants[seat] : static_cast<std::uint32_t>(seat);
      entrants = round.winners.data();
    }
    time_ = time;
  }

 private:
  static constexpr std::size_t seats = 8;

  struct alignas(64) Table {
    std::array<double, seats> times{infinity, infinity, infinity, infinity, infinity, infinity, infinity, infinity};
  };
  struct Round {
    std::vector<Table> tables;
    std::vector<std::uint32_t> winners;  ///< of each table
  };

  std::vector<Round> rounds_;
  double time_ = infinity;
};

}  // namespace simrun
