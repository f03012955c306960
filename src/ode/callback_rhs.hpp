#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "linalg/sparse_lu.hpp"

namespace simrun::ode {

/// A right-hand side that is evaluated by a call, for a system too large or too changeable to be one graph. It belongs
/// to one run. It lets particles and loops use the ordinary steppers, so that no integrator is written twice.
class CallbackRhs {
 public:
  virtual ~CallbackRhs() = default;

  /// Of the whole state.
  virtual std::size_t size() const = 0;
  virtual void derivative(double t, const double* state, double* out) = 0;

  /// Where the Jacobian may have entries. A `Rhs` asks once, so a new pattern needs a new `Rhs`.
  virtual SparsePattern pattern() = 0;
  /// Writes the entries in the pattern's order, then each equation's derivative by time.
  virtual void jacobian(double t, const double* state, double* entries) = 0;
  /// False if the pattern leaves out some couplings, so that the Jacobian is good only as a preconditioner.
  virtual bool has_whole_jacobian() const { return true; }

  virtual bool is_second_order() const { return false; }
  /// For equations of the first order: where each run of states that share one scale ends.
  virtual std::span<const std::size_t> array_ends() const { return {}; }
};

/// Equations of motion. The first half of the state is positions, and the second half is their velocities.
class SecondOrderCallbackRhs : public CallbackRhs {
 public:
  virtual bool reads_velocities() const = 0;
  /// Writes the derivatives of the velocities.
  virtual void accelerate(double t, const double* state, double* accelerations) = 0;

  void derivative(double t, const double* state, double* out) final {
    const std::size_t half = size() / 2;
    std::copy_n(state + half, half, out);
    accelerate(t, state, out + half);
  }
  bool is_second_order() const final { return true; }
};

}  // namespace simrun::ode
