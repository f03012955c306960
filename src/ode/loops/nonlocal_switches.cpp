#include "ode/loops/nonlocal_switches.hpp"

#include <algorithm>
#include <utility>

namespace simrun::ode {
namespace {

/// A radius starts as this many times the error that was seen.
constexpr double errors_in_radius = 10;
/// With more switches than this, bounding them all at each firing would cost as much as a step.
constexpr std::size_t max_bounded_switches = 64;
constexpr std::int64_t max_bounded_terms = 100'000'000;

Interval range_of(const StateCurve& curve) { return curve.view().bounds(0, 0, 1); }
Interval covering(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

/// The same loops, each point of which has an output of its own. None if they cannot be bounded term by term.
std::vector<Loop> numbered_terms(const LoopSystem& system) {
  std::vector<Loop> loops = system.event_sums;
  std::int64_t count = 0;
  for (Loop& loop : loops) {
    loop.outputs = {{result_array, count, dense_strides(loop.counts)}};
    count += point_count(loop.counts);
    const auto reads_nonlocal = [&](const Access& input) { return is_nonlocal(system, input); };
    if (count > max_bounded_terms || std::ranges::any_of(loop.inputs, reads_nonlocal)) return {};
  }
  return loops;
}

}  // namespace

bool has_nonlocal_triggers(const LoopSystem& system) {
  return std::ranges::any_of(system.conditions, [&](const Loop& loop) {
    return std::ranges::any_of(loop.inputs, [&](const Access& input) { return is_nonlocal(system, input); });
  });
}

/// The terms of the events' sums, and those that read each slot. All the runs of a model share it.
struct NonlocalSwitches::Terms {
  Terms(const LoopSystem& system, Graph& graph, const Exprs& signals)
      : functions(system, numbered_terms(system), graph, signals, Backend::interpreter), readers(system, functions) {}

