#pragma once

#include "ode/events/guard_along_step.hpp"
#include "ode/loops/events/point_functions.hpp"
#include "ode/loops/loop_integrator.hpp"

namespace simrun::ode {

/// What the events and switches of a `LoopSystem` need at single points. All the runs of a model share it.
struct CompiledRanges {
  struct Guard {
    GuardKernel argument;
    Kernel rate;  ///< of the argument, where the state buffer has the inputs and then their rates
    /// The one input that moves, if the argument is `slope` times that, plus terms that stand still.
    std::optional<std::size_t> shifted_input;
    double slope;
  };
  struct Actions {
    using Resets = std::vector<std::deque<PointFunctions>>;

    PointFunctions times;
    PointFunctions delays;
    PointFunctions priorities;
    Resets resets;
    Resets on_zeno;
  };

  /// Compiles it on first use.
  static const CompiledRanges& of(const ProjectedSystem& system, const StepperSetup& small);
  CompiledRanges(const LoopSystem& system, Graph& graph, const Exprs& signals, bool locates);

  /// The position in `LoopSystem::switches` of the switch with this number.
  std::size_t declaration_of(std::size_t number) const {
    std::size_t low = 0;
    for (std::size_t count = first_numbers.size(); count > 1; count -= count / 2)
      low += first_numbers[low + count / 2] <= number ? count / 2 : 0;
    return low;
  }

  PointFunctions derivatives;  ///< none if events are not located
  PointFunctions arguments;    ///< in the order of `LoopSystem::switches`
  PointFunctions conditions;
  ReaderIndex derivative_readers;
  ReaderIndex switch_readers;
  ReaderIndex condition_readers;
  std::vector<std::size_t> first_numbers;
  std::deque<Guard> guards;
  std::deque<Actions> actions;  ///< of each range of events
  std::vector<bool> is_summed;  ///< of each slot: a long sum of the equations reads it
  std::vector<bool> is_summed_for_events;
  std::size_t signal_branch_count = 0;
};

}  // namespace simrun::ode
