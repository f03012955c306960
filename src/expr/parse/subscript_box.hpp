#pragma once

#include <cstddef>
#include <cstdint>

#include "expr/parse/subscripts.hpp"

namespace simrun::expr {

/// The elements of an array that has no gaps, numbered row by row.
struct SubscriptBox {
  std::size_t rank() const { return lowest.rank; }
  /// How many values index k takes.
  std::size_t count(std::size_t k) const {
    return static_cast<std::size_t>(std::int64_t{highest.at[k]} - lowest.at[k] + 1);
  }

  std::size_t size() const {
    std::size_t product = 1;
    for (std::size_t k = 0; k < rank(); ++k) product *= count(k);
    return product;
  }

  bool contains(Subscripts element) const {
    for (std::size_t k = 0; k < rank(); ++k) {
      if (element.at[k] < lowest.at[k] || element.at[k] > highest.at[k]) return false;
    }
    return element.rank == rank();
  }

  std::size_t offset_of(Subscripts element) const {
    std::size_t offset = 0;
    for (std::size_t k = 0; k < rank(); ++k)
      offset = offset * count(k) + static_cast<std::size_t>(element.at[k] - lowest.at[k]);
    return offset;
  }

  Subscripts at(std::size_t offset) const {
    Subscripts element = lowest;
    for (std::size_t k = rank(); k-- > 0; offset /= count(k))
      element.at[k] += static_cast<std::int32_t>(offset % count(k));
    return element;
  }

  Subscripts lowest;
  Subscripts highest;
};

}  // namespace simrun::expr
