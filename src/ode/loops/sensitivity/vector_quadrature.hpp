#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace simrun::ode::sensitivity {

/// Sums the integrals of a vector over one step after another, by adaptive Gauss-Lobatto-Kronrod quadrature.
///
/// The steps need not resolve the integrand: a forcing whose amplitude is 0 does not shorten them, but is all of the
/// derivative by that amplitude. The rule has nodes at the ends of a step, which is where pulse detection puts a peak.
class VectorQuadrature {
 public:
  /// Adds its value at a fraction of the step to `values`.
  using Integrand = std::function<void(double fraction, std::span<double> values)>;

  /// The last `shared_count` components are measured against the largest of them, and each other against itself.
  VectorQuadrature(std::size_t size, std::size_t shared_count, double rtol);

  /// Throws `NotDifferentiable` once the steps have needed far more intervals than their own number.
  void add_step(const Integrand& integrand, double length);
  std::span<double> totals() { return totals_; }

 private:
  void add_interval(const Integrand& integrand, double length, double from, double width);
  void apply_rule(const Integrand& integrand, double length, double from, double width);
  bool is_accurate() const;

  std::size_t first_shared_;
  double rtol_;
  int bisections_left_ = 4000;
  std::vector<double> totals_;
  std::vector<double> total_magnitudes_;  ///< the integrals of the absolute values
  std::vector<double> values_;

  // Of the present interval.
  std::vector<double> integrals_;
  std::vector<double> magnitudes_;
  std::vector<double> errors_;
};

}  // namespace simrun::ode::sensitivity
