#include "models/nbody/particles/packed_neighbour_lists.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "core/diagnostic.hpp"
#include "core/math/simd.hpp"
#include "core/text.hpp"
#include "models/nbody/common/lane_arithmetic.hpp"
#include "models/nbody/particles/chunks.hpp"

namespace simrun::models::particles {
namespace {

constexpr std::size_t max_entries = 1'000'000'000;

constexpr std::uint32_t byte_bits = 8;
using Indices = std::uint32_t __attribute__((vector_size(byte_bits * sizeof(std::uint32_t))));

/// For each byte, the positions of the bits that are set, packed to the front, and how many they are.
struct Packing {
  constexpr Packing() {
    for (std::uint32_t byte = 0; byte < counts.size(); ++byte) {
      for (std::uint32_t bit = 0; bit < byte_bits; ++bit) {
        if ((byte >> bit & 1U) != 0) positions[byte][counts[byte]++] = bit;
      }
    }
  }

  alignas(32) std::array<std::array<std::uint32_t, byte_bits>, 256> positions{};
  std::array<std::uint8_t, 256> counts{};
};
constexpr Packing packing;

/// Appends `first + k` for each bit k that is set, and writes a whole `Indices`.
[[gnu::always_inline]] inline void append_sites(std::uint32_t*& next, std::uint32_t first, std::uint8_t bits) {
  Indices packed;
  std::memcpy(&packed, packing.positions[bits].data(), sizeof packed);
  packed += first;
  std::memcpy(next, &packed, sizeof packed);
  next += packing.counts[bits];
}

/// The sites' x, y and z as floats, in units of the reach. They settle nearly every pair, twice as many at a time.
///
/// If no coordinate is beyond m, each is off by m*eps/2 at most, and a squared distance near 1 by less than
/// (4*m + 8)*eps. A pair that is nearer to 1 than that is left to the doubles, so the lists are theirs exactly.
struct RoughColumns {
  RoughColumns() = default;
  /// They stay empty without AVX2, or if they would be too rough to help.
  RoughColumns(const CellList& sites, double reach) {
    const std::span all(sites.data(), sites.size());
    double largest = 0;
    for (const Site& site : all)
      largest = std::max({largest, std::abs(site.position[0]), std::abs(site.position[1]), std::abs(site.position[2])});
    const double per_reach = 1 / reach;
    if (!has_wide_lanes() || !(largest * per_reach < 1000)) return;
    error = static_cast<float>(4 * largest * per_reach + 8) * std::numeric_limits<float>::epsilon();
    for (std::vector<float>& column : columns) column.resize(all.size() + byte_bits);
    for (std::size_t site = 0; site < all.size(); ++site) {
      for (std::size_t axis = 0; axis < 3; ++axis)
        columns[axis][site] = static_cast<float>(all[site].position[axis] * per_reach);
    }
  }

  std::array<std::vector<float>, 3> columns;
  float error = 0;
};

}  // namespace

/// Makes the lists of one chunk. A few bodies that follow each other in a row look through the same windows of sites,
/// one window in each row within reach, and the windows only ever slide forward.
class PackedNeighbourLists::Search {
 public:
  Search(const CellList& sites, const RoughColumns& rough, double reach, std::size_t first)
      : sites_(sites), rough_(rough), keys_(sites.keys()), reach_(reach) {
    for (std::size_t row = 0; row < sites.row_offsets().size(); ++row) {
      const std::uint64_t key = keys_[sites.member(first)] + sites.row_offsets()[row] - CellList::cells_in_reach;
      windows_[row].first = windows_[row].end =
          static_cast<std::uint32_t>(std::ranges::lower_bound(keys_, key) - keys_.begin());
    }
  }

