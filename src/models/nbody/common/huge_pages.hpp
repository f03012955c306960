#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::models {

/// A vector for random access. If it is large, it asks for huge pages, to reduce TLB misses.
template <class Element>
std::vector<Element> vector_in_huge_pages(std::size_t count) {
  std::vector<Element> elements;
  elements.reserve(count);
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page = std::size_t{2} << 20U;
  void* start = elements.data();
  std::size_t bytes = count * sizeof(Element);
  if (std::align(page, page, start, bytes) != nullptr) madvise(start, bytes / page * page, MADV_HUGEPAGE);
#endif
  elements.resize(count);
  return elements;
}

}  // namespace simrun::models
