#include "cli/heap.hpp"

#include <cstdlib>  // defines __GLIBC__

#if defined(__GLIBC__) && defined(__linux__)
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdint>
#include <initializer_list>
#include <memory>

namespace simrun::cli {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20U;

/// False where memory counts against a limit before it is touched.
bool is_address_space_free() {
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return false;
  }
  const int file = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  char policy = 0;
  const bool overcommits = read(file, &policy, 1) == 1 && policy != '2';
  close(file);
  return overcommits;
}

/// The heap keeps what is freed, which spares clearing it again. But a block that is a good part of the whole process
/// could raise its peak by as much, so that goes back to the system, as it would from a mapping of its own.
[[gnu::noinline]] void return_pages(void* block, std::size_t size) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const std::size_t peak = static_cast<std::size_t>(usage.ru_maxrss) * 1024;
  if (size >= peak / 8 && std::align(huge_page, huge_page, block, size) != nullptr)
    madvise(block, size / huge_page * huge_page, MADV_DONTNEED);
}

}  // namespace

/// Advice holds only for the pages that the heap has already, so it is first made to grow, and never to shrink.
void prefer_huge_pages() {
  constexpr int reserved = 1 << 30;
  constexpr int usual_padding = 128 << 10;
  constexpr int largest_in_heap = 32 << 20;  // once the reserve is spent; it is where glibc's own threshold stops

  // Merging small blocks long after they are freed misses the cache for each.
  mallopt(M_MXFAST, 0);
  if (!is_address_space_free()) return;
  mallopt(M_MMAP_THRESHOLD, largest_in_heap);
  mallopt(M_TRIM_THRESHOLD, reserved + largest_in_heap);
  mallopt(M_TOP_PAD, reserved);
  // This block makes the heap grow, and is then stretched to where a huge page begins. It is never touched or freed.
  constexpr std::size_t first_size = std::size_t{2} * usual_padding;
  static void* volatile filler = std::malloc(first_size);
  mallopt(M_TOP_PAD, usual_padding);
  const auto first = reinterpret_cast<std::uintptr_t>(filler);
  const auto end = reinterpret_cast<std::uintptr_t>(sbrk(0));
  if (end - first - reserved > huge_page) return;  // malloc is not glibc's, or found no room
  const std::size_t size = (first + 2 * first_size + huge_page) / huge_page * huge_page - first;
  madvise(static_cast<char*>(filler) + size, end - first - size, MADV_HUGEPAGE);
  filler = std::realloc(filler, size);
}

}  // namespace simrun::cli

#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wsized-deallocation"  // the other operators stay the library's
#endif

void operator delete(void* block, std::size_t size) noexcept {  // NOLINT(misc-new-delete-overloads)
  if (size >= 4 * simrun::cli::huge_page) simrun::cli::return_pages(block, size);
  ::operator delete(block);
}
#else
void simrun::cli::prefer_huge_pages() {}
#endif
