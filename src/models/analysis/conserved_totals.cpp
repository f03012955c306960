#include "models/analysis/conserved_totals.hpp"

#include <algorithm>
#include <cmath>

#include "core/constants.hpp"

namespace simrun::models {
namespace {

/// A number, and the largest of those that went into it.
struct TrackedNumber {
  bool is_rounding() const { return std::abs(value) <= 1e-11 * magnitude; }

  double value = 0;
  double magnitude = 0;
};

/// The sum of each coefficient times its weight is 0.
using WeightEquation = std::map<std::uint32_t, TrackedNumber>;

/// Equations in row echelon form, to which more can be added.
class Echelon {
 public:
  explicit Echelon(std::size_t size) : rows_(size) {}

  void add(WeightEquation equation) {
    const auto is_finite = [](const auto& term) { return std::isfinite(term.second.value); };
    if (!std::ranges::all_of(equation, is_finite)) return;
    std::erase_if(equation, [](const auto& term) { return term.second.is_rounding(); });
    while (!equation.empty()) {
      WeightEquation& pivot = rows_[equation.begin()->first];
      if (pivot.empty() || (equation.size() <= 2 * pivot.size() && strength(equation) > 4 * strength(pivot)))
        pivot.swap(equation);
      if (!equation.empty()) subtract(pivot, equation);
    }
  }

  std::vector<ConservedTotal> null_space() const {
    std::vector<ConservedTotal> totals;
    for (std::uint32_t free = 0; free < rows_.size(); ++free) {
      if (!rows_[free].empty()) continue;
      std::map<std::uint32_t, double>& weights = totals.emplace_back(ConservedTotal{free, {{free, 1}}}).weights;
      for (std::uint32_t i = free; i-- > 0;) {
        TrackedNumber sum;
        for (const auto& [j, coefficient] : rows_[i]) {
          const double term = weights.contains(j) ? coefficient.value * weights[j] : 0;
          sum = {sum.value + term, std::max(sum.magnitude, std::abs(term))};
        }
        if (!sum.is_rounding()) weights[i] = -sum.value / rows_[i].begin()->second.value;
      }
    }
    return totals;
  }

 private:
  static double strength(const WeightEquation& equation) {
    double largest = 0;
    for (const auto& term : equation) largest = std::max(largest, term.second.magnitude);
    return std::abs(equation.begin()->second.value) / largest;
  }

  static void subtract(const WeightEquation& pivot, WeightEquation& equation) {
    const TrackedNumber lead = equation.begin()->second;
    const double factor = lead.value / pivot.begin()->second.value;
    const double doubt = lead.magnitude / std::abs(pivot.begin()->second.value);
    for (const auto& [j, term] : pivot) {
      TrackedNumber& own = equation[j];
      own = {own.value - factor * term.value,
             std::max({own.magnitude, std::abs(factor) * term.magnitude, doubt * std::abs(term.value)})};
      if (own.is_rounding() || j == pivot.begin()->first) equation.erase(j);
    }
  }

  std::vector<WeightEquation> rows_;  ///< by their first weight
};

/// A quick test, for a large system: one solve with its Jacobian gives back the vector that it came from.
bool is_clearly_regular(DescriptorEvaluator& equations, const RealVector& point) {
  MatrixEntries jacobian = equations.rate_jacobian(point);
  std::erase_if(jacobian, [&](const auto& entry) { return entry.column >= point.size(); });
  RealVector image(point.size());
  for (const auto& [row, column, value] : jacobian) image[row] += value * (1 + 1.0 / (1 + column));
  const RealVector back = PivotedLu<double>(point.size(), jacobian).solve(image);
  for (std::size_t j = 0; j < back.size(); ++j) {
    if (!(std::abs(back[j] - 1 - 1 / (1 + static_cast<double>(j))) < 1e-6)) return false;
  }
  return true;
}

}  // namespace

std::vector<RealVector> samples_about(const RealVector& point) {
  std::vector<RealVector> samples(3, point);
  double fraction = 0;
  for (std::size_t s = 1; s < samples.size(); ++s) {
    for (double& value : samples[s]) {
      fraction = std::fmod(fraction + 0.6180339887498949, 1.0);
      value = value != 0 ? value * (0.8 + 0.4 * fraction) : 0.01 + 0.1 * fraction;
    }
  }
  return samples;
}

std::vector<ConservedTotal> find_conserved_totals(DescriptorEvaluator& equations,
                                                  const std::vector<RealVector>& samples) {
  constexpr std::size_t large = 200;
  const std::size_t n = equations.system.size();
  if (n > large && is_clearly_regular(equations, samples.back())) return {};
  std::vector<WeightEquation> columns(n * samples.size());
  for (std::size_t s = 0; s < samples.size(); ++s) {
    for (const auto& [row, column, value] : equations.rate_jacobian(samples[s])) {
      if (column < n) columns[column * samples.size() + s][row] = {value, std::abs(value)};
    }
    const std::vector<Ball> rates = equations.rate_bounds(samples[s], RealVector(n));
    WeightEquation& of_rates = columns.emplace_back();
    for (std::uint32_t row = 0; row < n; ++row)
      of_rates[row] = {rates[row].value, std::fmax(std::abs(rates[row].value), 1e-2 * rates[row].radius / epsilon)};
  }
  Echelon echelon(n);
  for (WeightEquation& column : columns) echelon.add(std::move(column));
  return echelon.null_space();
}

}  // namespace simrun::models
