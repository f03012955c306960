#include "support/allocation.hpp"

#include <cstdlib>
#include <new>

#if defined(__SANITIZE_ADDRESS__)
#define SIMRUN_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SIMRUN_ADDRESS_SANITIZER
#endif
#endif

namespace {

thread_local std::size_t allocations = 0;

}  // namespace

std::size_t simrun::tests::allocation_count() { return allocations; }

#ifdef SIMRUN_ADDRESS_SANITIZER

// Replacing operator new would switch off the sanitizer's checks of delete, so its own hook does the counting.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void __sanitizer_malloc_hook(const volatile void* /*memory*/, std::size_t /*size*/) { ++allocations; }

#else

void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size == 0 ? 1 : size)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

#endif
