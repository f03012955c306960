#include "ode/loops/events/compiled_ranges.hpp"

#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"

namespace simrun::ode {
namespace {

std::vector<Loop> switch_arguments(const LoopSystem& system) {
  std::vector<Loop> loops;
  loops.reserve(system.switches.size());
  for (const LoopSystem::Switches& switches : system.switches) loops.push_back(switches.argument);
  return loops;
}

CompiledRanges::Guard compile_guard(const LoopSystem& system, const PointFunction& function) {
  Graph& graph = function.value.graph();
  const Expr one = graph.constant(1);
  Exprs rates;
  std::vector<std::size_t> moving;
  for (const Access& input : function.inputs) {
    if (is_moving_state(system, input)) moving.push_back(rates.size());
    rates.push_back(graph.variable(state_buffer, function.inputs.size() + rates.size()));
  }
  const Expr slope =
      moving.size() == 1 ? derivative(function.value, graph.variable(state_buffer, moving.front())) : graph.constant(0);
  const bool is_shifted = function.is_local && (slope.is(1) || slope.is(-1)) &&
                          derivative(function.value, graph.variable(time_buffer, 0)).is(0);
  return {GuardKernel(function.value),
          Kernel(in_order(rates_of({&function.value, 1}, {std::span(&one, 1), rates})), Backend::interpreter),
          is_shifted ? std::optional(moving.front()) : std::nullopt, slope.declared_value()};
}

std::vector<bool> summed_slots(const LoopSystem& system, const std::vector<Loop>& sums) {
  std::vector<bool> is_summed(system.size + system.switch_count);
  for (const Loop& sum : sums) {
    for (const Access& input : sum.inputs) {
      if (!slot_of(system, input, {})) continue;
      AxisNumbers counts = sum.counts;
      for (std::size_t axis = 0; axis < max_axes; ++axis) counts[axis] = input.strides[axis] != 0 ? counts[axis] : 1;
      for_each_point(counts,
                     [&](const AxisNumbers& point) { is_summed[slot_of(system, input, point).value_or(0)] = true; });
    }
  }
  return is_summed;
}

}  // namespace

const CompiledRanges& CompiledRanges::of(const ProjectedSystem& system, const StepperSetup& small) {
  return system.loops.cache.get({&small.rhs, 0}, [&] {
    Graph& graph = small.rhs.cache.graph();
    const auto lock = graph.lock();
    return CompiledRanges(system.loops, graph, frozen_signals(system, small.rhs), small.settings.locate_events);
  });
}

CompiledRanges::CompiledRanges(const LoopSystem& system, Graph& graph, const Exprs& signals, bool locates)
    : derivatives(system, locates ? system.derivatives : std::span<const Loop>(), graph, signals),
      arguments(system, switch_arguments(system), graph, signals),
      conditions(system, system.conditions, graph, signals),
      derivative_readers(system, derivatives),
      switch_readers(system, arguments),
      condition_readers(system, conditions),
      is_summed(summed_slots(system, system.sums)),
      is_summed_for_events(summed_slots(system, system.event_sums)) {
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    first_numbers.push_back(address_of(arguments[k].output, {}));
    guards.push_back(compile_guard(system, arguments[k]));
  }
  const auto compile = [&](const LoopSystem::EventRange::Resets& resets) {
    Actions::Resets all(resets.size());
    for (std::size_t k = 0; k < resets.size(); ++k) {
      for (const auto& assignments : resets[k]) all[k].emplace_back(system, assignments.loops, graph, signals);
    }
    return all;
  };
  for (const LoopSystem::EventRange& range : system.events) {
    actions.push_back({{system, range.times, graph, signals},
                       {system, range.delays, graph, signals},
                       {system, range.priorities, graph, signals},
                       compile(range.resets),
                       compile(range.on_zeno)});
  }
  const std::vector<std::uint32_t> branches = variables_read(graph.tape(signals), mode_buffer);
  signal_branch_count = branches.empty() ? 0 : branches.back() + 1;
}

}  // namespace simrun::ode
