#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "ode/events/compiled_mode.hpp"
#include "ode/multirate/step_corrector.hpp"

namespace simrun::ode {

/// All the crossings in one step, in order, kept up to date as the step is corrected.
///
/// A crossing is simple if it needs no event iteration: the solution goes straight through the breakpoint and on under
/// the new branch, no event reads the switch, and no switch round it is brought to a breakpoint of its own. So is one
/// at which a contact of `Stiction` is firmly held.
class CrossingQueue {
 public:
  /// Without `has_simple_switches`, no crossing is simple.
  CrossingQueue(const CompiledMode& mode, ZeroCrossingDetector& detector, const StepperSetup& setup,
                bool has_simple_switches);

  /// A first look at a step. True if it has crossings, and the first may be simple.
  bool begins_simply(const Interpolant& step);
  /// Finds the first crossing of every switch. `step` must stay in place while the queue is used.
  void fill(const Interpolant& step);

  /// The fraction of the step at the next crossing, or infinity.
  double next_theta() const { return order_.empty() ? infinity : order_.begin()->first; }
  /// Selects the crossings of the next instant. False unless all are simple.
  bool select_next();
  const std::vector<Crossing>& selected() const { return selected_; }
  /// The states that stick at them.
  const std::vector<StepCorrector::Rest>& rests() const { return rests_; }
  double selected_theta() const { return theta_; }
  /// Puts the selected switches on their new branches, or back.
  void set_selected(bool crossed);
  /// Leaves them on their new branches.
  void pass_selected();
  /// Searches again, from a fraction of the step, each switch that a correction has affected.
  void update(double theta, std::span<const StepCorrector::Change> changes);

 private:
  struct SwitchState {
    bool may_be_simple = false;
    int passes = 0;  ///< in this step
    std::optional<Root> exit{};
    std::vector<std::size_t> holders{};  ///< the switches whose arguments read its branch
  };

  bool may_be_simple(const Crossing& crossing) const;
  double rate_of(const Crossing& crossing) const;
  bool are_holders_clear(std::size_t i);
  bool sticks(const Crossing& crossing);
  void search(std::size_t i, double from);

  const CompiledMode& mode_;
  ZeroCrossingDetector& detector_;
  std::span<const double> parameters_;
  double direction_;
  std::vector<SwitchState> switches_;
  std::vector<std::vector<std::size_t>> readers_;  ///< for each state, the switches whose arguments read it
  std::set<std::pair<double, std::size_t>> order_;
  std::vector<Crossing> selected_;
  std::vector<std::pair<double, double>> branches_;  ///< of the selected switches, before and after
  std::vector<StepCorrector::Rest> rests_;
  double theta_ = 0;
  std::vector<std::size_t> affected_;
};

}  // namespace simrun::ode
