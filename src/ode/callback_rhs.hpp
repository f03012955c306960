#pragma once

#include <cstddef>

#include "linalg/sparse_lu.hpp"

namespace simrun::ode {

/// Equations of motion that are C++ code, for a system too large or too changeable to be a graph. The first half of the
/// state is positions, and the second half is their velocities. It belongs to one run.
/// It lets particles use the ordinary steppers, so that no integrator is written twice.
class SecondOrderCallbackRhs {
 public:
  virtual ~SecondOrderCallbackRhs() = default;

  /// Of the whole state.
  virtual std::size_t size() const = 0;
  virtual bool reads_velocities() const = 0;
  /// Writes the derivatives of the velocities.
  virtual void accelerate(double t, const double* state, double* accelerations) = 0;

  /// Where the Jacobian may have entries. A `Rhs` asks once, so a new pattern needs a new `Rhs`.
  virtual SparsePattern pattern() = 0;
  /// Writes the entries in the pattern's order, then each equation's derivative by time.
  virtual void jacobian(double t, const double* state, double* entries) = 0;
};

}  // namespace simrun::ode
