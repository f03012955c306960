// An adaptive method in a SIMD lane. Its code makes one attempt, and tests it. The stepper's own controller and
// tolerances then judge that attempt and choose the next, as `step` would, but the work array stays in the lane.

#include <algorithm>

#include "ode/methods/adaptive_stepper.hpp"

namespace simrun::ode {
namespace {

/// What follows the method's own work array. Then come the slots of the `LaneRequest`, twice: as they are before the
/// attempt, and after it.
enum AdaptiveLaneElement : std::uint8_t {
  follows_step,  ///< the last attempt was accepted, and this one starts from its end
  time_of_end,
  checked_error,  ///< the squared error, or NaN if the attempt broke down
  is_uneventful,
  keeps_dense,
  first_slot
};

}  // namespace

Expr checked_error_of(const AdaptiveLayout& offsets, std::span<const Expr> w, Expr is_sound) {
  Expr sum = literal(0, is_sound);
  for (const Expr value : w.subspan(offsets.end, offsets.n)) sum += value;
  return select(is_sound * (abs(sum) < infinity), w[offsets.squared_error], literal(not_a_number, sum));
}

LaneStepper* AdaptiveStepper::prepare_lane(LaneRequest& request) {
  if (!has_lanes()) return nullptr;
  try {
    open_step(request.limit);
  } catch (const StepFailure&) {
    return nullptr;  // `step` meets the same failure
  }
  prepared_limit_ = request.limit;
  return this;
}

Program AdaptiveStepper::trace_for_lanes(const LaneRequest& request) const {
  Graph& graph = *request.system.graph;
  const std::size_t slot_count = request.slot_count();
  const Exprs before = work_variables(graph, std::max(work_.size(), kept_ + first_slot + 2 * slot_count));
  const Expr follows = before[kept_ + follows_step];
  Exprs w = before;
  for (std::size_t i = 0; i < n_; ++i)
    w[offsets_.start + i] = select(follows, w[offsets_.end + i], w[offsets_.start + i]);
  TracedStep step{w[offsets_.t], before[kept_ + time_of_end], {}, {}, {}, graph.constant(1)};
  const Expr is_sound = trace_attempt(w.data(), follows, request.reads_dense_output() ? &step : nullptr);
  step.start.assign(&w[offsets_.start], &w[offsets_.start] + n_);
  step.end.assign(&w[offsets_.end], &w[offsets_.end] + n_);

  std::ranges::copy(std::span(before).subspan(kept_), &w[kept_]);  // the attempt's scratch was there
  const std::span<Expr> own = std::span(w).subspan(kept_);
  const std::span<Expr> slots = own.subspan(first_slot, slot_count);
  const std::span<Expr> next_slots = own.subspan(first_slot + slot_count, slot_count);
  // A first trace shows which slots the test changes.
  Exprs changed(slots.begin(), slots.end());
  request.trace_test(step, changed);
  for (std::size_t k = 0; k < slot_count; ++k) {
    if (changed[k] != slots[k]) slots[k] = select(follows, next_slots[k], slots[k]);
  }
  changed.assign(slots.begin(), slots.end());
  own[is_uneventful] = request.trace_test(step, changed) * step.keeps_dense;
  own[keeps_dense] = step.keeps_dense;
  for (std::size_t k = 0; k < slot_count; ++k) {
    if (changed[k] != slots[k]) next_slots[k] = changed[k];
  }
  own[checked_error] = checked_error_of(offsets_, w, is_sound);
  return Program(changes_between(before, w));
}

const LaneCode& AdaptiveStepper::lane_code(const LaneRequest& request) {
  if (lane_.code != nullptr) return *lane_.code;
  lane_.code = &request.mode.cache.get(
      lane_key(), [&] { return LaneCode(trace_for_lanes(request), {kept_ + first_slot + 2 * request.slot_count()}); });
  lane_.has_dense = request.reads_dense_output();
  return *lane_.code;
}

void AdaptiveStepper::enter_lane(LaneView w, const LaneRequest& request) {
  for (const std::uint32_t i : lane_.code->read) {
    if (i >= kept_) break;
    w[i] = work_[i];
  }
  w[kept_ + follows_step] = 0;
  w[kept_ + time_of_end] = to_;
  request.save(step_.end_time, setup_.branches, w.from(kept_ + first_slot));
  lane_ = {lane_.code, lane_.has_dense, request.limit, request.until, request.max_steps, request.selector};
}

bool AdaptiveStepper::stays_in_lane(LaneView w) {
  const LaneView own = w.from(kept_);
  const double error = own[checked_error];
  const bool is_accepted = error <= 1;
  if (is_accepted) {
    if (own[is_uneventful] == 0 || lane_.steps == lane_.max_steps || !setup_.span.before(to_, lane_.until))
      return false;
    if (lane_.selector != nullptr && !lane_.selector->keeps_method()) return false;
    sizer_.judge(error);
    ++attempts_;
    ++lane_.steps;
    step_.start_time = std::exchange(from_, to_);
    w[offsets_.t] = step_.end_time = to_;
    const double length = step_.end_time - step_.start_time;
    if (lane_.selector != nullptr) lane_.selector->count_lane_step(length);
    if (tolerances_->observe(w.from(offsets_.end))) w.write(offsets_.atol, tolerances_->values());
    note_lane_step(w, length);
    sizer_.begin_step(from_, lane_.limit);
    rejections_ = 0;
  } else {
    if (!(error < infinity) || sizer_.may_give_up()) return false;
    sizer_.judge(error);
    ++attempts_;
    ++lane_.rejections;
    ++rejections_;
  }
  own[follows_step] = is_accepted ? 1 : 0;
  own[time_of_end] = to_ = sizer_.next_end();
  w[offsets_.h] = to_ - from_;
  if (is_review_due()) {
    w.read(is_accepted ? offsets_.end : offsets_.start, {work(offsets_.start), n_});
    w.read(offsets_.end, {work(offsets_.end), n_});
    review_tolerances();
    w.write(offsets_.atol, tolerances_->values());
  }
  return true;
}

LaneOutcome AdaptiveStepper::leave_lane(LaneView w, const LaneRequest& request) {
  w.read(0, {work(), kept_});
  request.restore(w.from(kept_ + first_slot));
  steps_ += lane_.steps;
  setup_.stats.rejected += lane_.rejections;
  note_lane_attempts(lane_.steps + lane_.rejections, lane_.has_dense);
  // Times that are counted from an origin would not tell this attempt from the next.
  const bool has_hints = origin_ == 0 && w[kept_ + checked_error] <= 1 && w[kept_ + keeps_dense] != 0;
  const double end_time = has_hints ? to_ : not_a_number;
  const bool is_clear = request.pass_hints(w.from(kept_ + first_slot + request.slot_count()), end_time);
  return {lane_.steps, is_clear ? end_time : not_a_number};
}

}  // namespace simrun::ode
