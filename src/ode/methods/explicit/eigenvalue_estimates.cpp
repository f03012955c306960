#include "ode/methods/explicit/eigenvalue_estimates.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace simrun::ode {

Exprs squared_eigenvalues_by_state(const Rhs& rhs, Expr t, const Expr* x) {
  const SparsePattern& pattern = rhs.jacobian().pattern;
  Exprs entries(rhs.jacobian().entry_count());
  RhsTracer(rhs).jacobian(t, x, entries.data());
  const auto entry = [&](std::size_t i, std::size_t j) {
    for (std::size_t k = pattern.row_starts[i]; k < pattern.row_starts[i + 1]; ++k) {
      if (pattern.columns[k] == j) return entries[k];
    }
    return literal(0, t);
  };
  Exprs diagonal(pattern.size(), literal(0, t));
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    for (std::size_t j = 0; j < pattern.size(); ++j) {
      if (entry(i, j).is(0) || entry(j, i).is(0)) continue;
      const Expr product = entry(i, j) * entry(j, i);
      if (product.is_run_constant() || !entry(i, i).is(0) || !entry(j, j).is(0)) diagonal[i] += product;
    }
  }
  return diagonal;
}

double PowerIteration::spectral_radius(RhsEvaluator& rhs, double t, const double* x, const double* rates, int rounds) {
  const std::size_t n = nudges.size();
  for (std::vector<double>& iterate : iterates_) iterate.resize(n);
  moved_.resize(n);
  auto& [u, v, w] = iterates_;
  const auto mean_product = [n](const std::vector<double>& a, const std::vector<double>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / static_cast<double>(n);
  };
  for (std::size_t i = 0; i < n; ++i) w[i] = static_cast<double>(i * 2654435761U >> 13U & 15U) / 7.5 - 1;
  double growth = 1;
  double last_growth = 1;
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < n; ++i) moved_[i] = x[i] + nudges[i] * w[i];
    std::ranges::rotate(iterates_, iterates_.begin() + 1);
    rhs.derivative(t, moved_.data(), w.data());
    for (std::size_t i = 0; i < n; ++i) {
      const double change = (w[i] - rates[i]) / nudges[i];
      w[i] = std::isfinite(change) ? change : 0;
    }
    last_growth = std::exchange(growth, std::sqrt(mean_product(w, w)));
    if (!std::isnormal(growth)) return 0;
    for (double& element : w) element *= 1 / growth;
  }
  // A complex pair makes the growth swing. So J^2 u = p J u + q u is fitted, whose roots are the two largest
  // eigenvalues.
  const double uv = mean_product(u, v);
  const double uw = mean_product(u, w);
  const double vw = mean_product(v, w);
  if (1 - uv * uv < 1e-9) return growth;
  const double p = growth * (vw - uw * uv) / (1 - uv * uv);
  const double q = growth * last_growth * (uw - vw * uv) / (1 - uv * uv);
  const double discriminant = p * p + 4 * q;
  return discriminant < 0 ? std::sqrt(-q) : (std::abs(p) + std::sqrt(discriminant)) / 2;
}

double SpectralRadiusTracker::update(RhsEvaluator& rhs, const AdaptiveLayout& offsets, const double* w,
                                     const double* rates, std::uint64_t& evaluations) {
  constexpr int rounds = 4;
  const double h = std::abs(w[offsets.h]);
  shortest_step_ = std::min(shortest_step_, h);
  is_stale_ = ++attempts_ % 64 == 0 || h > 8 * shortest_step_ || is_stale_;
  is_stale_ = is_stale_ || std::ranges::any_of(at_rest_, [&](std::size_t i) { return rates[i] != 0; });
  // Beyond the first few, estimates add at most 2% to the evaluations.
  if (!is_stale_ || estimates_ > 3 + attempts_ / 16) return radius_;
  is_stale_ = false;
  shortest_step_ = h;
  ++estimates_;
  const double* const x = w + offsets.start;
  iteration_.nudges.resize(offsets.n);
  at_rest_.clear();
  at_rest_.reserve(offsets.n);
  for (std::size_t i = 0; i < offsets.n; ++i) {
    // A state at rest has no error, however fast its mode.
    const double scale = std::abs(x[i]) + h * std::abs(rates[i]) + w[offsets.atol + i] / w[offsets.rtol];
    iteration_.nudges[i] = rates[i] != 0 ? 1e-7 * scale : 0;
    if (rates[i] == 0) at_rest_.push_back(i);
  }
  evaluations += rounds;
  return radius_ = iteration_.spectral_radius(rhs, w[offsets.t], x, rates, rounds);
}

}  // namespace simrun::ode
