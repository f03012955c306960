// How a run leaves its calls of compiled code to SIMD lanes. Every decision stays with the run's own solver.

#include <algorithm>

#include "ode/batch/kernel_call.hpp"
#include "ode/batch/quiet_steps.hpp"
#include "ode/methods.hpp"
#include "ode/solver.hpp"

namespace simrun::ode {

bool Solver::prepare_call(std::size_t max, KernelCall& call) {
  if (!started_ || is_over() || !span_.before(time_, limit_) || skips_search_ || domain_failure_) return false;
  if (settings_.method->kind == Method::Kind::adaptive) return stepper_->prepare_step(limit_, call);

  // The state is stale only after a step without an instant, which leaves the search nothing to remember.
  if (!state_is_stale_ || looks_after_each_step_ || !nonnegative_.empty() || progress_.is_due(stats_.steps))
    return false;
  const double limit = span_.earlier(limit_, observer_.next_time_of_interest());
  if (!span_.before(time_, limit)) return false;
  const std::size_t allowed = std::min<std::uint64_t>(max, progress_.next_check() - stats_.steps);
  return stepper_->prepare_quiet_steps({mode_.compiled_mode(), limit, allowed}, call);
}

std::size_t Solver::conclude_call(const KernelCall& call) {
  if (call.is_attempt) return 0;
  const std::size_t taken = stepper_->accept_quiet_steps();
  time_ = stepper_->last_step().end_time;
  stats_.steps += taken;
  if (progress_.is_due(stats_.steps)) progress_.check(stats_.steps, time_, *stepper_);
  return taken;
}

}  // namespace simrun::ode
