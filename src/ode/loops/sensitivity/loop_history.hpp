#pragma once

// What the derivatives of loops need to know of a run's instants. With s the change of the state at a fixed time, and
// f the derivatives before (-) and after (+) one change:
//
//   a crossing of g = 0 moves by   tau = -(g_x s + g_p)/(g_x f + g_t)
//   a branch that it changes gives s += (f- - f+) tau
//   a reset x = R(t, x, p) gives   s = R_x s + R_p + (R_x f- + R_t) tau - f+ tau,   and the same as a branch to the
//   rest
//
// The changes of an instant are taken one by one, each with the tau of its own cause. So they cost what they touch.

#include "ode/loops/loop_integrator.hpp"

namespace simrun::ode::sensitivity {

class LoopLinearization;

/// A scalar function of the trajectory: `factor` times a subject at one time, or times its integral between two; and
/// multiples of some scalars of the instants.
struct LoopProbe {
  void scale(double weight) {
    factor *= weight;
    for (auto& term : of_scalars) term.second *= weight;
  }

  std::size_t subject = 0;  ///< among the values or among the integrands
  bool is_integral = false;
  double from = 0;
  double to = 0;
  double factor = 1;
  std::vector<std::pair<std::uint32_t, double>> of_scalars{};

  // For `record_history`.
  std::optional<double> extreme{};       ///< its value, if it is a maximum or a minimum, which may move with an instant
  double mean = 0;                       ///< of the integrand, if the integral is divided by the length of its window
  const EventResults* events = nullptr;  ///< if it is the time of their first firing, or their last
  bool is_last = false;
};

/// From this time on, the small system has this mode vector.
struct SignalMode {
  double time;
  std::vector<double> branches;
};

struct LoopInstant {
  /// A number in a tangent or an adjoint. A scalar is a tau, or any other that the instants work out.
  struct Place {
    enum Space : std::uint8_t { state, table, parameter, scalar };

    Space space;
    std::uint32_t index;
  };
  struct Term {
    Place source;
    double factor;
  };
  /// The target becomes, or with `adds` gains, the sum of the terms from those of the update before to `end_term`.
  struct Update {
    Place target;
    bool adds;
    std::uint32_t end_term;
  };
  struct Change {
    std::uint32_t slot;
    double before;  ///< of a branch
    double after;
  };

  double time = 0;
  std::size_t signal_mode = 0;
  std::vector<Change> changes{};
  std::vector<Update> updates{};
  std::vector<Term> terms{};
};

struct LoopHistory {
  /// How far a step from `time` may go, so that it cannot pass over a pulse that the run has found.
  double step_limit(double time) const;

  TimeSpan span;  ///< up to where an event stopped the run, if one did
  std::vector<SignalMode> signal_modes;
  std::vector<double> step_ends;        ///< of the run, if its signals can have pulses
  std::vector<LoopInstant> instants{};  ///< at rising times; the first is at the start
  std::size_t scalar_count = 1;         ///< scalar 0 is always 0
};

/// Takes a run again if it has range events, and gives the probes their terms in its instants. An extreme belongs to an
/// instant that is within `blur` of its time. Throws `NotDifferentiable`.
LoopHistory record_history(const LoopLinearization& linearization, const StepperSetup& small,
                           std::vector<SignalMode> modes, std::vector<double> step_ends, std::vector<LoopProbe>& probes,
                           double blur, const std::function<void()>& poll);

}  // namespace simrun::ode::sensitivity
