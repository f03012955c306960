#include "models/nbody/particles/index_arena.hpp"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "core/parallel.hpp"

namespace simrun::models::particles {
namespace {

TEST(IndexArena, KeepsListsOfAnyLengthThroughReuse) {
  std::mt19937 random(7);
  IndexArena arena(100);
  for (int round = 0; round < 50; ++round) {
    std::vector<std::vector<std::uint32_t>> lists(1 + random() % 30);
    for (std::vector<std::uint32_t>& list : lists) {
      list.resize(random() % 4 == 0 ? random() % 400 : random() % 12);
      std::iota(list.begin(), list.end(), static_cast<std::uint32_t>(random()));
    }
    arena.clear(lists.size());
    std::vector<const std::uint32_t*> kept(lists.size());
    parallel_for(lists.size(), [&](std::size_t k) { kept[k] = arena.keep(lists[k]); });
    for (std::size_t k = 0; k < lists.size(); ++k)
      EXPECT_EQ(std::vector(kept[k], kept[k] + lists[k].size()), lists[k]) << "round " << round;
  }
}

}  // namespace
}  // namespace simrun::models::particles
