#pragma once

#include <array>
#include <span>
#include <vector>

#include "expr/eval/batch_kernel.hpp"
#include "models/nbody/common/world.hpp"

namespace simrun::models::particles {

/// The user's own force between two bodies, compiled.
struct ForceFormula {
  static constexpr std::array<double Body::*, 3> properties{&Body::mass, &Body::charge, &Body::radius};
  /// r, the properties of a, and those of b.
  using Inputs = std::array<double, 1 + 2 * properties.size()>;

  /// Throws `InputError` if it changes when a and b are swapped.
  static ForceFormula read(BuildContext& reader, const ConfigNode& entry, const World& world);

  /// The formula's inputs for a pair. Properties that it does not read are 0.
  Inputs inputs(double r, const Body& a, const Body& b) const;

  Kernel radial_force;
  Kernel force_derivative;  ///< of the radial force, by r
  Kernel breakpoints;       ///< the distances at which it changes branch, where they are the same for all pairs
  std::array<bool, properties.size()> reads{};
};

/// The potential of a formula, by quadrature. It is 0 at the cutoff. With none, it is 0 at infinity, or at r = 1 m
/// for a force that falls off too slowly for that.
class FormulaPotential {
 public:
  FormulaPotential(const ForceFormula& formula, std::span<const double> parameters, double cutoff);

  double at(const ForceFormula::Inputs& inputs);

 private:
  struct Knot {
    ForceFormula::Inputs inputs{};
    double potential = 0;
  };

  double radial_force_at(ForceFormula::Inputs inputs, double r);
  double from_zero_point(const ForceFormula::Inputs& inputs);

  Evaluator radial_force_;
  double cutoff_;
  std::vector<Knot> knots_;  ///< the potential at some round distances, to spare most of the work
};

}  // namespace simrun::models::particles
