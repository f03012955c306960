#include "ode/loops/sensitivity/loop_replay.hpp"

#include <algorithm>
#include <ranges>

namespace simrun::ode::sensitivity {

LoopReplay::LoopReplay(const ProjectedSystem& system, const StepperSetup& small, const Kernel& signals,
                       LoopHistory history, bool keeps_dense_output, std::function<void()> poll)
    : settings_(with_tolerances_for(system.loops, small.settings)),
      loop_rhs_(system.loops, small.parameters),
      rhs_(own_graph_, loop_rhs_),
      signals_(signals, small.parameters),
      history_(std::move(history)),
      branches_(history_.signal_modes.front().branches),
      keeps_dense_output_(keeps_dense_output),
      poll_(std::move(poll)) {
  loop_rhs_.use_signals(signals_, branches_.data());
  Checkpoint at{small.span.start, 0, loop_rhs_.initial_state(), LagHistory(system.loops)};
  if (settings_.method != nullptr) {
    StepperSetup own = small;
    own.branches = branches_.data();
    pulses_ = PulseSearch::make(system, own, loop_rhs_);
    method_ = make_loop_method({small.system, rhs_, small.parameters, nullptr, settings_, small.span, small.stats},
                               loop_rhs_, pulses_.get());
  } else {
    at.state.resize(system.loops.size + system.loops.extra_size);
    at.lags.fill(0, at.state.data());
  }
  apply_new_values(at);
  // A segment has at least some dozens of steps, so that the checkpoints are few beside them.
  const std::size_t budget = std::max(std::size_t{64} << 20U, 200 * sizeof(double) * at.state.size());
  for (std::size_t used = 0; at.time < history_.span.stop;) {
    Segment segment{at, 0};
    Steps steps = take_steps(at, history_.span.stop, budget);
    segment.to = at.time;
    used += steps.curves.bytes();
    if (used <= budget || segments_.empty()) segment.steps = std::move(steps);
    segments_.push_back(std::move(segment));
  }
  final_state_ = std::move(at.state);
}

void LoopReplay::enter(std::size_t instant) {
  const LoopSystem& system = loop_rhs_.system();
  const auto set_branch = [&](std::uint32_t slot, double branch) {
    if (slot >= system.size) loop_rhs_.tables()[system.branch_start + slot - system.size] = branch;
  };
  for (; entered_count_ <= instant; ++entered_count_) {
    for (const LoopInstant::Change& change : history_.instants[entered_count_].changes)
      set_branch(change.slot, change.after);
  }
  for (; entered_count_ > instant + 1; --entered_count_) {
    const std::vector<LoopInstant::Change>& changes = history_.instants[entered_count_ - 1].changes;
    for (const LoopInstant::Change& change : std::views::reverse(changes)) set_branch(change.slot, change.before);
  }
  std::ranges::copy(history_.signal_modes[history_.instants[instant].signal_mode].branches, branches_.begin());
}

void LoopReplay::apply_new_values(Checkpoint& at) const {
  for (const LoopInstant::Change& change : history_.instants[at.instant].changes) {
    if (change.slot < loop_rhs_.size()) at.state[change.slot] = change.after;
  }
}

Interpolant LoopReplay::take_step(Checkpoint& at, double limit, std::vector<double>& start) {
  if (method_) {
    method_->step(limit);
    Interpolant step = keeps_dense_output_ ? method_->interpolant() : method_->last_step();
    if (!keeps_dense_output_) step.dense_count = 0;
    std::copy_n(step.end, at.state.size(), at.state.begin());
    at.step_size = method_->step_size();
    return step;
  }
  const auto n = static_cast<std::size_t>(at.time);
  start = at.state;
  at.lags.keep(n, start.data());
  loop_rhs_.derivative(at.time, start.data(), at.state.data());
  at.lags.fill(n + 1, at.state.data());
  return {at.time, at.time + 1, start.size(), start.data(), at.state.data()};
}

LoopReplay::Steps LoopReplay::take_steps(Checkpoint& at, double to, std::size_t max_bytes) {
  Steps steps;
  std::vector<double> start;
  for (bool is_fresh = true; at.time < to && steps.curves.bytes() < max_bytes; poll_()) {
    if (std::exchange(is_fresh, false)) {
      enter(at.instant);
      if (method_) method_->start(at.time, at.state.data(), at.step_size);
    }
    const double next = at.instant + 1 < history_.instants.size() ? history_.instants[at.instant + 1].time : infinity;
    const Interpolant step = take_step(at, std::min({next, to, history_.step_limit(at.time)}), start);
    steps.curves.add(step, at.time, step.end_time);
    steps.instants.push_back(at.instant);
    at.time = step.end_time;
    if (at.time < next) continue;
    ++at.instant;
    apply_new_values(at);
    is_fresh = true;
  }
  return steps;
}

const LoopReplay::Steps& LoopReplay::steps_of(std::size_t segment) {
  const Segment& wanted = segments_[segment];
  if (wanted.steps) return *wanted.steps;
  retaken_ = {};
  Checkpoint at = wanted.start;
  return retaken_ = take_steps(at, wanted.to, SIZE_MAX);
}

}  // namespace simrun::ode::sensitivity
