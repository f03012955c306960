#pragma once

#include "ode/loops/events/piecewise_state.hpp"
#include "ode/loops/loop_integrator.hpp"

namespace simrun::ode {

/// Looks for short pulses in the derivatives of loops, and in the terms of their long sums.
///
/// One more loop bounds the arguments of each body's sharp terms over a step. The points that this does not clear are
/// shown, one by one, to the pulse detection of an unrolled system.
class PulseSearch {
 public:
  /// Null where there is nothing to look for. `small` is the small system's setup.
  static std::unique_ptr<PulseSearch> make(const ProjectedSystem& system, const StepperSetup& small, LoopRhs& rhs);
  virtual ~PulseSearch() = default;

  /// False if some sums have too many terms to be searched.
  virtual bool is_complete() const = 0;
  /// The time of the first peak that a method's last step has passed over. Infinite if there is none.
  virtual double first_peak(Stepper& method) = 0;
  /// The same for the curves of some states, from now to `end`.
  virtual double first_peak(PiecewiseState& state, std::span<const std::uint32_t> rows, double end) = 0;

  /// Where a step is to end that is taken again. A peak that is found again and again just short of the end would
  /// otherwise never be passed.
  static double next_end(double start, double peak, int repeats) { return repeats < 16 ? peak : (start + peak) / 2; }
};

/// Takes a step again, to end at any pulse that it has passed over. `pulses` must outlive the result.
std::unique_ptr<Stepper> with_pulse_search(std::unique_ptr<Stepper> stepper, const StepperSetup& setup,
                                           PulseSearch& pulses);

}  // namespace simrun::ode
