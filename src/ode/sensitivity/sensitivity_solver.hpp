#pragma once

#include <vector>

#include "ode/sensitivity/linear_tape.hpp"

namespace simrun::ode::sensitivity {

/// Forward and adjoint sensitivities of a `LinearTape`'s outputs. Each function takes one pass over the run, and throws
/// `NotDifferentiable`.
class SensitivitySolver {
 public:
  /// `sizes` has a typical size for each parameter. `is_stiff` tells that the run took a stiff method.
  SensitivitySolver(const LinearTape& tape, CheckpointReplay& replay, std::vector<double> sizes, bool is_stiff)
      : tape_(tape), replay_(replay), sizes_(std::move(sizes)), is_stiff_(is_stiff) {}

  /// Of every output, by one parameter.
  std::vector<double> forward(std::size_t parameter);
  /// Of one output, whose value is given, by every parameter.
  std::vector<double> adjoint(std::size_t output, double value);

  Stats stats;

 private:
  IntegratorSettings settings_with(std::vector<double> sizes_of_unknowns, double fraction) const;
  std::vector<double> adjoint_sizes(const std::vector<double>& z, double value) const;

  const LinearTape& tape_;
  CheckpointReplay& replay_;
  std::vector<double> sizes_;
  bool is_stiff_;
};

}  // namespace simrun::ode::sensitivity
