#pragma once

#include "models/analysis/descriptor_system.hpp"

namespace simrun::models {

/// The response of an output to a small change of a descriptor system's input, about a steady state.
///
/// With J and E the Jacobians of F and G, the variables' amplitudes x solve (J - sE) (x, 1) = 0, in which the row of a
/// delay is exp(-sT) times its subject, less its value.
class TransferFunction {
 public:
  TransferFunction(DescriptorEvaluator& equations, const RealVector& steady, std::size_t output);

  /// At s = i omega. It is not finite at a pole.
  ComplexNumber at(double omega) const;
  /// The sum of the delays, which bounds how fast they turn the phase.
  double total_lag() const;

 private:
  std::size_t size_;
  MatrixEntries rates_;
  MatrixEntries stores_;
  MatrixEntries output_;
  RealVector lags_;  ///< for each entry of `rates_`
  RealVector row_lags_;
};

}  // namespace simrun::models
