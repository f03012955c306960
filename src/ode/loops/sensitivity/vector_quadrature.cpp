#include "ode/loops/sensitivity/vector_quadrature.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "ode/sensitivity/recorded_trajectory.hpp"

namespace simrun::ode::sensitivity {
namespace {

struct QuadratureNode {
  double fraction;
  double kronrod_weight;  ///< of order 10
  double lobatto_weight;  ///< of order 6
};

/// The outer nodes are just inside the interval, as a derivative can be infinite at the end of a step.
constexpr std::array<QuadratureNode, 7> quadrature_nodes{{{1e-12, 77.0 / 2940, 1.0 / 12},
                                                          {0.09175170953613698, 432.0 / 2940, 0},
                                                          {0.27639320225002106, 625.0 / 2940, 5.0 / 12},
                                                          {0.5, 672.0 / 2940, 0},
                                                          {0.7236067977499789, 625.0 / 2940, 5.0 / 12},
                                                          {0.908248290463863, 432.0 / 2940, 0},
                                                          {1 - 1e-12, 77.0 / 2940, 1.0 / 12}}};

}  // namespace

VectorQuadrature::VectorQuadrature(std::size_t size, std::size_t shared_count, double rtol)
    : first_shared_(size - shared_count), rtol_(rtol), totals_(size), total_magnitudes_(size), values_(size) {}

void VectorQuadrature::add_step(const Integrand& integrand, double length) {
  constexpr int bisections_per_step = 20;
  bisections_left_ = std::min(bisections_left_ + bisections_per_step, 1'000'000);
  add_interval(integrand, length, 0, 1);
}

void VectorQuadrature::add_interval(const Integrand& integrand, double length, double from, double width) {
  constexpr double min_width = 1e-12;
  apply_rule(integrand, length, from, width);
  if (width > min_width && !is_accurate()) {
    if (--bisections_left_ < 0) throw NotDifferentiable("a path acts on a far shorter time scale than the run's steps");
    add_interval(integrand, length, from, width / 2);
    add_interval(integrand, length, from + width / 2, width / 2);
    return;
  }
  for (std::size_t i = 0; i < totals_.size(); ++i) {
    totals_[i] += integrals_[i];
    total_magnitudes_[i] += magnitudes_[i];
  }
}

void VectorQuadrature::apply_rule(const Integrand& integrand, double length, double from, double width) {
  for (std::vector<double>* sums : {&integrals_, &magnitudes_, &errors_}) sums->assign(totals_.size(), 0);
  for (const QuadratureNode& node : quadrature_nodes) {
    integrand(from + width * node.fraction, values_);
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const double value = length * width * std::exchange(values_[i], 0);
      integrals_[i] += node.kronrod_weight * value;
      magnitudes_[i] += node.kronrod_weight * std::abs(value);
      errors_[i] += (node.kronrod_weight - node.lobatto_weight) * value;
    }
  }
}

/// A component that is next to nothing beside the others may be only rounding. One that is not finite is let through.
bool VectorQuadrature::is_accurate() const {
  const auto scale_of = [&](std::size_t i) { return total_magnitudes_[i] + magnitudes_[i]; };
  double shared_scale = 0;
  for (std::size_t i = first_shared_; i < totals_.size(); ++i) shared_scale = std::max(shared_scale, scale_of(i));
  double largest = shared_scale;
  for (std::size_t i = 0; i < first_shared_; ++i) largest = std::max(largest, scale_of(i));
  for (std::size_t i = 0; i < totals_.size(); ++i) {
    const double scale = std::max(i < first_shared_ ? scale_of(i) : shared_scale, 1e-9 * largest);
    // The estimate is for order 6. That for order 10 is its relative size to the power 10/6.
    const double error = std::abs(errors_[i]);
    if (error > rtol_ * scale && error * std::pow(error / magnitudes_[i], 2.0 / 3) > rtol_ * scale) return false;
  }
  return true;
}

}  // namespace simrun::ode::sensitivity
