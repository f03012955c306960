#pragma once

#include <algorithm>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::core {

template <class Item>
void sort_and_drop_repeats(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

}  // namespace simrun::core
