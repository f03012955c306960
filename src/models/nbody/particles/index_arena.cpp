#include "models/nbody/particles/index_arena.hpp"

#include <algorithm>
#include <utility>

#include "models/nbody/common/huge_pages.hpp"

namespace simrun::models::particles {

void IndexArena::clear(std::size_t list_count) {
  list_count_ = std::max<std::size_t>(list_count, 1);
  current_ = used_ = 0;
}

std::uint32_t* IndexArena::allocate(std::size_t size) {
  const std::scoped_lock lock(mutex_);
  if (used_ > 0 && used_ + size > blocks_[current_].size()) {
    ++current_;
    used_ = 0;
  }
  if (current_ == blocks_.size()) blocks_.emplace_back();
  std::vector<std::uint32_t>& block = blocks_[current_];
  if (size > block.size()) {
    const std::size_t with_room = size + size / 8;
    block = vector_in_huge_pages<std::uint32_t>(std::clamp<std::size_t>(max_block_ / with_room, 1, list_count_) *
                                                with_room);
  }
  return block.data() + std::exchange(used_, used_ + size);
}

const std::uint32_t* IndexArena::keep(std::span<const std::uint32_t> list) {
  if (list.empty()) return nullptr;
  std::uint32_t* const place = allocate(list.size());
  std::ranges::copy(list, place);
  return place;
}

}  // namespace simrun::models::particles
