#include "models/nbody/particles/forces/pair_force.hpp"

namespace simrun::models::particles {
namespace {

/// 4*epsilon*((sigma/r)^12 - (sigma/r)^6).
class LennardJones {
 public:
  LennardJones(double depth, double sigma, double cutoff, bool shifts)
      : depth_(depth),
        sigma_squared_(sigma * sigma),
        cutoff_squared_(std::min(cutoff * cutoff, Pairs::longest_squared)),
        scale_(48 * depth / sigma_squared_),
        at_cutoff_(potential(sigma_squared_ / (cutoff * cutoff))),
        jump_(shifts ? 0 : at_cutoff_) {}

  /// (sigma/r)^2, and 0 out of range.
  [[gnu::always_inline]] Double4 prepare(const Double4& squared) const {
    return only_where(squared < cutoff_squared_, sigma_squared_ / squared);
  }

  [[gnu::always_inline]] Double4 force_over_r(const Pairs& pairs, const Configuration& /*at*/) const {
    const Double4 square = pairs.prepared;
    const Double4 sixth = square * square * square;
    return (scale_ * square) * (sixth * (sixth - 0.5));
  }

  [[gnu::always_inline]] Double4 energy(const Pairs& pairs) const {
    return only_where(pairs.squared < cutoff_squared_, potential(sigma_squared_ / pairs.squared) - at_cutoff_);
  }

  [[gnu::always_inline]] Double4 jump(const Pairs& pairs) const {
    return only_where(pairs.squared < cutoff_squared_, all_lanes(jump_));
  }

  PairForceTerms force_terms(double r, const Body& /*a*/, const Body& /*b*/) const {
    if (r * r >= cutoff_squared_) return {};
    const double square = sigma_squared_ / (r * r);
    const double sixth = square * square * square;
    return {scale_ * square * sixth * (sixth - 0.5), scale_ * square * sixth * (3.5 - 13 * sixth)};
  }

 private:
  /// Of (sigma/r)^2.
  template <class Number>
  [[gnu::always_inline]] Number potential(const Number& square) const {
    const Number sixth = square * square * square;
    return 4 * depth_ * sixth * (sixth - 1);
  }

  double depth_;
  double sigma_squared_;
  double cutoff_squared_;
  double scale_;
  double at_cutoff_;
  double jump_;
};

}  // namespace

ForceSpec read_lennard_jones(BuildContext& reader, const ConfigNode& force, const World& world) {
  const double cutoff = read_cutoff(reader, force, world);
  const bool shifts = force["shift"].boolean();
  if (shifts && std::isinf(cutoff)) force["shift"].fail("there is no cutoff at which to shift the potential; give one");
  const PotentialScales potential_scales{reader.number(force["epsilon"]), reader.number(force["sigma"])};
  const LennardJones law(potential_scales.depth, potential_scales.width, cutoff, shifts);
  const auto make = [=](const ForceSetup& setup) {
    ForceRanges force_ranges{.distances = {}, .unknown_below = cutoff};
    if (std::isfinite(cutoff)) force_ranges.distances = {cutoff};
    return std::make_unique<PairForce<LennardJones>>(setup.world, Cutoff{cutoff}, law, force_ranges);
  };
  return {.make = make,
          .joins_all_pairs = std::isinf(cutoff),
          .has_range = std::isfinite(cutoff),
          .potential_scales = potential_scales};
}

}  // namespace simrun::models::particles
