#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/math/simd.hpp"
#include "models/nbody/particles/forces/force.hpp"
#include "models/nbody/particles/packed_neighbour_lists.hpp"

namespace simrun::models::particles {

/// How far a force reaches, and what it reads of the bodies.
struct Cutoff {
  double distance = infinity;
  double Body::* property = nullptr;
  bool adds_properties = false;  ///< to the distance, as the radii are for a contact
};

/// One body and four of its neighbours. A lane with no neighbour has a `squared` distance beyond `longest_squared`.
struct Pairs {
  static constexpr double longest_squared = far_away * far_away * 1e-10;

  std::array<Double4, 3> apart;  ///< from each neighbour to the body
  Double4 squared;
  Double4 prepared;  ///< see `for_each_four`
  Double4 theirs;    ///< the neighbours' property
  double mine;
  std::uint32_t body;
  const std::uint32_t* sites;
  const CellList* cell_list;

  std::uint32_t neighbour(std::size_t lane) const { return cell_list->owner(sites[lane]); }
  Vec3 apart_in(std::size_t lane) const { return {{apart[0][lane], apart[1][lane], apart[2][lane]}}; }
};

/// The candidate pairs of one force: all pairs, or Verlet lists for a short range. The lists reach a skin beyond the
/// cutoff, and are rebuilt before any body has moved half of it, so no pair is missed.
/// Each body sums its own full list, with no fused multiply-add: that doubles the arithmetic, but needs no locks, and
/// the bits do not depend on threads or AVX2.
class VerletList {
 public:
  VerletList(const World& world, const Cutoff& cutoff);
  VerletList(const VerletList&) = delete;
  VerletList& operator=(const VerletList&) = delete;

  /// Moves the bodies, and rebuilds the lists if needed. False if the positions are not finite.
  bool update(const Configuration& at);

  std::size_t body_count() const { return cell_list_.body_count(); }
  std::size_t chunk_size() const { return is_all_pairs_ ? 64 : PackedNeighbourLists::chunk_size; }
  /// Bodies are counted here in an order of their own, which `update` may change.
  std::uint32_t id_of(std::size_t k) const { return cell_list_.owner(cell_list_.member(k)); }

  /// Calls `visit(pairs)` for all the neighbours of the k-th body.
  template <class Visit>
  void for_each_four(std::size_t k, const Visit& visit) const {
    for_each_four(k, [](const Double4& /*squared*/, Double4& prepared) { prepared = Double4{}; }, visit);
  }
  /// `prepare(squared, prepared)` is called well ahead of each visit, so a slow operation there holds up nothing.
  template <class Prepare, class Visit>
  void for_each_four(std::size_t k, const Prepare& prepare, const Visit& visit) const {
    is_all_pairs_ ? visit_all(k, prepare, visit) : visit_listed(k, prepare, visit);
  }

  /// Calls `visit(a, b, apart)` once for each pair of neighbours, with a below b.
  void for_each_pair(const std::function<void(std::uint32_t, std::uint32_t, const Vec3&)>& visit) const;

 private:
  /// The x, y, z and property of four sites.
  [[gnu::always_inline]] static std::array<Double4, 4> columns_of(const Site* sites, const std::uint32_t* four) {
    const Double4 a = load_lanes(&sites[four[0]]);
    const Double4 b = load_lanes(&sites[four[1]]);
    const Double4 c = load_lanes(&sites[four[2]]);
    const Double4 d = load_lanes(&sites[four[3]]);
    const Double4 even_ab = __builtin_shufflevector(a, b, 0, 4, 2, 6);
    const Double4 odd_ab = __builtin_shufflevector(a, b, 1, 5, 3, 7);
    const Double4 even_cd = __builtin_shufflevector(c, d, 0, 4, 2, 6);
    const Double4 odd_cd = __builtin_shufflevector(c, d, 1, 5, 3, 7);
    return {__builtin_shufflevector(even_ab, even_cd, 0, 1, 4, 5), __builtin_shufflevector(odd_ab, odd_cd, 0, 1, 4, 5),
            __builtin_shufflevector(even_ab, even_cd, 2, 3, 6, 7), __builtin_shufflevector(odd_ab, odd_cd, 2, 3, 6, 7)};
  }

