#pragma once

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

/// One body and four of its partners. A lane with no partner has a `squared` distance beyond `longest_squared`.
struct Pairs {
  static constexpr double longest_squared = far_away * far_away * 1e-10;

  std::array<Double4, 3> apart;  ///< from each partner to the body
  Double4 squared;
  Double4 theirs;  ///< the partners' property
  double mine;
  std::uint32_t body;
  const std::uint32_t* sites;
  const CellList* all_sites;

  std::uint32_t partner(std::size_t lane) const { return all_sites->owner(sites[lane]); }
  Vec3 apart_in(std::size_t lane) const { return {{apart[0][lane], apart[1][lane], apart[2][lane]}}; }
};

/// Who may act on whom under one force: everyone, or for a short range, those in Verlet's lists. The lists reach a
/// skin further than the force, and are made afresh before any body has moved half of it, so no pair is ever missed.
class VerletList {
 public:
  VerletList(const World& world, const Cutoff& range);
  VerletList(const VerletList&) = delete;
  VerletList& operator=(const VerletList&) = delete;

  /// False if the positions are not finite.
  bool update(const Configuration& at);

  std::size_t body_count() const { return sites_.body_count(); }
  std::size_t chunk_size() const { return is_everyone_ ? 64 : PackedNeighbourLists::chunk_size; }
  /// Bodies are counted here in an order of their own, which `update` may change.
  std::uint32_t id_of(std::size_t k) const { return sites_.owner(sites_.member(k)); }

  /// Calls `visit(pairs)` for all the partners of the k-th body.
  template <class Visit>
  void for_each_four(std::size_t k, const Visit& visit) const {
    if (is_everyone_) return visit_sites<true>(k, everyone_, visit);
    visit_sites<false>(k, lists_.of(k), visit);
  }

  /// Calls `visit(a, b, apart)` once for each pair of partners, with a below b.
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

  template <bool is_everyone, class Visit>
  void visit_sites(std::size_t k, std::span<const std::uint32_t> list, const Visit& visit) const {
    const Site* const sites = sites_.data();
    const Site own = sites[sites_.member(k)];
    const std::uint32_t id = id_of(k);
    Double4 places{0, 1, 2, 3};
    for (const std::uint32_t *four = list.data(), *end = four + list.size(); four != end; four += lane_count) {
      const std::array<Double4, 4> columns = columns_of(sites, four);
      Double4 x = own.position[0] - columns[0];
      Double4 y = own.position[1] - columns[1];
      Double4 z = own.position[2] - columns[2];
      if (is_everyone && is_periodic_) {
        x = nearest_image(x, 0);
        y = nearest_image(y, 1);
        z = nearest_image(z, 2);
      }
      Double4 squared = x * x + y * y + z * z;
      if constexpr (is_everyone) {
        const LaneMask is_other = (places != static_cast<double>(k)) & (places < static_cast<double>(body_count()));
        squared = is_other ? squared : all_lanes(far_away * far_away);
        places += static_cast<double>(lane_count);
      }
      visit(Pairs{{x, y, z}, squared, columns[3], own.property, id, four, &sites_});
    }
  }

  [[gnu::always_inline]] Double4 nearest_image(const Double4& apart, std::size_t axis) const {
    constexpr double whole = 0x1.8p52;  // adding it leaves no fraction
    return apart - period_[axis] * ((apart * per_period_[axis] + whole) - whole);
  }

  bool is_within_skin(std::span<const double> positions) const;
  void choose_skin();
  bool build(std::span<const double> positions);

  Cutoff range_;
  std::size_t dimensions_;
  std::vector<double> properties_;
  CellList sites_;
  bool is_everyone_;
  bool is_periodic_ = false;
  Vec3 period_;
  Vec3 per_period_;
  std::vector<std::uint32_t> everyone_;

  PackedNeighbourLists lists_;
  double longest_;  ///< distance at which two bodies act
  double thinnest_skin_;
  double thickest_skin_;
  double skin_;
  double mean_length_ = not_a_number;  ///< of the lists made at `reference_`
  std::vector<double> reference_;      ///< where the steps last made lists
  bool lists_are_of_reference_ = false;
};

}  // namespace simrun::models::particles
