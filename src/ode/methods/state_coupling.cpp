#include "ode/methods/state_coupling.hpp"

#include <algorithm>
#include <cmath>

namespace simrun::ode {

StateCoupling::StateCoupling(const System& system, const Rhs& rhs)
    : system_(system), pattern_(rhs.jacobian().pattern), jacobian_(rhs.jacobian().entry_count()), rates_(rhs.size()) {}

void StateCoupling::linearize(RhsEvaluator& rhs, double t, const double* state, double min_rate) {
  rhs.jacobian(t, state, jacobian_.data());
  for (double& entry : jacobian_) entry = std::isfinite(entry) ? std::abs(entry) : 0;
  for (std::uint32_t i = 0; i < rates_.size(); ++i) {
    rates_[i] = min_rate;
    for (std::uint32_t p = pattern_.row_starts[i]; p < pattern_.row_starts[i + 1]; ++p)
      rates_[i] = std::max(rates_[i], std::sqrt(jacobian_[p]) * std::sqrt(entry(pattern_.columns[p], i)));
  }
}

void StateCoupling::propagate(const double* state, std::span<double> scales) {
  // A cell of a grid relaxes towards up to this many neighbours, and can become as large as any one of them.
  constexpr double neighbours = 8;
  constexpr int max_sweeps = 16;
  const std::size_t n = scales.size();
  ceilings_.assign(scales.begin(), scales.end());
  bool has_grown = true;
  for (int sweep = 0; sweep < max_sweeps && (has_grown || sweep == 1); ++sweep) {
    has_grown = false;
    for (std::size_t k = 0; k < n; ++k) {
      const std::size_t i = sweep % 2 == 0 ? k : n - 1 - k;
      for (std::uint32_t p = pattern_.row_starts[i]; p < pattern_.row_starts[i + 1]; ++p) {
        const std::uint32_t j = pattern_.columns[p];
        if (j == i || ceilings_[j] <= scales[i]) continue;
        double gain = jacobian_[p] / std::max(rates_[i], rates_[j]);
        if (gain < 1) gain = std::min(1.0, neighbours * gain);
        // Ahead of a nonlinear front, the Jacobian does not yet show the coupling.
        if (gain < 1 && std::abs(state[j]) < 1e-6 * scales[j] && are_in_one_array(i, j)) gain = 1;
        const double scale = std::min(gain * scales[j], ceilings_[j]);
        if (!(scale > scales[i])) continue;
        has_grown = has_grown || scale > 2 * scales[i];
        scales[i] = scale;
        ceilings_[i] = std::max(ceilings_[i], ceilings_[j]);
      }
    }
  }
}

double StateCoupling::entry(std::uint32_t row, std::uint32_t column) const {
  const auto end = pattern_.columns.begin() + pattern_.row_starts[row + 1];
  const auto found = std::lower_bound(pattern_.columns.begin() + pattern_.row_starts[row], end, column);
  return found != end && *found == column ? jacobian_[static_cast<std::size_t>(found - pattern_.columns.begin())] : 0;
}

bool StateCoupling::are_in_one_array(std::size_t i, std::size_t j) const {
  const std::string_view name = system_.states[i].name;
  const std::size_t bracket = name.find('[');
  return bracket != std::string_view::npos && system_.states[j].name.starts_with(name.substr(0, bracket + 1));
}

}  // namespace simrun::ode