  template <class Prepare, class Visit>
  void visit_all(std::size_t k, const Prepare& prepare, const Visit& visit) const {
    const Site* const sites = cell_list_.data();
    const Site own = sites[cell_list_.member(k)];
    const std::uint32_t id = id_of(k);
    Double4 indices{0, 1, 2, 3};
    for (const std::uint32_t *four = all_indices_.data(), *end = four + all_indices_.size(); four != end;
         four += lane_count) {
      const std::array<Double4, 4> columns = columns_of(sites, four);
      Double4 x = own.position[0] - columns[0];
      Double4 y = own.position[1] - columns[1];
      Double4 z = own.position[2] - columns[2];
      if (is_periodic_) {
        x = nearest_image(x, 0);
        y = nearest_image(y, 1);
        z = nearest_image(z, 2);
      }
      const LaneMask is_other = (indices != static_cast<double>(k)) & (indices < static_cast<double>(body_count()));
      const Double4 squared = is_other ? x * x + y * y + z * z : all_lanes(far_away * far_away);
      indices += static_cast<double>(lane_count);
      Double4 prepared;
      prepare(squared, prepared);
      visit(Pairs{{x, y, z}, squared, prepared, columns[3], own.property, id, four, &cell_list_});
    }
  }

  /// Distances are found for a block of neighbours before any is visited. In one loop, each pass would be so long a
  /// chain of operations that the CPU could overlap few of them.
  template <class Prepare, class Visit>
  void visit_listed(std::size_t k, const Prepare& prepare, const Visit& visit) const {
    constexpr std::size_t block = 32;
    const Site* const sites = cell_list_.data();
    const Site own = sites[cell_list_.member(k)];
    const std::uint32_t id = id_of(k);
    std::array<Double4, block> x;
    std::array<Double4, block> y;
    std::array<Double4, block> z;
    std::array<Double4, block> squared;
    std::array<Double4, block> prepared;
    std::array<Double4, block> theirs;
    for (std::span<const std::uint32_t> list = lists_.of(k); !list.empty();) {
      const std::size_t count = std::min(block, list.size() / lane_count);
      for (std::size_t i = 0; i < count; ++i) {
        __builtin_prefetch(&list[i * lane_count] + 512);  // the lists of the bodies to come
        const std::array<Double4, 4> columns = columns_of(sites, &list[i * lane_count]);
        x[i] = own.position[0] - columns[0];
        y[i] = own.position[1] - columns[1];
        z[i] = own.position[2] - columns[2];
        squared[i] = x[i] * x[i] + y[i] * y[i] + z[i] * z[i];
        prepare(squared[i], prepared[i]);
        theirs[i] = columns[3];
      }
      for (std::size_t i = 0; i < count; ++i)
        visit(Pairs{{x[i], y[i], z[i]},
                    squared[i],
                    prepared[i],
                    theirs[i],
                    own.property,
                    id,
                    &list[i * lane_count],
                    &cell_list_});
      list = list.subspan(count * lane_count);
    }
  }

  [[gnu::always_inline]] Double4 nearest_image(const Double4& apart, std::size_t axis) const {
    constexpr double whole = 0x1.8p52;  // adding it leaves no fraction
    return apart - period_[axis] * ((apart * per_period_[axis] + whole) - whole);
  }

  bool is_within_skin(std::span<const double> positions) const;
  void choose_skin();
  bool build(std::span<const double> positions);

  Cutoff cutoff_;
  std::size_t dimensions_;
  std::vector<double> properties_;
  CellList cell_list_;
  bool is_all_pairs_;
  bool is_periodic_ = false;
  Vec3 period_;
  Vec3 per_period_;
  std::vector<std::uint32_t> all_indices_;

  PackedNeighbourLists lists_;
  double longest_;  ///< distance at which two bodies act
  double thinnest_skin_;
  double thickest_skin_;
  double skin_;
  double mean_length_ = not_a_number;  ///< of the lists made at `reference_`
  std::vector<double> reference_;      ///< the positions at the last rebuild by a step
  bool lists_are_of_reference_ = false;
};

}  // namespace simrun::models::particles