  /// Adds the lists of the next few bodies from k on, and returns the body after them.
  template <bool adds_properties>
  std::size_t add_lists(std::size_t k, std::size_t end, std::vector<std::uint32_t>& lists, std::uint32_t* ends) {
    const std::uint64_t first_key = keys_[sites_.member(k)];
    const std::uint64_t row_end = first_key + (sites_.cells_in_row() - first_key % sites_.cells_in_row());
    std::size_t count = 1;
    while (count < block && k + count < end && keys_[sites_.member(k + count)] < row_end) ++count;
    const std::size_t room = slide_windows(first_key, keys_[sites_.member(k + count - 1)]) + 2 * lane_count;
    if (found_.size() < block * room) found_.resize(2 * block * room);

    Bodies bodies{};
    Ends next{};
    for (std::size_t b = 0; b < block; ++b) {
      bodies[b] = sites_.member(k + std::min(b, count - 1));
      next[b] = &found_[b * room];
    }
    const std::span windows = std::span(windows_).first(sites_.row_offsets().size());
    if (rough_.error == 0 || !look_roughly(windows, bodies, next)) {
      for (const CellWindow window : windows) look_through<adds_properties>(window, bodies, next);
    }
    for (std::size_t b = 0; b < count; ++b) {
      std::uint32_t* const first = &found_[b * room];
      std::uint32_t* const itself = std::find(first, next[b], sites_.member(k + b));
      if (itself != next[b]) *itself = *--next[b];
      const auto length = static_cast<std::size_t>(next[b] - first);
      std::fill_n(next[b], lane_count, static_cast<std::uint32_t>(sites_.size()));
      lists.insert(lists.end(), first, first + in_whole_lanes(length));
      ends[k + b] = static_cast<std::uint32_t>(lists.size());
      total_ += length;
    }
    return k + count;
  }

  std::size_t take_total() { return std::exchange(total_, 0); }

 private:
  static constexpr std::size_t block = 4;
  static constexpr std::uint32_t mask_bits = 64;
  using Bodies = std::array<std::uint32_t, block>;  ///< their sites
  using Ends = std::array<std::uint32_t*, block>;   ///< of their lists so far
  using Masks = std::array<std::uint64_t, block>;

  struct CellWindow {
    std::uint32_t first = 0;
    std::uint32_t end = 0;
  };

  /// The first site from `site` on whose key is not below `key`. It counts several at a time, to spare branches.
  std::uint32_t pass(std::uint32_t site, std::uint64_t key) const {
    constexpr std::uint32_t stride = 2 * lane_count;
    for (; site + stride <= keys_.size(); site += stride) {
      // Keys are below 2^63, and SIMD compares only signed integers.
      LaneMask low;
      LaneMask high;
      std::memcpy(&low, &keys_[site], sizeof low);
      std::memcpy(&high, &keys_[site + lane_count], sizeof high);
      const auto limit = static_cast<std::int64_t>(key);
      const auto below = static_cast<std::uint32_t>(-sum_of((low < limit) + (high < limit)));
      if (below < stride) return site + below;
    }
    while (site < keys_.size() && keys_[site] < key) ++site;
    return site;
  }

  /// Returns how many sites are in them.
  std::size_t slide_windows(std::uint64_t first_key, std::uint64_t last_key) {
    std::size_t count = 0;
    for (std::size_t row = 0; row < sites_.row_offsets().size(); ++row) {
      CellWindow& window = windows_[row];
      const std::uint64_t offset = sites_.row_offsets()[row];
      window.first = pass(window.first, first_key + offset - CellList::cells_in_reach);
      window.end = pass(std::max(window.first, window.end), last_key + offset + CellList::cells_in_reach + 1);
      count += window.end - window.first;
    }
    return count;
  }

  /// For each body, a mask of which of the `count` sites from `first` on are in reach.
  template <bool adds_properties>
  Masks in_reach(const Bodies& bodies, std::uint32_t first, std::uint32_t count) const {
    using Bits = std::uint64_t __attribute__((vector_size(sizeof(Double4))));
    std::array<Bits, block> found{};
    Bits bits{1, 2, 4, 8};
    for (std::size_t site = first; site < first + count; site += lane_count, bits <<= lane_count) {
      const Site* const four = sites_.data() + site;
      const auto [x, y, z, properties] = transposed_lanes({four, four + 1, four + 2, four + 3});
#pragma GCC unroll 4
      for (std::size_t b = 0; b < block; ++b) {
        const Site& body = sites_.data()[bodies[b]];
        const Double4 dx = x - body.position[0];
        const Double4 dy = y - body.position[1];
        const Double4 dz = z - body.position[2];
        Double4 reach = all_lanes(reach_);
        if constexpr (adds_properties) reach += properties + body.property;
        found[b] |= reinterpret_cast<Bits>(dx * dx + dy * dy + dz * dz <= reach * reach) & bits;
      }
    }
    Masks masks{};
#pragma GCC unroll 4
    for (std::size_t b = 0; b < block; ++b) masks[b] = sum_of(found[b]) & UINT64_MAX >> (mask_bits - count);
    return masks;
  }

