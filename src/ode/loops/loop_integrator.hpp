#pragma once

#include <functional>

#include "ode/loops/loop_reductions.hpp"
#include "ode/stepper.hpp"

namespace simrun::ode {

class FiringObserver;
class PulseSearch;
class RangeEvents;

/// NAME.count, NAME.first and NAME.last, of one event or over many.
struct EventResults {
  std::string name;
  std::vector<std::pair<std::size_t, std::size_t>> events;  ///< runs of them: the first, and how many
};

/// A `LoopSystem`, and what ties it to the small `System` that a `Solver` runs in its place.
///
/// The small system has a state for each element that an event, a measure or a column names, and one for each signal,
/// whose derivative is that signal. So the solver finds the events and the signals' switches, and the rest of a run
/// pays only for the elements that it looks at.
struct ProjectedSystem {
  static constexpr std::uint32_t no_element = UINT32_MAX;

  LoopSystem loops;
  /// The small state that `LargeStateReader` needs, if there is one.
  std::uint32_t fraction_state = no_element;
  std::vector<std::uint32_t> elements;       ///< of each small state, its index in the large one, or `no_element`
  std::vector<std::uint32_t> signal_states;  ///< the small state of each signal
  std::vector<std::uint32_t> steered;        ///< the small states that the solver may change: events read or set them
  std::vector<std::pair<std::size_t, std::size_t>> total_states;  ///< a small state, and the total that it is
  bool has_range_events = false;  ///< `RangeEvents` has all the events and switches, and the small system has none
  std::vector<EventResults> event_results;  ///< the model's own results are these, three for each
};

/// Writes the small states that are elements, and 0 for the others.
void project(const ProjectedSystem& system, const double* large, double* small);
/// The signals, with their switches frozen.
Exprs frozen_signals(const ProjectedSystem& system, const Rhs& small_rhs);
/// Those, then their rates.
const Kernel& frozen_signal_kernel(const ProjectedSystem& system, const Rhs& small_rhs);
/// For a recurrence: the signals as they are written, then rates that nothing reads.
const Kernel& discrete_signal_kernel(const LoopSystem& system);
/// The small system's settings, with its one absolute tolerance for each large state.
IntegratorSettings with_tolerances_for(const LoopSystem& system, IntegratorSettings settings);
/// The stepper that `setup.settings` name, for a `setup.rhs` that calls `rhs`. `pulses` may be null.
std::unique_ptr<Stepper> make_loop_method(const StepperSetup& setup, LoopRhs& rhs, PulseSearch* pulses);

/// The large state of one run, and the method that advances it.
class LoopIntegrator {
 public:
  /// `settings` are those of the small system, with one absolute tolerance for all. A system with range
  /// events needs the `observer`.
  LoopIntegrator(const ProjectedSystem& system, IntegratorSettings settings, std::span<const double> parameters,
                 FiringObserver* observer = nullptr);
  ~LoopIntegrator();

  /// Of the small system.
  std::vector<double> initial_state();
  /// The large state until the run has begun, and from then on the method that has it.
  const std::vector<double>& initial() const { return initial_; }
  Stepper* method() const { return initial_.empty() ? method_.get() : nullptr; }
  /// A stepper of the small system, which takes the large one's steps and shows its own part of each.
  std::unique_ptr<Stepper> make_stepper(const StepperSetup& small);
  /// Null if the system has no range events, or the run has not begun.
  RangeEvents* events() const { return events_.get(); }
  LoopRhs& rhs() { return loop_rhs_; }
  /// With range events: writes the small states that are totals, at a time from the start of the last segment to now.
  void show_totals_at(double t, double* small);
  /// Call it once the run has ended at `t`. It fails the run if that is outside the equations' domain.
  void check_end(double t);

 private:
  class Projection;
  class EventTotals;
  class SlidingRhs;

  void show(double t, const double* large, double* small);
  LoopReductions& totals();
  void show_totals(double t, const double* large, double* small);
  void show_curves(const Interpolant& curves, std::vector<double>& dense) const;
  const double* piecewise_state_at(double t);
  std::vector<double> state_at(double t);
  void create_method(const StepperSetup& small);
  void restart(double t, const double* small_state, double step_size, const std::function<void()>& change_mode);
  void step(double limit);

  const ProjectedSystem& system_;
  FiringObserver* observer_;
  IntegratorSettings settings_;
  LoopRhs loop_rhs_;
  std::unique_ptr<CallbackRhs> sliding_rhs_;
  Graph own_graph_;  ///< only a lock for the caches of `rhs_`
  Rhs rhs_;
  TimeSpan span_;
  std::vector<double> initial_;  ///< empty once the run has begun
  std::unique_ptr<PulseSearch> pulses_;
  std::unique_ptr<Stepper> method_;
  std::optional<Evaluator> signals_;
  std::optional<LoopReductions> totals_;  ///< if the small system has any
  std::unique_ptr<RangeEvents> events_;
  std::vector<double> piecewise_state_;
  bool has_step_ = false;  ///< whose interpolant can be asked for
};

}  // namespace simrun::ode
