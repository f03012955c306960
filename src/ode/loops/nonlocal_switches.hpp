#pragma once

#include "ode/loops/events/range_switches.hpp"

namespace simrun::ode {

/// True if a condition of an event reads a long sum or a delayed value.
bool has_nonlocal_triggers(const LoopSystem& system);

/// The switches of triggers that read nonlocal inputs: long sums and delayed values.
///
/// Along a step, such an input r(t) is searched as the polynomial p(t) through some of its values. This keeps a radius
/// for each, with |r(t) - p(t)| <= radius. It starts as a multiple of the error at two further points. When an event
/// changes what a term of a sum reads, it grows by the width of an interval that has the term both before and after.
///
/// A switch is clear if no input within those radii can take it off its branch before the step ends. While all are
/// clear, neither the error of p nor a firing matters, so a spike beside a mean field costs only its own term.
class NonlocalSwitches {
 public:
  NonlocalSwitches(const CompiledRanges& code, const ProjectedSystem& system, const StepperSetup& small, LoopRhs& rhs,
                   PiecewiseState& state, RangeSwitches& switches);

  const std::vector<std::uint32_t>& numbers() const { return numbers_; }

  /// Call it after each step. False if the step must be taken again, because p is too far off for a switch that is not
  /// clear.
  bool begin_step();
  double max_step() const { return max_step_; }
  /// True once shorter steps have failed to bring p near enough.
  bool is_overwhelmed() const { return rejections_ > max_rejections; }

  /// Takes slots that have new values or curves. True if the switches must be read again for that.
  bool follow(std::span<const std::uint32_t> slots);
  /// True if the search of the rest of the step no longer holds.
  bool is_search_void() const { return is_search_void_; }
  /// Between steps: those with an input that is no longer where the last step left it.
  std::vector<std::uint32_t> jumping();

 private:
  struct Terms;
  static constexpr int max_rejections = 12;

  template <class Visit>
  void for_each_input(std::uint32_t number, const Visit& visit);
  double relative_error();
  template <class Bounds>
  Interval bound(const PointFunction& function, const AxisNumbers& point, const Bounds& bounds_of);
  bool is_clear(std::uint32_t number);
  bool widen(std::uint32_t slot);

  const CompiledRanges& code_;
  const ProjectedSystem& projected_;
  const LoopSystem& system_;
  StepperSetup small_;
  LoopRhs& rhs_;
  PiecewiseState& state_;
  RangeSwitches& switches_;
  std::vector<std::uint32_t> numbers_;
  const Terms* terms_ = nullptr;
  std::map<const PointFunction*, IntervalEvaluator> evaluators_;
  std::vector<Interval> inputs_;
  std::vector<double> peaks_;  ///< of each nonlocal input, over the run
  double max_step_ = infinity;
  int rejections_ = 0;  ///< in a row

  // Of the present step.
  std::vector<double> radii_;  ///< empty before the first
  std::vector<double> first_branches_;
  std::vector<Interval> signal_branches_;
  bool has_widened_ = false;
  bool is_search_void_ = false;
};

}  // namespace simrun::ode
