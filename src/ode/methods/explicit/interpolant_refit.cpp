#include "ode/methods/explicit/interpolant_refit.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace simrun::ode {
namespace {

constexpr std::array<double, 4> refit_nodes{0.2, 0.4, 0.6, 0.8};

/// The untempered estimate for the step in `w`, squared.
double squared_fine_error(const EmbeddedScheme& scheme, double* w, const double* weights) {
  combine(scheme.n, nullptr, w[scheme.h], scheme.tableau.error, w + scheme.stage_derivatives, w + scheme.scratch);
  return mean_square<double>(scheme.n, w + scheme.scratch, weights);
}

/// The coefficients of 1, u, u*(1 - u) and u^2*(1 - u) in the cubic that has these values at the nodes.
std::array<double, 4> cubic_through(std::array<double, 4> values) {
  for (std::size_t order = 1; order < values.size(); ++order) {
    for (std::size_t j = values.size() - 1; j >= order; --j)
      values[j] = (values[j] - values[j - 1]) / (refit_nodes[j] - refit_nodes[j - order]);
  }
  // Horner's rule on Newton's form, with u*u = u - u*(1 - u).
  std::array<double, 4> q{};
  for (std::size_t j = values.size(); j-- > 0;) {
    const double node = refit_nodes[j];
    q = {values[j] - node * q[0], q[0] + (1 - node) * q[1], -q[1] - node * q[2], q[2]};
  }
  return q;
}

/// Leaves only the cubic to each state whose later coefficients are mostly error.
void drop_spoilt_coefficients(const EmbeddedScheme& scheme, double* w) {
  const std::size_t n = scheme.n;
  double* const later = w + scheme.dense + 2 * n;
  combine(n, nullptr, w[scheme.h], scheme.tableau.dense_error, w + scheme.stage_derivatives, w + scheme.scratch);
  for (std::size_t i = 0; i < n; ++i) {
    const double error = std::abs(w[scheme.scratch + i]);
    if (error * w[scheme.weights + i] <= EmbeddedScheme::max_dense_error || error < 0.01 * std::abs(later[i])) continue;
    for (std::size_t k = 0; k < refit_nodes.size(); ++k) later[k * n + i] = 0;
  }
}

}  // namespace

bool InterpolantRefit::take_samples(const EmbeddedScheme& scheme, StepKernel& attempt, const double* w) {
  constexpr int order_of_estimate = 6;
  constexpr int max_attempts = 1000;
  const std::size_t n = scheme.n;
  work_.assign(w, w + scheme.layout.size());
  samples_.resize(refit_nodes.size() * n);
  double* const part = work_.data();
  // The step's own estimate may be mostly rounding, which falls only in proportion to the length.
  const double allowed = std::max(1.0, squared_fine_error(scheme, part, w + scheme.weights) / 256);
  StepSizeController sizer(order_of_estimate, infinity, 1);
  sizer.restart(refit_nodes.front());
  double u = 0;
  std::size_t taken = 0;
  for (int count = 0; count < max_attempts && taken < refit_nodes.size(); ++count) {
    sizer.begin_step(u, refit_nodes[taken]);
    const double next = sizer.next_end();
    part[scheme.t] = w[scheme.t] + u * w[scheme.h];
    part[scheme.h] = (next - u) * w[scheme.h];
    attempt(part);
    const auto verdict = sizer.judge(squared_fine_error(scheme, part, w + scheme.weights) / allowed);
    if (verdict == StepSizeController::Verdict::hopeless) break;
    if (verdict == StepSizeController::Verdict::rejected) continue;
    u = next;
    std::copy_n(part + scheme.end, n, part + scheme.start);
    std::copy_n(part + scheme.end_derivative(), n, part + scheme.stage_derivatives);
    if (u == refit_nodes[taken]) std::copy_n(part + scheme.end, n, samples_.data() + n * taken++);
  }
  return taken == refit_nodes.size();
}

void InterpolantRefit::apply(const EmbeddedScheme& scheme, StepKernel& attempt, const Interpolant& step, double* w) {
  if (!take_samples(scheme, attempt, w)) return drop_spoilt_coefficients(scheme, w);
  const std::size_t n = scheme.n;
  constexpr double max_error = 25;  // in tolerances; smooth problems reach about 20
  const auto is_accurate_at = [&](std::size_t j) {
    for (std::size_t i = 0; i < n; ++i) w[scheme.scratch + i] = step.at(i, refit_nodes[j]) - samples_[j * n + i];
    return mean_square<double>(n, w + scheme.scratch, w + scheme.weights) <= max_error * max_error;
  };
  if (is_accurate_at(0) && is_accurate_at(1) && is_accurate_at(2) && is_accurate_at(3)) return;
  Interpolant hermite = step;
  hermite.dense_count = 2;
  for (std::size_t i = 0; i < n; ++i) {
    std::array<double, 4> values{};
    for (std::size_t j = 0; j < values.size(); ++j) {
      const double u = refit_nodes[j];
      values[j] = (samples_[j * n + i] - hermite.at(i, u)) / (u * u * (1 - u) * (1 - u));
    }
    for (std::size_t k = 2; const double coefficient : cubic_through(values))
      w[scheme.dense + n * k++ + i] = coefficient;
  }
}

}  // namespace simrun::ode
