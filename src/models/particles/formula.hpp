#pragma once

#include <array>
#include <span>
#include <vector>

#include "expr/lanes.hpp"
#include "models/bodies/world.hpp"

namespace simrun::particles {

/// The user's own force between two bodies, compiled.
struct Formula {
  static constexpr std::array<double Body::*, 3> properties{&Body::mass, &Body::charge, &Body::radius};
  /// r, the properties of a, and those of b.
  using Inputs = std::array<double, 1 + 2 * properties.size()>;

  /// Throws `InputError` if it changes when a and b are swapped.
  static Formula read(Reader& reader, const Entry& entry, const World& world);

  /// Those that it does not read are 0.
  Inputs inputs(double r, const Body& a, const Body& b) const;

  Kernel push;
  Kernel slope;   ///< of the push, by r
  Kernel joints;  ///< the distances at which it changes branch, where they are the same for all pairs
  std::array<bool, properties.size()> reads{};
};

/// The potential of a formula, by quadrature. It is 0 at the cutoff. With none, it is 0 at infinity, or at r = 1 m
/// for a force that falls off too slowly for that.
class FormulaPotential {
 public:
  FormulaPotential(const Formula& formula, std::span<const double> parameters, double cutoff);

  double at(const Formula::Inputs& inputs);

 private:
  struct Knot {
    Formula::Inputs inputs{};
    double potential = 0;
  };

  double push_at(Formula::Inputs inputs, double r);
  double from_zero_point(const Formula::Inputs& inputs);

  Evaluator push_;
  double cutoff_;
  std::vector<Knot> knots_;  ///< the potential at some round distances, to spare most of the work
};

}  // namespace simrun::particles
