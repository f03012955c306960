#include "ode/loops/events/range_switches.hpp"

#include <algorithm>
#include <ranges>

#include "ode/events/zero_crossing_detector.hpp"

namespace simrun::ode {
namespace {

std::size_t max_input_count(const PointFunctions& functions) {
  std::size_t count = 0;
  for (std::size_t k = 0; k < functions.size(); ++k) count = std::max(count, functions[k].inputs.size());
  return count;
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
      path_(max_input_count(code.arguments), code.signal_branch_count),
      is_sliding_(system_.switch_count),
      versions_(system_.switch_count) {
  curves_.reserve(code.guards.size());
  for (const CompiledRanges::Guard& guard : code.guards) {
    curves_.emplace_back(guard.argument, small.parameters, path_);
    rates_.emplace_back(guard.rate, small.parameters);
  }
  const auto may_dip = [&](const Access& input) {
    return is_moving_state(system_, input) && system_.array_of(address_of(input, {})).has_nonnegative();
  };
  for (std::size_t k = 0; k < curves_.size(); ++k) {
    const PointFunction& function = code.arguments[k];
    reads_clamped_.push_back(!system_.switches[k].steers && function.value.op() != Op::variable &&
                             std::ranges::any_of(function.inputs, may_dip));
  }
}

bool RangeSwitches::is_nonnegative(const Access& input, const AxisNumbers& point) const {
  return input.buffer == state_array && system_.is_nonnegative(address_of(input, point));
}

double RangeSwitches::argument(const LoopPoint& point) {
  const std::vector<Access>& inputs = code_.arguments[point.function].inputs;
  state_.gather(inputs, point.at, inputs_);
  for (std::size_t k = 0; k < inputs.size() && reads_clamped_[point.function]; ++k) {
    if (inputs_[k] < 0 && is_nonnegative(inputs[k], point.at)) inputs_[k] = 0;
  }
  return curves_[point.function].at(state_.now(), inputs_.data());
}

/// `inputs_` has the inputs, and then their rates.
double RangeSwitches::rate_of_inputs(std::size_t function) {
  const double t = state_.now();
  double value = 0;
  rates_[function](&t, inputs_.data(), path_.branches.data(), &value);
  return value;
}

double RangeSwitches::rate(std::size_t number, const std::function<double(std::size_t)>& derivative_of) {
  const LoopPoint point = code_.arguments.find(number);
  const PointFunction& function = code_.arguments[point.function];
  if (!function.is_local) return not_a_number;
  state_.gather(function.inputs, point.at, inputs_);
  for (const Access& input : function.inputs)
    inputs_.push_back(is_moving_state(system_, input) ? derivative_of(address_of(input, point.at)) : 0);
  return rate_of_inputs(point.function);
}

RangeSwitches::Normal RangeSwitches::normal(std::size_t number) {
  const LoopPoint point = code_.arguments.find(number);
  const std::vector<Access>& inputs = code_.arguments[point.function].inputs;
  state_.gather(inputs, point.at, inputs_);
  inputs_.resize(2 * inputs.size());
  const double by_time = rate_of_inputs(point.function);
  constexpr double speed = 0x1p200;  // so that the rate by time is lost in rounding
  Normal components{{0, by_time}};
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (!is_moving_state(system_, inputs[k])) continue;
    inputs_[inputs.size() + k] = speed;
    components[address_of(inputs[k], point.at) + 1] += (rate_of_inputs(point.function) - by_time) / speed;
    inputs_[inputs.size() + k] = 0;
  }
  std::erase_if(components, [](const auto& component) { return component.second == 0; });
  return components;
}

double RangeSwitches::noise(std::size_t number) {
  const LoopPoint point = code_.arguments.find(number);
  state_.gather(code_.arguments[point.function].inputs, point.at, inputs_);
  return curves_[point.function].noise(state_.now(), inputs_.data());
}

double RangeSwitches::search_error(std::size_t number, double resolution) {
  if (!state_.has_nonlocal_curves()) return 0;
  const LoopPoint point = code_.arguments.find(number);
  const std::vector<Access>& inputs = code_.arguments[point.function].inputs;
  const double value = argument(point);
  double sum = 0;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (!is_nonlocal(system_, inputs[k])) continue;
    const StateCurve curve = state_.nonlocal_curves().of(inputs[k], point.at);
    const double exact = inputs_[k];
    const double misfit = std::abs(curve.at(state_.now()) - exact);
    if (!(misfit <= 1e-6 * (std::abs(curve.start) + std::abs(curve.end)))) continue;  // it has jumped
    inputs_[k] += 2 * (misfit + std::abs(curve.at(state_.now() - resolution) - exact) + epsilon * std::abs(exact));
    sum += std::abs(curves_[point.function].at(state_.now(), inputs_.data()) - value);
    inputs_[k] = exact;
  }
  return std::isfinite(sum) ? sum : 0;
}

double RangeSwitches::trend(std::size_t number) {
  if (!state_.is_in_step()) return not_a_number;
  const LoopPoint point = code_.arguments.find(number);
  path_.step = &state_.along(code_.arguments[point.function].inputs, point.at, bundle_);
  GuardAlongStep& curve = curves_[point.function];
  for (const double u : {1e-6, 1e-3, 1.0}) {
    if (const double change = curve.at(u) - curve.at(0); std::abs(change) > 16 * curve.noise(u)) return change;
  }
  return 0;
}

double RangeSwitches::branch_at(std::size_t number, double value) {
  const LoopSystem::Switches& switches = declaration(number);
  if (!switches.is_zero_bound) return switches.identity.branch_at(value);
  return value > 0 ? 1 : branch(number);
}

std::vector<std::uint32_t> RangeSwitches::slots_of(std::size_t number) const {
  const LoopPoint point = code_.arguments.find(number);
  std::vector<std::uint32_t> slots;
  for (const Access& input : code_.arguments[point.function].inputs) {
    if (const auto slot = slot_of(system_, input, point.at)) slots.push_back(static_cast<std::uint32_t>(*slot));
  }
  return slots;
}

std::vector<std::uint32_t> RangeSwitches::states_of(std::size_t number) const {
  std::vector<std::uint32_t> states = slots_of(number);
  std::erase_if(states, [&](std::uint32_t slot) { return slot >= system_.size || !system_.array_of(slot).moves; });
  return states;
}

std::optional<std::pair<std::size_t, double>> RangeSwitches::exact_state(std::size_t number, double breakpoint) {
  const LoopPoint point = code_.arguments.find(number);
  const CompiledRanges::Guard& guard = code_.guards[point.function];
  if (!guard.shifted_input) return std::nullopt;
  const PointFunction& function = code_.arguments[point.function];
  state_.gather(function.inputs, point.at, inputs_);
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
    state_.forget_nonlocal_inputs();  // a sum may read the branches before
    for_each_point(function.counts, [&](const AxisNumbers& point) {
      const std::size_t number = address_of(function.output, point);
      const double value = argument({k, point});
      branch(number) = switches.is_zero_bound ? 1 : switches.identity.branch_at(value);
      if (switches.is_zero_bound && value == 0) at_zero.emplace_back(number, states_of(number).front());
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

std::vector<std::pair<std::uint32_t, double>> RangeSwitches::follow_signals() {
  std::vector<double> other(small_.branches, small_.branches + path_.branches.size());
  std::vector<std::pair<std::uint32_t, double>> jumping;
  for (std::size_t k = 0; k < curves_.size() && other != path_.branches; ++k) {
    if (curves_[k].code().branches.empty()) continue;
    for_each_point(code_.arguments[k].counts, [&](const AxisNumbers& point) {
      const double before = argument({k, point});
      path_.branches.swap(other);
      if (!same_value(before, argument({k, point})))
        jumping.emplace_back(static_cast<std::uint32_t>(code_.arguments[k].output.position(point)), before);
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
  const Access& own = *std::ranges::find(code_.arguments[point.function].inputs, state_array, &Access::buffer);
  const double overlap = 100 * method_.absolute_tolerance(address_of(own, point.at));
  return branch(number) > 0 ? Interval{system_.has_sharp_zero_bounds ? 0 : -overlap, infinity}
                            : Interval{-infinity, overlap};
}

bool RangeSwitches::is_clear_of_breakpoints(const LoopPoint& point, const Interpolant& step, IntervalEvaluator& bound) {
  const PointFunction& function = code_.arguments[point.function];
  Interval* next = path_.state_bounds.data();
  for (const Access& input : function.inputs) {
    if (input.buffer == state_array) {
      *next++ = step.bounds(address_of(input, point.at), 0, 1);
    } else if (!function.is_local && is_nonlocal(system_, input)) {
      *next++ = state_.nonlocal_curves().of(input, point.at).view().bounds(0, 0, 1);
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
      const std::size_t number = address_of(code_.arguments[k].output, point);
      if (!is_sliding_[number] && !is_clear_of_breakpoints({k, point}, step, bound)) search(number);
    });
  }
}

void RangeSwitches::allow_dip(std::uint32_t number, double tolerances) {
  if (!same_instant(std::exchange(dip_time_, state_.now()), state_.now())) dips_.clear();
  dips_[number] = tolerances;
}

/// What one tolerance of each state does to the argument.
double RangeSwitches::tolerance(std::uint32_t number, GuardAlongStep& curve) {
  double sum = 1e-12 * std::abs(curve.at(1) - curve.at(0)) + noise(number);
  for (const auto& [variable, slope] : normal(number)) {
    if (variable == 0) continue;
    const std::size_t i = variable - 1;
    sum += std::abs(slope) * (method_.absolute_tolerance(i) + small_.settings.rtol * std::abs(state_[i]));
  }
  return std::isfinite(sum) ? sum : 0;
}

double RangeSwitches::dip_allowed(std::uint32_t number, GuardAlongStep& curve) {
  const auto found = dips_.find(number);
  return found != dips_.end() && same_instant(dip_time_, state_.now()) ? found->second * tolerance(number, curve) : 0;
}

/// The exit that was `found` may be only that of a nonnegative state through 0. The argument then stops where it is.
std::optional<Root> RangeSwitches::exit_with_clamps(const LoopPoint& point, Interval band, double slack,
                                                    const Root& found) {
  const std::vector<Access>& inputs = code_.arguments[point.function].inputs;
  const Interpolant& step = *path_.step;
  const double just_after = std::min(found.theta + 1e-9 + 4 * step.time_noise(1) / step.length(), 1.0);
  const auto is_at_zero = [&](std::size_t k) {
    const double rounding = step.noise(k, just_after);
    return rounding > 0 && std::min(step.at(k, found.theta), step.at(k, just_after)) <= 8 * rounding &&
           is_nonnegative(inputs[k], point.at);
  };
  if (std::ranges::none_of(std::views::iota(std::size_t{0}, inputs.size()), is_at_zero)) return found;
  for (const Access& input : inputs) path_.floors.push_back(is_nonnegative(input, point.at) ? 0 : -infinity);
  GuardAlongStep& curve = curves_[point.function];
  std::optional<Root> exit = first_crossing(curve, band, slack, 0, 1, effort_);
  const double edge = found.heading > 0 ? band.high : band.low;
  const bool arrives = band.width() > 0 && found.heading * (edge - curve.at(0)) > 0 &&
                       std::abs(curve.at(found.theta) - edge) <= 8 * curve.noise(found.theta);
  if (arrives && (!exit || exit->touch || exit->theta > just_after)) exit = Root{found.theta, found.heading, true};
  path_.floors.clear();
  return exit;
}

/// An argument that leaves its rest along a tangent may first go the wrong way, by the error of the dense output.
double RangeSwitches::heading_from_rest(std::uint32_t number, GuardAlongStep& curve, const Root& found) {
  if (!(found.heading * curve.at(1) < 0)) return found.heading;
  const std::optional<Root> clear = first_crossing(curve, {0, 0}, 4 * tolerance(number, curve), 0, 1, effort_);
  return clear && clear->heading == found.heading ? found.heading : -found.heading;
}

void RangeSwitches::search(std::size_t number) {
  if (is_sliding_[number]) return;
  Crossing found{state_.now(), static_cast<std::uint32_t>(number), ++versions_[number], not_a_number, 0};
  const LoopPoint point = code_.arguments.find(number);
  const Interpolant& step = *(path_.step = &state_.along(code_.arguments[point.function].inputs, point.at, bundle_));
  GuardAlongStep& curve = curves_[point.function];
  const Interval band = band_of(point, number);
  const double first = curve.at(0);
  if ((first == band.low || first == band.high) && curve.enclose(0, 1).range.width() == 0) {
    // An argument that rests on a breakpoint belongs on the breakpoint's own branch. But forward Euler takes a whole
    // step to move one that has just left along a tangent.
    const bool has_left =
        small_.settings.step > 0 && dips_.contains(found.number) && same_instant(dip_time_, found.time);
    found.breakpoint = first;
    found.is_at_rest = true;
    if (!has_left && branch_at(number, first) != branch(number)) queue_.push(found);
    return;
  }
  const double miss = std::max({0.0, first - band.high, band.low - first});  // the rounding of the last crossing
  const double slack = miss + dip_allowed(found.number, curve);
  std::optional<Root> root = first_crossing(curve, band, slack, 0, 1, effort_);
  if (root && reads_clamped_[point.function]) root = exit_with_clamps(point, band, slack, *root);
  if (!root) return;
  if (band.width() == 0 && small_.settings.step == 0) root->heading = heading_from_rest(found.number, curve, *root);
  found.time = step.time_at(root->theta);
  if (root->heading == 0) {
    found.time =
        std::min(found.time + 4 * step.time_noise(1), step.end_time);  // so that the argument has jumped by then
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
