#include "models/analysis/transfer_function.hpp"

#include <numeric>

#include "core/math/elementary.hpp"

namespace simrun::models {

TransferFunction::TransferFunction(DescriptorEvaluator& equations, const RealVector& steady, std::size_t output)
    : size_(steady.size()),
      rates_(equations.rate_jacobian(steady)),
      stores_(equations.store_jacobian(steady)),
      output_(equations.output_jacobian(output, steady)),
      row_lags_(size_) {
  std::vector<std::uint32_t> own_variables(size_);
  for (const DescriptorSystem::Delay& delay : equations.system.delays) {
    row_lags_[delay.row] = delay.lag;
    own_variables[delay.row] = delay.variable;
  }
  for (const auto& entry : rates_) lags_.push_back(entry.column != own_variables[entry.row] ? row_lags_[entry.row] : 0);
  std::erase_if(stores_, [&](const auto& entry) { return row_lags_[entry.row] != 0; });
}

double TransferFunction::total_lag() const { return std::accumulate(row_lags_.begin(), row_lags_.end(), 0.0); }

ComplexNumber TransferFunction::at(double omega) const {
  std::vector<MatrixEntry<ComplexNumber>> matrix;
  matrix.reserve(rates_.size() + stores_.size());
  std::vector<ComplexNumber> amplitudes(size_);
  const auto add = [&](const MatrixEntry<double>& entry, ComplexNumber factor) {
    if (entry.column < size_) return matrix.push_back({entry.row, entry.column, factor * entry.value});
    amplitudes[entry.row] -= factor * entry.value;
  };
  for (std::size_t k = 0; k < rates_.size(); ++k) {
    const double angle = -omega * lags_[k];
    add(rates_[k], angle == 0 ? ComplexNumber(1) : ComplexNumber(elementary().cos(angle), elementary().sin(angle)));
  }
  for (const auto& entry : stores_) add(entry, {0, -omega});
  amplitudes = PivotedLu<ComplexNumber>(size_, matrix).solve(amplitudes);
  amplitudes.emplace_back(1);
  ComplexNumber response;
  for (const auto& entry : output_) response += entry.value * amplitudes[entry.column];
  return response;
}

}  // namespace simrun::models
