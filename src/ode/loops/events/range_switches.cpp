#include "ode/loops/events/range_switches.hpp"

#include <algorithm>

#include "ode/events/zero_crossing_detector.hpp"

namespace simrun::ode {
namespace {

std::size_t most_inputs(const PointFunctions& functions) {
  std::size_t most = 0;
  for (std::size_t k = 0; k < functions.size(); ++k) most = std::max(most, functions[k].inputs.size());
  return most;
}

}  // namespace

RangeSwitches::RangeSwitches(const CompiledRanges& code, const StepperSetup& small, LoopRhs& rhs, PiecewiseState& state,
                             const Stepper& method)
    : system_(rhs.system()),
      code_(code),
      small_(small),
      rhs_(rhs),
      state_(state),
      method_(method),
      path_(most_inputs(code.arguments), code.signal_branch_count),
      versions_(system_.switch_count) {
  curves_.reserve(code.guards.size());
  for (const CompiledRanges::Guard& guard : code.guards) curves_.emplace_back(guard.argument, small.parameters, path_);
}

double RangeSwitches::argument(const LoopPoint& point) {
  state_.gather(code_.arguments[point.function], point.at, inputs_);
  return curves_[point.function].at(state_.now(), inputs_.data());
}

double RangeSwitches::rate(std::size_t number, PointEvaluator& derivatives) {
  const LoopPoint point = code_.arguments.find(number);
  const PointFunction& function = code_.arguments[point.function];
  state_.gather(function, point.at, inputs_);
  for (const Access& input : function.inputs)
    inputs_.push_back(input.buffer == state_array ? derivatives(address_of(input, point.at)) : 0);
  const double t = state_.now();
  double value = 0;
  Evaluator(code_.guards[point.function].rate, small_.parameters)(&t, inputs_.data(), path_.branches.data(), &value);
  return value;
}

double RangeSwitches::branch_at(std::size_t number, double value) {
  const LoopSystem::Switches& switches = declaration(number);
  if (!switches.is_zero_bound) return switches.identity.branch_at(value);
  return value > 0 ? 1 : branch(number);
}

std::vector<std::size_t> RangeSwitches::states_of(std::size_t number) const {
  const LoopPoint point = code_.arguments.find(number);
  std::vector<std::size_t> states;
  for (const Access& input : code_.arguments[point.function].inputs) {
    if (input.buffer == state_array) states.push_back(address_of(input, point.at));
  }
  return states;
}

std::optional<std::pair<std::size_t, double>> RangeSwitches::exact_state(std::size_t number, double breakpoint) {
  const LoopPoint point = code_.arguments.find(number);
  const CompiledRanges::Guard& guard = code_.guards[point.function];
  if (!guard.shifted_input) return std::nullopt;
  const PointFunction& function = code_.arguments[point.function];
  state_.gather(function, point.at, inputs_);
  inputs_[*guard.shifted_input] = 0;
  const double value = guard.slope * (breakpoint - curves_[point.function].at(state_.now(), inputs_.data())) + 0.0;
  return std::pair(address_of(function.inputs[*guard.shifted_input], point.at), value);
}

/// A state at 0 is held there only if its derivative is negative, which needs all the other branches first.
void RangeSwitches::read_all() {
  std::copy_n(small_.branches, path_.branches.size(), path_.branches.begin());
  std::vector<std::pair<std::size_t, std::size_t>> at_zero;
  for (std::size_t k = 0; k < system_.switches.size(); ++k) {
    const LoopSystem::Switches& switches = system_.switches[k];
    const PointFunction& function = code_.arguments[k];
    for_each_point(function.counts, [&](const AxisNumbers& point) {
      const std::size_t number = address_of(function.output, point);
      const double value = argument({k, point});
      branch(number) = switches.is_zero_bound ? 1 : switches.identity.branch_at(value);
      if (switches.is_zero_bound && value == 0)
        at_zero.emplace_back(number, address_of(function.inputs.front(), point));
    });
  }
  if (at_zero.empty()) return;
  std::vector<double> rates(system_.size);
  rhs_.derivative(state_.now(), state_.values().data(), rates.data());
  for (const auto& [number, i] : at_zero) {
    branch(number) = rates[i] < 0 ? -1 : 1;
    for (const std::uint32_t outer : code_.switch_readers.of(system_.size + number))
      branch(outer) = branch_at(outer, argument(outer));
  }
}

std::vector<std::uint32_t> RangeSwitches::follow_signals() {
  std::vector<double> other(small_.branches, small_.branches + path_.branches.size());
  std::vector<std::uint32_t> jumping;
  for (std::size_t k = 0; k < curves_.size() && other != path_.branches; ++k) {
    if (curves_[k].code().branches.empty()) continue;
    for_each_point(code_.arguments[k].counts, [&](const AxisNumbers& point) {
      const double before = argument({k, point});
      path_.branches.swap(other);
      if (!same_value(before, argument({k, point})))
        jumping.push_back(static_cast<std::uint32_t>(code_.arguments[k].output.position(point)));
      path_.branches.swap(other);
    });
  }
  path_.branches = other;
  return jumping;
}

/// The two branches of a zero bound overlap by some tolerances, so that the error of a state at 0 does not switch it.
Interval RangeSwitches::band_of(const LoopPoint& point, std::size_t number) {
  const LoopSystem::Switches& switches = system_.switches[point.function];
  if (!switches.is_zero_bound) return switches.identity.extent(branch(number));
  const double overlap =
      100 * method_.absolute_tolerance(address_of(code_.arguments[point.function].inputs.front(), point.at));
  return branch(number) > 0 ? Interval{-overlap, infinity} : Interval{-infinity, overlap};
}

bool RangeSwitches::is_clear_of_breakpoints(const LoopPoint& point, const Interpolant& step, IntervalEvaluator& bound) {
  const PointFunction& function = code_.arguments[point.function];
  Interval* next = path_.state_bounds.data();
  for (const Access& input : function.inputs) {
    if (input.buffer == state_array) {
      *next++ = step.bounds(address_of(input, point.at), 0, 1);
    } else {
      const double value = state_.input(input, point.at);
      *next++ = {value, value};
    }
  }
  const Interval time{step.start_time, step.end_time};
  const Interval range = bound({&time, path_.state_bounds.data(), path_.branch_bounds.data(), nullptr}).range;
  const Interval band = band_of(point, address_of(function.output, point.at));
  return (range.low > band.low && range.high < band.high) || (band.width() == 0 && band.contains(range));
}

void RangeSwitches::search_all() {
  if (curves_.empty()) return;
  const Interpolant& step = state_.dense_output();
  for (std::size_t j = 0; j < path_.branches.size(); ++j)
    path_.branch_bounds[j] = {path_.branches[j], path_.branches[j]};
  for (std::size_t k = 0; k < curves_.size(); ++k) {
    IntervalEvaluator bound(curves_[k].code().kernel.program(), small_.parameters);
    for_each_point(code_.arguments[k].counts, [&](const AxisNumbers& point) {
      if (!is_clear_of_breakpoints({k, point}, step, bound)) search(address_of(code_.arguments[k].output, point));
    });
  }
}

void RangeSwitches::search(std::size_t number) {
  Crossing found{state_.now(), static_cast<std::uint32_t>(number), ++versions_[number], not_a_number, 0};
  const LoopPoint point = code_.arguments.find(number);
  const std::vector<Access>& inputs = code_.arguments[point.function].inputs;
  double horizon = state_.step_end();
  for (const Access& input : inputs) {
    if (input.buffer == state_array) horizon = std::min(horizon, state_.horizon(address_of(input, point.at)));
  }
  bundle_.reset(inputs.size(), state_.now(), horizon);
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k].buffer == state_array) {
      bundle_.set(k, state_.curve(address_of(inputs[k], point.at)));
    } else {
      bundle_.set(k, state_.input(inputs[k], point.at));
    }
  }
  const Interpolant& step = *(path_.step = &bundle_.interpolant());
  GuardAlongStep& curve = curves_[point.function];
  const Interval band = band_of(point, number);
  const double first = curve.at(0);
  if ((first == band.low || first == band.high) && curve.enclose(0, 1).range.width() == 0) {
    // An argument that rests on a breakpoint belongs on the breakpoint's own branch.
    found.breakpoint = first;
    if (branch_at(number, first) != branch(number)) queue_.push(found);
    return;
  }
  const double slack = std::max({0.0, first - band.high, band.low - first});  // the rounding of the last crossing
  const std::optional<Root> root = first_crossing(curve, band, slack, 0, 1, effort_);
  if (!root) return;
  found.time = step.time_at(root->theta);
  if (root->heading == 0) {
    found.time = std::min(found.time + 4 * step.time_noise(1), horizon);  // so that the argument has jumped by then
  } else {
    found.breakpoint = root->heading > 0 ? band.high : band.low;
    found.heading = root->touch ? 0 : root->heading;
  }
  queue_.push(found);
}

double RangeSwitches::next_time() {
  while (!queue_.empty() && queue_.top().version != versions_[queue_.top().number]) queue_.pop();
  return queue_.empty() ? infinity : queue_.top().time;
}

RangeSwitches::Crossing RangeSwitches::take_next() {
  const Crossing next = queue_.top();
  queue_.pop();
  return next;
}

}  // namespace simrun::ode
