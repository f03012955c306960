#pragma once

#include <queue>

#include "ode/events/root_isolation.hpp"
#include "ode/loops/events/compiled_ranges.hpp"
#include "ode/loops/events/piecewise_state.hpp"

namespace simrun::ode {

/// The branch of each switch of a `LoopSystem` during one run, and the queue of their next crossings.
///
/// After each step every argument is bounded over the whole step. Those whose bounds reach a breakpoint are searched as
/// an unrolled switch is, so a brief excursion is found too.
class RangeSwitches {
 public:
  struct Crossing {
    bool operator>(const Crossing& other) const {
      return std::pair(time, number) > std::pair(other.time, other.number);
    }

    double time;
    std::uint32_t number;
    std::uint32_t version;
    double breakpoint;  ///< NaN for a jump
    double heading;     ///< 0 if it only comes to the breakpoint
  };

  RangeSwitches(const CompiledRanges& code, const StepperSetup& small, LoopRhs& rhs, PiecewiseState& state,
                const Stepper& method);

  const LoopSystem::Switches& declaration(std::size_t number) const {
    return system_.switches[code_.arguments.find(number).function];
  }
  double& branch(std::size_t number) { return rhs_.tables()[system_.branch_start + number]; }
  /// Now.
  double argument(std::size_t number) { return argument(code_.arguments.find(number)); }
  /// How fast the argument changes, given the derivative of each state.
  double rate(std::size_t number, PointEvaluator& derivatives);
  /// The branch that belongs to a value of the argument.
  double branch_at(std::size_t number, double value);
  /// The states that the argument reads.
  std::vector<std::size_t> states_of(std::size_t number) const;
  /// A state and the value of it that puts the argument exactly on a breakpoint, if there is such a state.
  std::optional<std::pair<std::size_t, double>> exact_state(std::size_t number, double breakpoint);

  /// Puts every switch on the branch of its argument, at the start of a run.
  void read_all();
  /// Takes the small system's present mode vector. Returns the switches whose arguments jump by that.
  std::vector<std::uint32_t> follow_signals();
  /// Searches all of a new step.
  void search_all();
  /// Searches again, from now to as far as its states are known. Any crossing that was queued for it is void.
  void search(std::size_t number);
  void clear_queue() { queue_ = {}; }

  /// Infinite if there is none.
  double next_time();
  Crossing take_next();
  bool is_overwhelmed() const { return effort_.exhausted(); }

 private:
  double argument(const LoopPoint& point);
  Interval band_of(const LoopPoint& point, std::size_t number);
  bool is_clear_of_breakpoints(const LoopPoint& point, const Interpolant& step, IntervalEvaluator& bound);

  const LoopSystem& system_;
  const CompiledRanges& code_;
  StepperSetup small_;
  LoopRhs& rhs_;
  PiecewiseState& state_;
  const Stepper& method_;
  StepContext path_;
  std::vector<GuardAlongStep> curves_;
  CurveBundle bundle_;
  std::vector<double> inputs_;
  std::vector<std::uint32_t> versions_;
  std::priority_queue<Crossing, std::vector<Crossing>, std::greater<>> queue_;
  SubdivisionBudget effort_;
};

}  // namespace simrun::ode
