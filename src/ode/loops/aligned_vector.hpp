#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace simrun::ode {

template <class Value>
struct CacheLineAllocator {
  using value_type = Value;
  static constexpr std::align_val_t line{64};

  CacheLineAllocator() = default;
  template <class Other>
  explicit CacheLineAllocator(const CacheLineAllocator<Other>& /*other*/) {}

  bool operator==(const CacheLineAllocator&) const = default;

  Value* allocate(std::size_t count) { return static_cast<Value*>(::operator new(count * sizeof(Value), line)); }
  void deallocate(Value* values, std::size_t /*count*/) { ::operator delete(values, line); }
};

/// Numbers for loops to read. A register that straddles a boundary of its own size takes twice as long to load.
using AlignedVector = std::vector<double, CacheLineAllocator<double>>;

}  // namespace simrun::ode