  PointFunctions functions;
  ReaderIndex readers;
};

NonlocalSwitches::NonlocalSwitches(const CompiledRanges& code, const ProjectedSystem& system, const StepperSetup& small,
                                   LoopRhs& rhs, PiecewiseState& state, RangeSwitches& switches)
    : code_(code),
      projected_(system),
      system_(system.loops),
      small_(small),
      rhs_(rhs),
      state_(state),
      switches_(switches) {
  for (std::size_t k = 0; k < code.arguments.size(); ++k) {
    const PointFunction& function = code.arguments[k];
    for (std::int64_t e = 0; !function.is_local && e < point_count(function.counts); ++e)
      numbers_.push_back(static_cast<std::uint32_t>(function.output.offset + e));
  }
}

/// Calls `visit(input, point)` for each nonlocal input of a switch.
template <class Visit>
void NonlocalSwitches::for_each_input(std::uint32_t number, const Visit& visit) {
  const LoopPoint point = code_.arguments.find(number);
  for (const Access& input : code_.arguments[point.function].inputs) {
    if (is_nonlocal(system_, input)) visit(input, point.at);
  }
}

/// Sets the radii, and returns the largest error that matters, in tolerances.
double NonlocalSwitches::relative_error() {
  const Interpolant& step = state_.dense_output();
  const NonlocalCurves& curves = state_.nonlocal_curves();
  std::vector<double> sample(step.size);
  for (const double u : {0.4472, 0.7071}) {
    step.fill(u, sample.data());
    rhs_.evaluate_nonlocal_inputs(step.time_at(u), sample.data());
    for (const std::uint32_t number : numbers_) {
      for_each_input(number, [&](const Access& input, const AxisNumbers& point) {
        const std::size_t k = curves.index_of(input, point);
        const double value = read_input(rhs_, input, point, nullptr);
        radii_[k] = std::fmax(radii_[k], errors_in_radius * std::abs(value - curves.interpolant().at(k, u)));
        peaks_[k] = std::fmax(peaks_[k], std::abs(value));
      });
    }
  }
  state_.forget_nonlocal_inputs();
  const double tolerance = errors_in_radius * std::max(small_.settings.rtol, 1e-12);
  double worst = 0;
  for (const std::uint32_t number : numbers_) {
    double error = 0;
    for_each_input(number, [&](const Access& input, const AxisNumbers& point) {
      const std::size_t k = curves.index_of(input, point);
      error = std::fmax(error, radii_[k] / (tolerance * peaks_[k]));
    });
    if (error > worst && !is_clear(number)) worst = error;
  }
  return worst;
}

bool NonlocalSwitches::begin_step() {
  if (numbers_.empty()) return true;
  has_widened_ = is_search_void_ = false;
  radii_.assign(state_.nonlocal_curves().interpolant().size, 0);
  peaks_.resize(radii_.size());
  first_branches_.assign(&switches_.branch(0), &switches_.branch(0) + system_.switch_count);
  signal_branches_.clear();
  for (const double branch : std::span(small_.branches, code_.signal_branch_count))
    signal_branches_.push_back({branch, branch});
  if (small_.settings.step > 0 || is_overwhelmed()) return true;
  const double error = relative_error();
  const double factor = std::clamp(0.8 / std::sqrt(std::sqrt(error)), 0.1, 5.0);
  const double shortest = 1e4 * epsilon * std::abs(state_.step_end());
  max_step_ = std::max(factor * (state_.step_end() - state_.now()), factor < 1 ? shortest : max_step_);
  rejections_ = error > 1 ? rejections_ + 1 : 0;
  if (is_overwhelmed()) max_step_ = infinity;
  return error <= 1 || is_overwhelmed();
}

/// Over the rest of the step. `bounds_of` gives those of each input.
template <class Bounds>
Interval NonlocalSwitches::bound(const PointFunction& function, const AxisNumbers& point, const Bounds& bounds_of) {
  inputs_.clear();
  for (const Access& input : function.inputs) inputs_.push_back(bounds_of(input, point));
  const Interval time{state_.now(), state_.step_end()};
  IntervalEvaluator& evaluate =
      evaluators_.try_emplace(&function, function.kernel.program(), small_.parameters).first->second;
  return evaluate({&time, inputs_.data(), signal_branches_.data(), nullptr}).range;
}

bool NonlocalSwitches::is_clear(std::uint32_t number) {
  const auto bounds_of = [&](const Access& input, const AxisNumbers& point) -> Interval {
    if (input.buffer == state_array) return range_of(state_.curve(address_of(input, point)));
    if (!is_nonlocal(system_, input)) return {state_.input(input, point), state_.input(input, point)};
    const Interval range = range_of(state_.nonlocal_curves().of(input, point));
    const double radius = radii_[state_.nonlocal_curves().index_of(input, point)];
    return {range.low - radius, range.high + radius};
  };
  const LoopPoint point = code_.arguments.find(number);
  const Interval range = bound(code_.arguments[point.function], point.at, bounds_of);
  const Interval band = switches_.declaration(number).identity.extent(switches_.branch(number));
  return range.low > band.low && range.high < band.high;
}

/// False if the terms that read the slot cannot be bounded.
bool NonlocalSwitches::widen(std::uint32_t slot) {
  if (!state_.is_in_step() || numbers_.size() > max_bounded_switches) return false;
  if (terms_ == nullptr) {
    terms_ = &system_.cache.get({&small_.rhs, 0}, [&] {
      Graph& graph = small_.rhs.cache.graph();
      const auto lock = graph.lock();
      return Terms(system_, graph, frozen_signals(projected_, small_.rhs));
    });
  }
  const auto before_and_after = [&](const Access& input, const AxisNumbers& point) {
    const std::optional<std::size_t> read = slot_of(system_, input, point);
    if (read && *read < system_.size)
      return covering(state_.dense_output().bounds(*read, 0, 1), range_of(state_.curve(*read)));
    const double value = state_.input(input, point);
    const double first = read ? first_branches_[*read - system_.size] : value;
    return covering({first, first}, {value, value});
  };
  bool is_finite = terms_->functions.size() > 0;
  for (const std::uint32_t term : terms_->readers.of(slot)) {
    const LoopPoint point = terms_->functions.find(term);
    double& radius = radii_[address_of(system_.event_sums[point.function].outputs.front(), point.at)];
    radius += bound(terms_->functions[point.function], point.at, before_and_after).width();
    is_finite = is_finite && std::isfinite(radius);
  }
  has_widened_ = true;
  return is_finite;
}

bool NonlocalSwitches::follow(std::span<const std::uint32_t> slots) {
  if (numbers_.empty()) return false;
  bool is_read = false;
  for (const std::uint32_t slot : slots) {
    if (!code_.is_summed[slot] && !code_.is_summed_for_events[slot]) continue;
    is_read = true;
    is_search_void_ = is_search_void_ || code_.is_summed[slot] || !widen(slot);
  }
  if (is_read) state_.forget_nonlocal_inputs();
  if (has_widened_ && !is_search_void_ && state_.is_in_step())
    is_search_void_ = !std::ranges::all_of(numbers_, std::bind_front(&NonlocalSwitches::is_clear, this));
  return is_read && is_search_void_;
}

std::vector<std::uint32_t> NonlocalSwitches::jumping() {
  std::vector<std::uint32_t> found;
  for (const std::uint32_t number : radii_.empty() ? std::span<std::uint32_t>() : std::span(numbers_)) {
    bool jumps = false;
    for_each_input(number, [&](const Access& input, const AxisNumbers& point) {
      const double value = state_.input(input, point);
      jumps = jumps ||
              std::abs(value - state_.nonlocal_curves().of(input, point).at(state_.now())) > 1e-12 * std::abs(value);
    });
    if (jumps) found.push_back(number);
  }
  return found;
}

}  // namespace simrun::ode
