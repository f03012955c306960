#include "models/nbody/particles/forces/pair_force.hpp"

namespace simrun::models::particles {
namespace {

/// The potential strength*p*q/sqrt(r^2 + softening^2), where p and q are masses or charges.
struct InverseSquare : WithoutJump {
  [[gnu::always_inline]] Double4 force_over_r(const Pairs& pairs, const Configuration& /*at*/) const {
    const Double4 squared = pairs.squared + softening_squared;
    return only_where(pairs.squared < Pairs::longest_squared,
                      strength * (pairs.mine * pairs.theirs) / (squared * square_root(squared)));
  }

  [[gnu::always_inline]] Double4 energy(const Pairs& pairs) const {
    return only_where(pairs.squared < Pairs::longest_squared,
                      strength * (pairs.mine * pairs.theirs) / square_root(pairs.squared + softening_squared));
  }

  PairForceTerms force_terms(double r, const Body& a, const Body& b) const {
    const double squared = r * r + softening_squared;
    const double force_over_r = strength * (a.*property * b.*property) / (squared * std::sqrt(squared));
    return {force_over_r, force_over_r * (1 - 3 * r * r / squared)};
  }

  double strength;
  double softening_squared;
  double Body::* property;
};

ForceSpec read_inverse_square(BuildContext& reader, const ConfigNode& force, const World& world, double sign,
                              double Body::* property) {
  read_cutoff(reader, force, world);
  const double softening = reader.number(force["softening"]);
  const InverseSquare law{{}, sign * reader.number(force["constant"]), softening * softening, property};
  const auto make = [=](const ForceSetup& setup) {
    return std::make_unique<PairForce<InverseSquare>>(setup.world, Cutoff{infinity, property}, law);
  };
  return {.make = make, .joins_all_pairs = true};
}

}  // namespace

ForceSpec read_gravity(BuildContext& reader, const ConfigNode& force, const World& world) {
  return read_inverse_square(reader, force, world, -1, &Body::mass);
}

ForceSpec read_coulomb(BuildContext& reader, const ConfigNode& force, const World& world) {
  return read_inverse_square(reader, force, world, 1, &Body::charge);
}

}  // namespace simrun::models::particles
