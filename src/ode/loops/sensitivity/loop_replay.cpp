#include "ode/loops/sensitivity/loop_replay.hpp"

#include <algorithm>

namespace simrun::ode::sensitivity {

LoopReplay::LoopReplay(const LoopSystem& system, const StepperSetup& small, const Kernel& signals,
                       std::vector<SignalMode> modes, bool keeps_dense_output, std::function<void()> poll)
    : settings_(with_tolerances_for(system, small.settings)),
      loop_rhs_(system, small.parameters),
      rhs_(own_graph_, loop_rhs_),
      signals_(signals, small.parameters),
      modes_(std::move(modes)),
      branches_(modes_.front().branches),
      keeps_dense_output_(keeps_dense_output),
      poll_(std::move(poll)),
      final_state_(loop_rhs_.initial_state()) {
  loop_rhs_.use_signals(signals_, branches_.data());
  if (settings_.method != nullptr)
    method_ = make_loop_method({small.system, rhs_, small.parameters, nullptr, settings_, small.span, small.stats},
                               loop_rhs_);
  // A segment has at least some dozens of steps, so that the checkpoints are few beside them.
  const std::size_t budget = std::max(std::size_t{64} << 20U, 200 * sizeof(double) * system.size);
  std::size_t used = 0;
  double t = small.span.start;
  for (std::size_t mode = 0; mode < modes_.size(); ++mode) {
    const double limit = mode + 1 < modes_.size() ? modes_[mode + 1].time : small.span.stop;
    while (t < limit) {
      const bool goes_on = method_ && !segments_.empty() && segments_.back().mode == mode;
      Segment segment{mode, t, t, final_state_, goes_on ? method_->step_size() : 0};
      DenseOutput steps = take_steps(segment, limit, budget, final_state_);
      t = segment.to = steps[steps.size() - 1].to;
      used += steps.bytes();
      if (used <= budget) segment.steps = std::move(steps);
      segments_.push_back(std::move(segment));
    }
  }
}

DenseOutput LoopReplay::take_steps(const Segment& segment, double limit, std::size_t max_bytes,
                                   std::vector<double>& end) {
  std::ranges::copy(modes_[segment.mode].branches, branches_.begin());
  end = segment.state;
  std::vector<double> start(method_ ? 0 : end.size());
  if (method_) method_->start(segment.from, end.data(), segment.first_step);
  DenseOutput steps;
  for (double t = segment.from; t < limit && steps.bytes() < max_bytes;) {
    poll_();
    Interpolant step;
    if (method_) {
      method_->step(limit);
      step = keeps_dense_output_ ? method_->interpolant() : method_->last_step();
      if (!keeps_dense_output_) step.dense_count = 0;
    } else {
      start.swap(end);
      loop_rhs_.derivative(t, start.data(), end.data());
      step = {t, t + 1, end.size(), start.data(), end.data()};
    }
    steps.add(step, t, step.end_time);
    t = step.end_time;
  }
  if (method_) std::copy_n(method_->last_step().end, end.size(), end.begin());
  return steps;
}

const DenseOutput& LoopReplay::steps_of(std::size_t segment) {
  const Segment& wanted = segments_[segment];
  std::ranges::copy(modes_[wanted.mode].branches, branches_.begin());
  if (wanted.steps) return *wanted.steps;
  retaken_ = {};
  std::vector<double> end;
  return retaken_ = take_steps(wanted, wanted.to, SIZE_MAX, end);
}

}  // namespace simrun::ode::sensitivity
