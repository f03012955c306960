#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

#include "core/parallel.hpp"

namespace simrun::models::particles {

/// A range of a parallel loop. Its bounds never depend on the thread count, so neither does a sum made chunk by chunk.
struct Chunk {
  std::size_t index;
  std::size_t first;
  std::size_t end;
};

/// The size of a chunk of a loop that does little for each item.
constexpr std::size_t light_chunk = 8192;

constexpr std::size_t chunk_count(std::size_t count, std::size_t size) { return (count + size - 1) / size; }

template <class Work>
void for_each_chunk(std::size_t count, std::size_t size, const Work& work) {
  const auto run = [&](std::size_t index) { work(Chunk{index, index * size, std::min(count, (index + 1) * size)}); };
  if (count > size) return parallel_for(chunk_count(count, size), std::cref(run));
  if (count > 0) run(0);
}

}  // namespace simrun::models::particles
