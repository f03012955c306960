#include <algorithm>
#include <bit>

#include "models/nbody/particles/forces/formula.hpp"

namespace simrun::models::particles {
namespace {

/// Lobatto's rule of four points, checked by Kronrod's extension to seven (Gander and Gautschi, 2000). Both read the
/// ends, so a force that stops just beyond where a pair is cannot go unseen.
template <class Function>
class Quadrature {
 public:
  explicit Quadrature(const Function& f) : f_(f) {}

  double over(double from, double to) { return refine(from, to, f_(from), f_(to), 0); }

 private:
  double refine(double from, double to, double first, double last, double allowed) {
    constexpr std::array<double, 7> nodes{
        -1, -0.816496580927726, -0.4472135954999579, 0, 0.4472135954999579, 0.816496580927726, 1};
    const double half = (to - from) / 2;
    std::array<double, 7> x{from, 0, 0, 0, 0, 0, to};
    std::array<double, 7> y{first, 0, 0, 0, 0, 0, last};
    double largest = std::max(std::abs(first), std::abs(last));
    for (std::size_t k = 1; k < 6; ++k) {
      x[k] = from + half * (1 + nodes[k]);
      y[k] = f_(x[k]);
      largest = std::max(largest, std::abs(y[k]));
    }
    const double coarse = half / 6 * (y[0] + y[6] + 5 * (y[2] + y[4]));
    const double fine = half / 1470 * (77 * (y[0] + y[6]) + 432 * (y[1] + y[5]) + 625 * (y[2] + y[4]) + 672 * y[3]);
    allowed = std::max(allowed, 1e-13 * largest * std::abs(half));
    const double error = std::abs(fine - coarse);
    // The finer rule is far better than the difference, unless there is a kink, and then that is large.
    if (!(error > allowed) || error < 1e-9 * std::abs(fine) || x[1] == from || x[5] == to) return fine;
    if (--splits_left_ < 0) return not_a_number;
    double sum = 0;
    for (std::size_t k = 0; k < 6; ++k) sum += refine(x[k], x[k + 1], y[k], y[k + 1], allowed);
    return sum;
  }

  const Function& f_;
  int splits_left_ = 20'000;
};

template <class Function>
double integral(const Function& f, double from, double to) {
  return Quadrature<Function>(f).over(from, to);
}

}  // namespace

FormulaPotential::FormulaPotential(const ForceFormula& formula, std::span<const double> parameters, double cutoff)
    : radial_force_(formula.radial_force, parameters), cutoff_(cutoff) {}

double FormulaPotential::radial_force_at(ForceFormula::Inputs inputs, double r) {
  double radial_force = 0;
  inputs[0] = r;
  radial_force_(inputs.data(), nullptr, nullptr, &radial_force);
  return radial_force;
}

/// In octaves of r, so that a force of any scale is resolved.
double FormulaPotential::from_zero_point(const ForceFormula::Inputs& inputs) {
  const auto radial_force = [&](double r) { return radial_force_at(inputs, r); };
  const auto between = [&](double near, double far) {
    double sum = 0;
    while (near < far) {
      sum += integral(radial_force, near, std::min(2 * near, far));
      near *= 2;
    }
    return sum;
  };
  const double r = inputs[0];
  if (std::isfinite(cutoff_)) return between(r, std::nextafter(cutoff_, 0.0));
  constexpr double remote = 1e40;
  const double tail = std::abs(remote * radial_force(remote));
  if (tail > 0 && !(tail < 0.5 * std::abs(1e30 * radial_force(1e30)))) return r < 1 ? between(r, 1) : -between(1, r);
  // The rest is put on a finite interval by r = far/u^4, where it fades as u^3 for an inverse square.
  const double far = 4 * r;
  const auto mapped = [&](double u) {
    const double stretched = far / (u * u * u * u);
    const double value = u > 0 ? 4 * radial_force(stretched) * stretched / u : 0;
    return std::isfinite(value) ? value : 0;
  };
  return between(r, far) + integral(mapped, 0, 1);
}

double FormulaPotential::at(const ForceFormula::Inputs& inputs) {
  if (!(inputs[0] > 0)) return not_a_number;
  constexpr unsigned dropped_bits = 52 - 5;
  const std::uint64_t knot_bits = (std::bit_cast<std::uint64_t>(inputs[0]) >> dropped_bits) + 1;
  ForceFormula::Inputs rounded = inputs;
  rounded[0] = std::min(std::bit_cast<double>(knot_bits << dropped_bits), std::nextafter(cutoff_, 0.0));
  std::uint64_t hash = 0;
  for (const double input : std::span(inputs).subspan(1))
    hash = (hash ^ (hash >> 32U) ^ std::bit_cast<std::uint64_t>(input)) * 0x9E3779B97F4A7C15U;
  knots_.resize(512);
  Knot& knot = knots_[(knot_bits + (hash >> 55U)) % knots_.size()];
  if (knot.inputs != rounded) knot = {rounded, from_zero_point(rounded)};
  return knot.potential + integral([&](double r) { return radial_force_at(inputs, r); }, inputs[0], rounded[0]);
}

}  // namespace simrun::models::particles
