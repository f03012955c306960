// A fixed-step method in a SIMD lane. Its code takes a step only if that is uneventful, so a lane that has come to any
// other step waits there for the rest of the round.

#include <algorithm>

#include "ode/methods/fixed_stepper.hpp"
#include "ode/methods/step_kernel.hpp"

namespace simrun::ode {
namespace {

constexpr std::size_t steps_per_round = 16;

/// The work array. The states come after these, and then the slots of the `LaneRequest`.
enum FixedLaneElement : std::uint8_t {
  tick_now,
  last_tick,  ///< no step starts from there
  grid_origin,
  grid_stride,
  grid_scale,
  step_length,
  first_state
};

}  // namespace

LaneStepper* FixedStepper::prepare_lane(LaneRequest& request) {
  // The step that reaches the limit is left to `step`, which makes it land on the limit itself.
  const double count =
      std::min(static_cast<double>(request.max_steps), clock_.tick_at_or_before(request.until) - tick_ - 1);
  if (!has_lanes() || step_.end_time != clock_.at(tick_) || count < 2) return nullptr;
  request.max_steps = static_cast<std::size_t>(count);
  return this;
}

Program FixedStepper::trace_for_lanes(const LaneRequest& request) const {
  Graph& graph = *request.system.graph;
  const Exprs w = work_variables(graph, first_state + n_ + request.slot_count());
  const auto time_of = [&](Expr tick) { return (w[grid_origin] + tick * w[grid_stride]) / w[grid_scale]; };
  const std::span<const Expr> start = std::span(w).subspan(first_state, n_);
  TracedStep step{time_of(w[tick_now]), time_of(w[tick_now] + 1), {start.begin(), start.end()}, {}, {},
                  graph.constant(1)};
  const RhsTracer rhs(request.mode.rhs());
  step.end = trace_step(rhs, step.start_time, w[step_length], step.start);
  if (cubic_) {
    Exprs rates(2 * n_);
    rhs.derivative(step.start_time, start.data(), rates.data());
    rhs.derivative(step.end_time, step.end.data(), &rates[n_]);
    step.dense.resize(2 * n_);
    hermite_coefficients<Expr>(n_, step.length(), start.data(), step.end.data(), rates.data(), &rates[n_],
                               step.dense.data());
  }

  Exprs after = w;
  std::ranges::copy(step.end, &after[first_state]);
  Expr sum = graph.constant(0);
  for (const Expr value : step.end) sum += value;
  const Expr is_taken = (w[tick_now] < w[last_tick]) * (abs(sum) < infinity) *
                        request.trace_test(step, std::span(after).subspan(first_state + n_));
  std::vector<Assignment> changes{{tick_now, w[tick_now] + is_taken},
                                  {last_tick, select(is_taken, w[last_tick], w[tick_now])}};
  for (std::uint32_t i = first_state; i < w.size(); ++i) {
    if (after[i] != w[i]) changes.push_back({i, select(is_taken, after[i], w[i])});
  }
  return Program(changes);
}

const LaneCode& FixedStepper::lane_code(const LaneRequest& request) {
  if (lane_code_ != nullptr) return *lane_code_;
  lane_code_ = &request.mode.cache.get({request.settings.method, 0}, [&] {
    return LaneCode(trace_for_lanes(request), {first_state + n_ + request.slot_count(), steps_per_round, draw_count()});
  });
  return *lane_code_;
}

void FixedStepper::enter_lane(LaneView work, const LaneRequest& request) {
  work.write(tick_now, std::array{tick_, tick_ + static_cast<double>(request.max_steps), clock_.origin(),
                                  clock_.stride(), clock_.scale(), clock_.step()});
  work.write(first_state, {state_, n_});
  request.save(step_.end_time, rhs_.branches(), work.from(first_state + n_));
  tick_of_entry_ = tick_;
  write_draws(work.from(lane_code_->shape.work_size), steps_per_round);
}

bool FixedStepper::stays_in_lane(LaneView work) {
  const auto count = static_cast<std::size_t>(work[tick_now] - tick_);
  tick_ = work[tick_now];
  steps_ += count;
  count_lane_steps(count);
  if (tick_ == work[last_tick]) return false;
  write_draws(work.from(lane_code_->shape.work_size), steps_per_round);
  return true;
}

LaneOutcome FixedStepper::leave_lane(LaneView work, const LaneRequest& request) {
  work.read(first_state, {state_, n_});
  request.restore(work.from(first_state + n_));
  step_.end_time = clock_.at(tick_);
  return {static_cast<std::size_t>(tick_ - tick_of_entry_)};
}

}  // namespace simrun::ode
