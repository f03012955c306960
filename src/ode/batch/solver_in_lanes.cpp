// How a run takes its uneventful steps in a SIMD lane. Every other step stays with its own solver.

#include <algorithm>
#include <cmath>

#include "ode/batch/uneventful_steps.hpp"
#include "ode/methods.hpp"
#include "ode/solver.hpp"

namespace simrun::ode {

LaneAssignment Solver::enter_lane(SimdLanes& lanes, std::size_t lane, LaneObserver& observer) {
  if (!started_ || is_over() || !span_.before(time_, limit_) || skips_search_ || domain_failure_) return {};
  const bool is_adaptive = settings_.method->kind == Method::Kind::adaptive;
  const bool sees_next_step = monitor_ || !std::isnan(time_origin_) || mode_.detector().has_pending_dips() ||
                              (is_adaptive && looks_after_each_step_) || progress_.is_due(stats_.steps);
  LaneRequest request{system_, settings_, mode_.compiled_mode(), observer, limit_};
  request.until = span_.earlier(limit_, observer.next_fixed_time(time_));
  request.max_steps = sees_next_step ? 0 : progress_.next_check() - stats_.steps - 1;
  LaneStepper* const stepper = stepper_->prepare_lane(request);
  if (stepper == nullptr) return {};
  const double* const branches = mode_.detector().path().branches.data();
  const LaneView work = lanes.occupy(lane, stepper->lane_code(request), parameters_, branches);
  stepper->enter_lane(work, request);
  return {stepper, work};
}

std::size_t Solver::leave_lane(const LaneAssignment& assignment, LaneObserver& observer) {
  const auto [taken, end_of_clear_attempt] =
      assignment.stepper->leave_lane(assignment.work, {system_, settings_, mode_.compiled_mode(), observer});
  if (!mode_.detector().has_pending_dips()) end_of_clear_step_ = end_of_clear_attempt;
  if (taken == 0) return 0;
  stepper_->note_lane_steps();
  time_ = stepper_->last_step().end_time;
  state_is_stale_ = starts_row_ = true;
  stats_.steps += taken;
  return taken;
}

}  // namespace simrun::ode