  template <bool adds_properties>
  void look_through(CellWindow window, const Bodies& bodies, Ends& next) const {
    for (std::uint32_t first = window.first; first < window.end; first += mask_bits) {
      const std::uint32_t count = std::min(window.end - first, mask_bits);
      Masks masks = in_reach<adds_properties>(bodies, first, count);
      for (std::uint32_t site = first; site < first + count; site += byte_bits) {
#pragma GCC unroll 4
        for (std::size_t b = 0; b < block; ++b) {
          append_sites(next[b], site, static_cast<std::uint8_t>(masks[b]));
          masks[b] >>= byte_bits;
        }
      }
    }
  }

#if defined(__x86_64__)
  /// The same in floats, for all the windows. False if they leave any doubt, and then the lists are as they were.
  [[gnu::target("avx2,fma")]] bool look_roughly(std::span<const CellWindow> windows, const Bodies& bodies,
                                                Ends& next) const {
    using Float8 = float __attribute__((vector_size(byte_bits * sizeof(float))));
    const std::array columns{rough_.columns[0].data(), rough_.columns[1].data(), rough_.columns[2].data()};
    std::array<std::array<Float8, 3>, block> own;
    for (std::size_t b = 0; b < block; ++b) {
      for (std::size_t axis = 0; axis < 3; ++axis) own[b][axis] = _mm256_set1_ps(columns[axis][bodies[b]]);
    }
    Ends after = next;
    Float8 least_squared = Float8{} + 1;
    for (const CellWindow window : windows) {
      for (std::uint32_t site = window.first; site < window.end; site += byte_bits) {
        const Float8 x = _mm256_loadu_ps(columns[0] + site);
        const Float8 y = _mm256_loadu_ps(columns[1] + site);
        const Float8 z = _mm256_loadu_ps(columns[2] + site);
        const int in_window = (1 << std::min(window.end - site, byte_bits)) - 1;
        Float8 least_here{};
#pragma GCC unroll 4
        for (std::size_t b = 0; b < block; ++b) {
          const Float8 dx = x - own[b][0];
          const Float8 dy = y - own[b][1];
          const Float8 dz = z - own[b][2];
          const Float8 excess = _mm256_fmadd_ps(dx, dx, _mm256_fmadd_ps(dy, dy, _mm256_fmadd_ps(dz, dz, Float8{} - 1)));
          least_here = b == 0 ? excess * excess : _mm256_min_ps(excess * excess, least_here);
          append_sites(after[b], site, static_cast<std::uint8_t>(_mm256_movemask_ps(excess) & in_window));
        }
        least_squared = _mm256_min_ps(least_here, least_squared);
      }
    }
    if (_mm256_movemask_ps(least_squared - rough_.error * rough_.error) != 0) return false;
    next = after;
    return true;
  }
#else
  static bool look_roughly(std::span<const CellWindow> /*windows*/, const Bodies& /*bodies*/, Ends& /*next*/) {
    return false;
  }
#endif

  const CellList& sites_;
  const RoughColumns& rough_;
  std::span<const std::uint64_t> keys_;
  double reach_;
  std::array<CellWindow, 9> windows_{};
  std::vector<std::uint32_t> found_;
  std::size_t total_ = 0;
};

void PackedNeighbourLists::build(const CellList& sites, double reach, bool adds_properties) {
  const RoughColumns rough = adds_properties ? RoughColumns() : RoughColumns(sites, reach);
  const std::size_t count = sites.body_count();
  chunks_.resize(chunk_count(count, chunk_size));
  ends_.resize(count);
  arena_.clear(chunks_.size());
  const auto likely_length = static_cast<std::size_t>(std::min(1.25 * mean_length_, 1000.0)) + lane_count;
  std::atomic<std::size_t> total = 0;
  for_each_chunk(count, chunk_size, [&](const Chunk& chunk) {
    if (total > max_entries) return;
    std::vector<std::uint32_t> lists;
    lists.reserve((chunk.end - chunk.first) * likely_length);
    Search search(sites, rough, reach, chunk.first);
    with_widest_lanes([&] {
      for (std::size_t k = chunk.first; k < chunk.end && lists.size() <= max_entries;) {
        k = adds_properties ? search.add_lists<true>(k, chunk.end, lists, ends_.data())
                            : search.add_lists<false>(k, chunk.end, lists, ends_.data());
      }
    });
    total += search.take_total();
    if (total <= max_entries) chunks_[chunk.index] = arena_.keep(lists);
  });
  if (total > max_entries) {
    fail_run("more than " + rounded_text(max_entries / 2.0) +
             " pairs of bodies are within reach of each other, which is the limit; shorten the cutoff");
  }
  mean_length_ = static_cast<double>(total) / static_cast<double>(count);
}

}  // namespace simrun::models::particles
