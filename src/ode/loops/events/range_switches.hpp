#pragma once

#include <map>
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
    double breakpoint;        ///< NaN for a jump
    double heading;           ///< 0 if it only comes to the breakpoint
    bool is_at_rest = false;  ///< it is on the breakpoint throughout the search, but has another's branch
  };

  /// The components of a gradient that are not 0: by 0 for the time, and by i + 1 for state i.
  using Normal = std::map<std::size_t, double>;

  RangeSwitches(const CompiledRanges& code, const StepperSetup& small, LoopRhs& rhs, PiecewiseState& state,
                const Stepper& method);

  const LoopSystem::Switches& declaration(std::size_t number) const {
    return system_.switches[code_.declaration_of(number)];
  }
  double& branch(std::size_t number) { return rhs_.tables()[system_.branch_start + number]; }
  /// Now.
  double argument(std::size_t number) { return argument(code_.arguments.find(number)); }
  /// How fast the argument changes, given the derivative of each state. NaN, for not known, if it has a nonlocal input.
  double rate(std::size_t number, const std::function<double(std::size_t)>& derivative_of);
  bool is_local(std::size_t number) const { return code_.arguments[code_.declaration_of(number)].is_local; }
  Normal normal(std::size_t number);
  /// True for a switch of a trigger that reads nonnegative states as no less than 0. They go on a little below it
  /// before they are held. One that compares just such a state with 0 has no need to: see `with_known_signs`.
  bool reads_clamped(std::size_t number) const { return reads_clamped_[code_.declaration_of(number)]; }
  /// How far rounding alone may move the argument.
  double noise(std::size_t number);
  /// For a switch with nonlocal inputs: how far the argument may be from what the search saw, since that follows fitted
  /// curves, and places an instant only to within `resolution`.
  double search_error(std::size_t number, double resolution);
  /// For such a switch: the argument's first change in the rest of the step that is clear of rounding. NaN between
  /// steps.
  double trend(std::size_t number);
  /// The branch that belongs to a value of the argument.
  double branch_at(std::size_t number, double value);
  /// The slots that the argument reads, and those of them that are moving states.
  std::vector<std::uint32_t> slots_of(std::size_t number) const;
  std::vector<std::uint32_t> states_of(std::size_t number) const;
  /// A state and the value of it that puts the argument exactly on a breakpoint, if there is such a state.
  std::optional<std::pair<std::size_t, double>> exact_state(std::size_t number, double breakpoint);

  /// Puts every switch on the branch of its argument, at the start of a run.
  void read_all();
  /// Takes the small system's present mode vector. Returns the switches whose arguments jump by that, each with
  /// its argument before.
  std::vector<std::pair<std::uint32_t, double>> follow_signals();
  /// Searches all of a new step.
  void search_all();
  /// Searches again, from now to as far as its states are known. Any crossing that was queued for it is void.
  void search(std::size_t number);
  void clear_queue() { queue_ = {}; }
  /// A switch is not searched while the solution slides along it.
  void set_sliding(std::size_t number, bool slides) {
    is_sliding_[number] = slides;
    ++versions_[number];
  }
  /// For a solution that leaves a breakpoint along a tangent, and so may at first dip back by its own error. Forgives
  /// that many tolerances in searches from the present.
  void allow_dip(std::uint32_t number, double tolerances);

  /// Infinite if there is none.
  double next_time();
  Crossing take_next();
  bool is_overwhelmed() const { return effort_.exhausted(); }

 private:
  double argument(const LoopPoint& point);
  double rate_of_inputs(std::size_t function);
  bool is_nonnegative(const Access& input, const AxisNumbers& point) const;
  double tolerance(std::uint32_t number, GuardAlongStep& curve);
  std::optional<Root> exit_with_clamps(const LoopPoint& point, Interval band, double slack, const Root& found);
  double heading_from_rest(std::uint32_t number, GuardAlongStep& curve, const Root& found);
  double dip_allowed(std::uint32_t number, GuardAlongStep& curve);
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
  std::vector<Evaluator> rates_;
  std::vector<bool> reads_clamped_;  ///< of each declaration
  std::vector<bool> is_sliding_;
  std::map<std::uint32_t, double> dips_;
  double dip_time_ = not_a_number;
  CurveBundle bundle_;
  std::vector<double> inputs_;
  std::vector<std::uint32_t> versions_;
  std::priority_queue<Crossing, std::vector<Crossing>, std::greater<>> queue_;
  SubdivisionBudget effort_;
};

}  // namespace simrun::ode
