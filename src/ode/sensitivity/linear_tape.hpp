#pragma once

// Sensitivities of a hybrid system x' = f(t, x, p), x(t0) = x0(p). Subscripts are partial derivatives, and ^T is the
// transpose.
//
// Forward, s = dx/dp at a fixed time. Between events it obeys the variational equations
//
//   s' = f_x s + f_p,   s(t0) = dx0/dp.
//
// An event at time tau resets the state to x+ = r(tau, x-, p), and the right-hand side changes from f- to f+. With
//
//   dtau = -(g_x s- + g_p) / (g_t + g_x f-)   where a guard g(t, x, p) crosses zero,
//   dtau = dT/dp                              at a scheduled time T(p),
//
// the jump condition is
//
//   s+ = r_x (s- + f- dtau) + r_t dtau + r_p - f+ dtau = S s- + b.
//
// For a guard, S is the saltation matrix:
//
//   S = r_x + d g_x / (g_t + g_x f-),   b = r_p + d g_p / (g_t + g_x f-),   d = f+ - r_x f- - r_t.
//
// For a scheduled time, S = r_x and b = r_p - d dT/dp.
//
// Adjoint, for one output y = h(x(t1), p) at a fixed time t1. Backward from lambda = h_x^T and mu = h_p^T at t1,
//
//   lambda' = -f_x^T lambda,   mu' = -f_p^T lambda      between events,
//   lambda- = S^T lambda+,     mu- = mu+ + b^T lambda+  at an event,
//
// and (dy/dp)^T = mu(t0) + (dx0/dp)^T lambda(t0).
//
// S is never formed: the tape holds the jump condition as a sequence of sparse updates.

#include <cstdint>
#include <vector>

#include "ode/sensitivity/checkpoint_replay.hpp"

namespace simrun::ode::sensitivity {

/// A scalar function of the trajectory, whose derivatives are wanted.
struct OutputFunctional {
  enum class Kind : std::uint8_t {
    constant,
    at_end,
    at_time,       ///< a fixed time, after that instant's events
    before_time,   ///< or before them
    extreme,       ///< the subject has its highest or lowest `value` at `time`
    extreme_time,  ///< that time itself
    instant_time,  ///< the time of the instant at `time`
    first_firing,
    last_firing,
  };

  Kind kind = Kind::constant;
  Expr subject{};
  double time = 0;
  double value = 0;
  std::size_t event = 0;
  bool is_at_edge = false;  ///< an extreme lies at an end of its window
};

/// z[to] += factor*z[from], or z[to] = 0 if `to` equals `from`.
struct ElementaryUpdate {
  std::uint32_t to;
  std::uint32_t from;
  double factor;
};

/// A time interval over which the variational equations are integrated, after the first `after_updates` of `updates`.
struct ContinuousSegment {
  std::size_t after_updates;
  std::size_t segment;
  double from;
  double to;
};

/// The linearization of one run, as linear operations on a vector z: the `TangentLayout`, then the outputs. The forward
/// method takes them in order, and the adjoint method takes their transposes in reverse.
///
/// Between events z holds s. During an event it holds dtau and the total derivative s + f dtau.
struct LinearTape {
  /// Throws `NotDifferentiable`. The outputs are the functionals, and then `more` for the caller to define by appending
  /// to `updates`.
  LinearTape(CheckpointReplay& replay, const std::vector<OutputFunctional>& functionals, std::size_t more);

  /// Adds row k of `jacobian` to a slot. `values` is what its kernel gave.
  void add_row(std::uint32_t to, const SparseJacobianKernel& jacobian, std::size_t k, const std::vector<double>& values,
               double factor = 1);
  std::uint32_t output(std::size_t k) const { return first_output + static_cast<std::uint32_t>(k); }

  std::uint32_t first_output;
  std::uint32_t size;
  std::vector<ElementaryUpdate> updates;
  std::vector<ContinuousSegment> intervals;
  /// For each parameter, whether it would separate simultaneous events. Its derivatives then do not exist.
  std::vector<bool> parts_instant;
  /// For each parameter that moves a scheduled instant, a change that is about as long as what happens there.
  /// Infinite for the others.
  std::vector<double> time_scales;
};

/// The expression with the mode's switches frozen on their branches, and any others left free.
Expr frozen_as_in(const CompiledMode& compiled_mode, Expr expression);
/// True if the mode has all the expression's switches.
bool is_followed_by(const CompiledMode& compiled_mode, Expr expression);

}  // namespace simrun::ode::sensitivity
